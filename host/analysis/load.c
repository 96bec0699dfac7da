/* Reading a field, for each kind of object. */
#include "host/analysis/access.h"

/* True if the field is certainly there. */
static bool load_captured(struct solver *solver, const struct operation *load, uint32_t table) {
    lua_State *L = solver->L;
    enum selector selector = load->key.selector;
    bool found = false;
    object_push(solver, table);
    if (selector == KEY_NAME) {
        lua_pushlstring(L, load->key.name.bytes, load->key.name.length);
        found = lua_rawget(L, -2) != LUA_TNIL;
        add_fact(solver, load->value, object_of(solver));
    } else {
        allowance_spend_on_table(L, solver->options.allowance, -1, 1);
        for (lua_pushnil(L); lua_next(L, -2);) {
            if (selector == KEY_KEYS) lua_copy(L, -2, -1);
            if (selector == KEY_ITEM && lua_type(L, -2) == LUA_TSTRING)
                lua_pop(L, 1);
            else
                add_fact(solver, load->value, object_of(solver));
        }
    }
    lua_pop(L, 1);
    return found;
}

static void load_from_table(struct solver *solver, const struct operation *load, uint32_t table) {
    struct key key = load->key;
    bool one_field = key.selector == KEY_NAME || key.selector == KEY_METATABLE;
    add_reader(solver, load, table, one_field ? IS_READ : IS_READ | IS_WHOLE);
    struct object object = *object_at(solver, table);
    if (object.flags & IS_GLOBALS) access_globals(solver, load);
    if (key.selector == KEY_METATABLE) {
        send_metatables(solver, table, first_metatable(solver, table), load->value);
        return;
    }
    if (object.flags & IS_GLOBALS && !one_field) return;
    bool found = !object.maker && load_captured(solver, load, table);
    if (object.flags & IS_WRITTEN) {
        add_copy(solver, slot_of(solver, table, key.selector, key.name), load->value);
        if (key.selector == KEY_NAME)
            add_copy(solver, plain_slot(solver, table, KEY_NAME), load->value);
    }
    if (object.flags & HAS_SOURCES && key.selector <= KEY_ITEM &&
        first_time(solver, MEMO_ONCE, load->index, table)) {
        add_subject(solver, load->index, plain_slot(solver, table, KEY_SOURCES));
    }
    if (!key.raw && (!found || object.flags & IS_WRITTEN)) consult_metatable(solver, load, table);
}

/* For what is not certainly a string. Most of its fields are no methods, and need not be looked up.
 */
static void load_if_string(struct solver *solver, const struct operation *load) {
    if (load->key.raw) return;
    if (solver->strings_are_custom) consult_strings(solver, load);
    if (solver->strings_are_custom || load->key.selector != KEY_NAME) return;
    object_push(solver, THE_STRING);
    if (luaL_getmetafield(solver->L, -1, "__index") != LUA_TNIL &&
        pop_type_of_field(solver->L, load->key.name) != LUA_TNIL)
        consult_strings(solver, load);
    lua_pop(solver->L, 1);
}

/* A script can give files methods of its own. */
static const struct behaviour *method_of(lua_State *L, const char *class, struct slice name) {
    int top = lua_gettop(L);
    bool added = name.bytes && strcmp(class, "<file>") == 0 &&
                 luaL_getmetatable(L, LUA_FILEHANDLE) == LUA_TTABLE &&
                 lua_getfield(L, -1, "__index") && pop_type_of_field(L, name) > LUA_TNIL;
    lua_settop(L, top);
    return added ? known_call_trait(CALL_AT_HOME) : known_method(class, name);
}

/* An instance stands for its metatable and its table of methods too. */
static void load_from_instance(struct solver *solver, const struct operation *load,
                               uint32_t instance) {
    const char *class = object_at(solver, instance)->class;
    escape_contents(solver, instance);
    if (load->key.selector == KEY_METATABLE || slice_is(load->key.name, "__index")) {
        uint32_t metatable = object_made_by(solver, load, O_INSTANCE, class);
        object_at(solver, metatable)->flags |= IS_METATABLE;
        add_fact(solver, load->value, metatable);
    } else if (load->key.selector == KEY_KEYS) {
        add_fact(solver, load->value, THE_STRING);
    } else if (load->key.selector != KEY_ITEM) {
        const struct behaviour *method = method_of(solver->L, class, load->key.name);
        if (method) add_fact(solver, load->value, object_of_builtin(solver, method));
        if (load->key.selector == KEY_ANY && object_is_task(object_at(solver, instance)))
            add_fact(solver, load->value,
                     object_of_builtin(solver, known_method(class, NAMED("get").name)));
    }
}

/* What comes out of a store or a channel may be a channel or a task. */
static void load_if_handle(struct solver *solver, const struct operation *load) {
    if (load->key.selector != KEY_NAME) return;
    if (known_method("<channel>", load->key.name)->waits)
        root_of(solver, load->unit)->verdict.marks |= MARK_WAITS;
    if (known_method("<task>", load->key.name)->builtin == BUILTIN_ON_DONE)
        keep_home(solver, load->unit, OBSTACLE_ON_DONE, NULL);
}

void load_from(struct solver *solver, const struct operation *load, uint32_t subject) {
    switch ((enum object_kind)object_at(solver, subject)->kind) {
    case O_TABLE: load_from_table(solver, load, subject); break;
    case O_DATA:
    case O_CONSTANT:
        if (object_at(solver, subject)->kind == O_DATA) load_from_table(solver, load, subject);
        if (load->key.selector != KEY_METATABLE) add_fact(solver, load->value, subject);
        load_if_string(solver, load);
        break;
    case O_ENV:
        if (load->key.selector == KEY_NAME) access_global(solver, load, subject);
        break;
    case O_INSTANCE: load_from_instance(solver, load, subject); break;
    case O_STRING:
        if (load->key.selector == KEY_METATABLE && load->unit) {
            note_use_of_strings(solver, load->unit);
            add_fact(solver, load->value, first_metatable(solver, subject));
        } else if (!load->key.raw &&
                   (load->key.selector != KEY_ITEM || solver->strings_are_custom)) {
            consult_strings(solver, load);
        }
        break;
    case O_UNKNOWN:
    case O_OPAQUE:
        escape_operation(solver, load, subject);
        add_fact(solver, load->value, THE_UNKNOWN);
        if (subject != THE_UNKNOWN) break;
        load_if_string(solver, load);
        load_if_handle(solver, load);
        break;
    default: break;
    }
}

void add_load(struct solver *solver, const struct operation *cause, uint32_t table, struct key key,
              uint32_t to) {
    add_access(solver, cause, table, (struct operation){load_from, .value = to, .key = key});
}

uint32_t add_new_load(struct solver *solver, const struct operation *cause, uint32_t table,
                      struct key key) {
    uint32_t to = add_point(solver);
    add_load(solver, cause, table, key, to);
    return to;
}

/* Applied to any metatable that could have had a say since the store. */
static void load_after_all(struct solver *solver, const struct operation *load,
                           uint32_t metatable) {
    (void)metatable;
    if (first_time(solver, MEMO_ONCE, load->index, 0))
        add_load(solver, load, load->owners, load->key, load->value);
}

void add_load_of_stored(struct solver *solver, const struct operation *cause, uint32_t table,
                        struct key key, uint32_t to, uint32_t stored) {
    add_copy(solver, stored, to);
    uint32_t metatables = add_new_load(solver, cause, table, RAW(KEY_METATABLE));
    add_load(solver, cause, stored, RAW(KEY_METATABLE), metatables);
    add_operation(solver, cause, metatables,
                  (struct operation){load_after_all, .value = to, .key = key, .owners = table});
}
