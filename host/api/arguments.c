#include "host/api/arguments.h"

#include "core/base/nanos.h"

#include <math.h>
#include <string.h>
#include <strings.h>

const char *const ON_CHOICES[] = {"auto", "home", "worker", NULL};
const char *const ON_ERROR_CHOICES[] = {"continue", "stop", NULL};

void call_error(struct call call, const char *format, ...) {
    luaL_where(call.L, 1);
    lua_pushfstring(call.L, "%s: ", call.name);
    va_list arguments;
    va_start(arguments, format);
    lua_pushvfstring(call.L, format, arguments);
    va_end(arguments);
    lua_concat(call.L, 3);
    lua_error(call.L);
    __builtin_unreachable();
}

/* The value as the user would have typed it, or else its type. */
static const char *shown(lua_State *L, int index) {
    int type = lua_type(L, index);
    if (type == LUA_TSTRING) return lua_pushfstring(L, "\"%s\"", lua_tostring(L, index));
    if (type == LUA_TNONE) return "nothing";
    if (type == LUA_TNIL || type == LUA_TBOOLEAN || type == LUA_TNUMBER)
        return luaL_tolstring(L, index, NULL);
    return lua_pushfstring(L, "a %s", luaL_typename(L, index));
}

static _Noreturn void wrong(struct call call, int index, const char *what, const char *expected) {
    call_error(call, "%s must be %s, not %s", what, expected, shown(call.L, index));
}

bool is_callable(lua_State *L, int index) {
    if (lua_isfunction(L, index)) return true;
    if (!lua_istable(L, index) || luaL_getmetafield(L, index, "__call") == LUA_TNIL) return false;
    lua_pop(L, 1);
    return true;
}

void check_callable(struct call call, int index, const char *what) {
    if (!is_callable(call.L, index)) wrong(call, index, what, "a function");
}

/* ---- Durations ---- */

lsched_nanos check_duration(struct call call, int index, const char *what) {
    lua_State *L = call.L;
    if (lua_type(L, index) == LUA_TNUMBER) {
        lua_Number seconds = lua_tonumber(L, index);
        if (isnan(seconds)) call_error(call, "%s must be a duration, not NaN", what);
        lsched_nanos duration = nanos_from_seconds(seconds);
        return duration == 0 && seconds > 0 ? 1 : duration;
    }
    if (lua_type(L, index) != LUA_TSTRING)
        wrong(call, index, what, "a duration (seconds, or text such as \"500ms\")");
    size_t length;
    const char *text = lua_tolstring(L, index, &length);
    lsched_nanos duration;
    const char *problem = lsched_parse_duration(text, length, &duration);
    if (problem) call_error(call, "%s %s is not a duration: %s", what, shown(L, index), problem);
    return duration;
}

lsched_nanos check_positive_duration(struct call call, int index, const char *what) {
    lsched_nanos duration = check_duration(call, index, what);
    if (duration <= 0) wrong(call, index, what, "more than zero");
    return duration;
}

lsched_nanos optional_timeout(struct call call, int index) {
    return lua_isnoneornil(call.L, index) ? LSCHED_NEVER
                                          : check_duration(call, index, "the timeout");
}

/* ---- Tables of options ---- */

int check_choice(struct call call, int index, const char *what, const char *const *choices) {
    lua_State *L = call.L;
    index = lua_absindex(L, index);
    for (int i = 0; choices[i] && lua_type(L, index) == LUA_TSTRING; i++)
        if (strcasecmp(choices[i], lua_tostring(L, index)) == 0) return i;
    luaL_Buffer list;
    luaL_buffinit(L, &list);
    for (int i = 0; choices[i]; i++) {
        lua_pushfstring(L, "%s\"%s\"", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
        luaL_addvalue(&list);
    }
    luaL_pushresult(&list);
    wrong(call, index, what, lua_tostring(L, -1));
}

static lua_Integer check_count(struct call call, int index, const struct field *field) {
    int is_integer;
    lua_Integer count = lua_tointegerx(call.L, index, &is_integer);
    if (field->maximum == LUA_MAXINTEGER && lua_tonumber(call.L, index) == HUGE_VAL)
        return LUA_MAXINTEGER;
    if (is_integer && count >= field->minimum && count <= field->maximum) return count;
    wrong(call, index, field->name,
          field->maximum == LUA_MAXINTEGER
              ? lua_pushfstring(call.L, "a whole number of at least %I", field->minimum)
              : lua_pushfstring(call.L, "a whole number from %I to %I", field->minimum,
                                field->maximum));
}

/* The value is on top. True if it must stay there. */
static bool read_field(struct call call, const struct field *field, void *target) {
    lua_State *L = call.L;
    int value = lua_gettop(L);
    switch (field->type) {
    case FIELD_BOOLEAN:
        if (!lua_isboolean(L, value)) wrong(call, value, field->name, "true or false");
        *(bool *)target = lua_toboolean(L, value);
        return false;
    case FIELD_COUNT: *(lua_Integer *)target = check_count(call, value, field); return false;
    case FIELD_DURATION:
        *(lsched_nanos *)target = check_duration(call, value, field->name);
        if (*(lsched_nanos *)target < field->minimum)
            wrong(call, value, field->name, field->minimum ? "more than zero" : "zero or more");
        return false;
    case FIELD_NUMBER:
        *(double *)target = lua_tonumber(L, value);
        if (!(*(double *)target >= (double)field->minimum))
            wrong(call, value, field->name,
                  lua_pushfstring(L, "a number of at least %I", field->minimum));
        return false;
    case FIELD_CHOICE:
        *(int *)target = check_choice(call, value, field->name, field->choices);
        return false;
    case FIELD_STRING:
        if (!lua_isstring(L, value)) wrong(call, value, field->name, "a string");
        lua_tostring(L, value);
        break;
    case FIELD_FUNCTION:
        if (lua_toboolean(L, value)) check_callable(call, value, field->name);
        break;
    case FIELD_ANY: break;
    }
    *(int *)target = value - 1; /* once the key is moved above it */
    return true;
}

static _Noreturn void unknown_field(struct call call, int key, const char *noun,
                                    const struct field *fields) {
    lua_State *L = call.L;
    const char *name = shown(L, key);
    luaL_Buffer list;
    luaL_buffinit(L, &list);
    for (const struct field *field = fields; field->name; field++) {
        luaL_addstring(&list, field == fields ? "" : ", ");
        luaL_addstring(&list, field->name);
    }
    luaL_pushresult(&list);
    call_error(call, "unknown %s %s (the %ss are %s)", noun, name, noun, lua_tostring(L, -1));
}

void read_fields(struct call call, int index, const char *noun, const struct field *fields,
                 void *into) {
    lua_State *L = call.L;
    if (lua_isnoneornil(L, index)) return;
    if (!lua_istable(L, index)) wrong(call, index, lua_pushfstring(L, "the %ss", noun), "a table");
    for (lua_pushnil(L); lua_next(L, index);) {
        luaL_checkstack(L, LUA_MINSTACK, NULL);
        const char *key = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "";
        const struct field *field = fields;
        while (field->name && strcmp(field->name, key) != 0) field++;
        if (!field->name) unknown_field(call, lua_absindex(L, -2), noun, fields);
        if (read_field(call, field, (char *)into + field->offset))
            lua_insert(L, -2);
        else
            lua_pop(L, 1);
    }
}

static size_t size_of(enum field_type type) {
    switch (type) {
    case FIELD_BOOLEAN: return sizeof(bool);
    case FIELD_COUNT: return sizeof(lua_Integer);
    case FIELD_DURATION: return sizeof(lsched_nanos);
    case FIELD_NUMBER: return sizeof(double);
    default: return sizeof(int);
    }
}

void copy_changed_fields(const struct field *fields, const void *before, const void *after,
                         void *onto) {
    for (const struct field *field = fields; field->name; field++) {
        const char *value = (const char *)after + field->offset;
        if (memcmp(value, (const char *)before + field->offset, size_of(field->type)) != 0)
            memcpy((char *)onto + field->offset, value, size_of(field->type));
    }
}

void push_fields(lua_State *L, const struct field *fields, const void *from) {
    lua_newtable(L);
    for (const struct field *field = fields; field->name; field++) {
        const void *source = (const char *)from + field->offset;
        switch (field->type) {
        case FIELD_BOOLEAN: lua_pushboolean(L, *(const bool *)source); break;
        case FIELD_COUNT:
            if (*(const lua_Integer *)source == LUA_MAXINTEGER) continue;
            lua_pushinteger(L, *(const lua_Integer *)source);
            break;
        case FIELD_DURATION: push_duration(L, *(const lsched_nanos *)source); break;
        case FIELD_NUMBER: continue;
        case FIELD_CHOICE: lua_pushstring(L, field->choices[*(const int *)source]); break;
        default:
            if (!*(const int *)source || !lua_toboolean(L, *(const int *)source)) continue;
            lua_pushvalue(L, *(const int *)source);
        }
        lua_setfield(L, -2, field->name);
    }
}
