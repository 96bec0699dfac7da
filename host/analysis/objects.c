/* What each Lua value is to the analysis, and what follows when one escapes. */
#include "host/analysis/solver.h"

#include "host/copy/constant.h"
#include "host/copy/contents.h"
#include "host/copy/identity.h"
#include "host/copy/library.h"
#include "host/copy/library_catalog.h"

#include <string.h>

uint32_t object_add(struct effects *effects, struct object object) {
    return vector_push(effects->L, effects->objects, object);
}

void object_push(const struct effects *effects, uint32_t object) {
    lua_rawgeti(effects->L, effects->values, object);
}

static uint32_t remember(struct effects *effects, uint64_t identity, struct object object,
                         int index) {
    uint32_t added = object_add(effects, object);
    *map_slot(effects->L, &effects->by_identity, identity) = added;
    if (!index) return added;
    lua_pushvalue(effects->L, index);
    lua_rawseti(effects->L, effects->values, added);
    return added;
}

static uint32_t find_or_add(struct effects *effects, uint64_t identity, enum object_kind kind,
                            int index) {
    uint32_t found = map_get(&effects->by_identity, identity);
    return found ? found : remember(effects, identity, (struct object){.kind = kind}, index);
}

uint32_t object_of_env(struct effects *effects, int index) {
    return find_or_add(effects, identity_of_env(effects->L, index), O_ENV, index);
}

uint32_t object_of_variable(struct effects *effects, uint64_t identity) {
    return find_or_add(effects, identity, O_VARIABLE, 0);
}

static enum builtin builtin_of_trait(enum call_trait trait, bool own) {
    if (trait == CALL_AT_HOME || (trait == CALL_SCHEDULES && !own)) return BUILTIN_AT_HOME;
    return trait == CALL_PLAIN ? BUILTIN_UNKNOWN : BUILTIN_WAITS;
}

static struct object classify(const struct effects *effects, int index) {
    lua_State *L = effects->L;
    const struct shareable *shareable = shareable_test(L, index);
    if (shareable && shareable->type->waits)
        return (struct object){.kind = O_OPAQUE, .builtin = BUILTIN_WAITS};
    if (shareable) return (struct object){.kind = shareable->type->awaitable ? O_TASK : O_OPAQUE};

    struct object object = {.kind = O_OPAQUE, .library = library_push_name(L, index)};
    if (lua_istable(L, index)) object.kind = O_TABLE;
    if (lua_isfunction(L, index)) object.kind = lua_iscfunction(L, index) ? O_BUILTIN : O_CLOSURE;
    if (object.library) {
        const char *name = lua_tostring(L, -1);
        if (object.kind == O_BUILTIN) object.builtin = builtin_named(name);
        /* The numbers in `math` are not settings, and `sched` is full of functions that wait. */
        if (strcmp(name, "math") == 0) object.builtin = BUILTIN_READS;
        if (strcmp(name, "sched") == 0) object.builtin = BUILTIN_WAITS;
        if (strcmp(name, "package") == 0) object.builtin = BUILTIN_REACHES_ANYTHING;
        lua_pop(L, 1);
    }
    enum call_trait trait;
    if ((shareable = shareable_of_closure(L, index, &trait)))
        object.builtin = builtin_of_trait(trait, shareable == effects->scheduler);
    return object;
}

/* Lua calls these with the table at times that the flow graph does not show. */
static bool has_metamethods(lua_State *L, int metatable) {
    for (lua_pushnil(L); lua_next(L, metatable); lua_pop(L, 1)) {
        if (lua_type(L, -2) != LUA_TSTRING || !is_object(lua_type(L, -1))) continue;
        const char *key = lua_tostring(L, -2);
        if (strncmp(key, "__", 2) != 0 || (lua_istable(L, -1) && strcmp(key, "__index") == 0))
            continue;
        lua_pop(L, 2);
        return true;
    }
    return false;
}

uint32_t object_of(struct effects *effects, int index) {
    lua_State *L = effects->L;
    int type = lua_type(L, index);
    if (!is_object(type)) return type == LUA_TSTRING ? THE_UNKNOWN : 0;
    index = lua_absindex(L, index);
    uint64_t identity = identity_of_object(L, index);
    uint32_t found = map_get(&effects->by_identity, identity);
    if (found) return found;

    const struct snapshot *constants = type == LUA_TTABLE ? constant_find(L, index).snapshot : NULL;
    if (constants) return find_or_add(effects, key_of_pointer(constants), O_CONSTANT, 0);
    uint32_t added = remember(effects, identity, classify(effects, index), index);
    struct object object = *object_at(effects, added);
    if (object.library) return added;

    /* Whatever an opaque value holds may be used by any call that is given it. */
    if (object.kind == O_OPAQUE || object.kind == O_BUILTIN) object_escape(effects, added, NO_UNIT);
    if (object.kind == O_TABLE && lua_getmetatable(L, index)) {
        uint64_t metatable = identity_of_object(L, -1);
        uint32_t verdict = find_or_add(effects, hash_pair(metatable, 1), O_VARIABLE, 0);
        if (!object_at(effects, verdict)->active) {
            bool escapes = has_metamethods(L, lua_gettop(L));
            object_at(effects, verdict)->active = true;
            object_at(effects, verdict)->escaped = escapes;
        }
        if (object_at(effects, verdict)->escaped) object_escape(effects, added, NO_UNIT);
        lua_pop(L, 1);
    }
    return added;
}

/* ---- Escaping ---- */

static enum builtin effect_of_holding(const struct object *object) {
    if (object->kind == O_TASK) return BUILTIN_WAITS;
    return object->builtin == BUILTIN_REQUIRE ? BUILTIN_REACHES_ANYTHING : object->builtin;
}

void object_escape(struct effects *effects, uint32_t index, uint32_t unit) {
    struct object *object = object_at(effects, index);
    if (unit != NO_UNIT) judge_unit(effects, unit, effect_of_holding(object));
    if (index <= THE_RESULT || object->kind == O_NEW || object->escaped || object->library) return;
    object->escaped = true;
    vector_push(effects->L, effects->escaping, index);
}

struct holder {
    struct effects *effects;
    uint32_t object;
    bool trusted;
};

static void escape_child(lua_State *L, void *context) {
    (void)L;
    const struct holder *holder = context;
    struct effects *effects = holder->effects;
    uint32_t child = object_of(effects, -1);
    if (!child) return;
    struct object *object = object_at(effects, holder->object);
    if (!holder->trusted)
        judge_call(effects, effect_of_holding(object_at(effects, child)), &object->marks,
                   &object->obstacle);
    object_escape(effects, child, NO_UNIT);
}

static void suspect(struct effects *effects, uint64_t identity) {
    uint32_t variable = object_of_variable(effects, identity);
    object_at(effects, variable)->marks |= MARK_SUSPECT;
}

/* Classes from libraries are full of methods that could change them and are never called. Their
 * variables are checked after the run instead. */
static void distrust_closure(struct holder *holder, int closure, const struct code *code) {
    lua_State *L = holder->effects->L;
    holder->trusted = true;
    for (int n = 1; lua_getupvalue(L, closure, n); n++, lua_pop(L, 1)) {
        if (is_environment(L, -1, code, (uint32_t)n - 1)) continue;
        if (code->flow.upvalues.items[n - 1].assigned)
            suspect(holder->effects, identity_of_cell(L, closure, n));
        escape_child(L, holder);
    }
}

void object_escape_contents(struct effects *effects, uint32_t index) {
    lua_State *L = effects->L;
    struct holder holder = {effects, index, false};
    enum object_kind kind = object_at(effects, index)->kind;
    object_push(effects, index);
    int value = lua_gettop(L);
    if (kind == O_CLOSURE && code_of(L, value)->installed) {
        distrust_closure(&holder, value, code_of(L, value));
    } else if (kind == O_CLOSURE || kind == O_NESTED) {
        call_from_anywhere(effects, index);
    } else if (kind != O_CONSTANT && !shareable_test(L, value)) {
        if (kind == O_TABLE && !constant_find(L, value).promised)
            object_at(effects, index)->marks |= MARK_SUSPECT;
        contents_each(L, value, escape_child, &holder);
    }
    lua_pop(L, 1);
}
