#include "host/analysis/access.h"

#include "host/copy/identity.h"

/* ---- Filters ---- */

bool may_be_string(enum object_kind kind) {
    return kind == O_UNKNOWN || kind == O_STRING || kind == O_DATA || kind == O_CONSTANT;
}

static void pass_filter(struct solver *solver, const struct operation *filter, uint32_t object) {
    enum object_kind kind = object_at(solver, object)->kind;
    bool is_function = kind == O_CLOSURE || kind == O_NESTED || kind == O_BUILTIN;
    bool may_be_either = kind == O_UNKNOWN || kind == O_OPAQUE || kind == O_INSTANCE;
    bool is_table = kind == O_TABLE || kind == O_ENV;
    const bool passes[] = {
        [ONLY_FUNCTIONS] = is_function || may_be_either,
        [ONLY_TABLES] = !is_function && kind != O_STRING,
        [ONLY_STRINGS] = may_be_string(kind),
        [ALL_BUT_FUNCTIONS] = !is_function,
        [ALL_BUT_TABLES] = !is_table,
    };
    enum filter which = (enum filter)filter->key.point;
    if (which == ALL_BUT_TABLES && (kind == O_DATA || kind == O_CONSTANT)) object = THE_STRING;
    if (passes[which]) add_fact(solver, filter->value, object);
}

uint32_t add_filter(struct solver *solver, uint32_t from, enum filter filter) {
    uint32_t to = add_point(solver);
    add_operation(solver, &(struct operation){0}, from,
                  (struct operation){pass_filter, .value = to, .key.point = filter});
    return to;
}

/* ---- Keys ---- */

struct key key_for(struct flow_value value, bool raw) {
    return (struct key){value.constant.bytes ? KEY_NAME : KEY_ITEM, value.constant, value.point,
                        .raw = raw};
}

/* Applied to a computed key. Once that can be a string, the access can be to any field. */
static void widen(struct solver *solver, const struct operation *watch, uint32_t key) {
    if (!may_be_string(object_at(solver, key)->kind) ||
        !first_time(solver, MEMO_ONCE, watch->index, 0))
        return;
    struct operation access = solver->operations.items[watch->value];
    struct operation wide = {access.apply, .value = access.value, .key = access.key,
                             .source = access.source};
    wide.key.selector = KEY_ANY;
    add_operation(solver, &access, access.subject, wide);
}

void add_access(struct solver *solver, const struct operation *cause, uint32_t table,
                struct operation access) {
    uint32_t index = solver->operations.count;
    add_operation(solver, cause, table, access);
    if (table && access.key.selector == KEY_ITEM)
        add_operation(solver, cause, access.key.point, (struct operation){widen, .value = index});
}

/* ---- Tables ---- */

uint32_t slot_of(struct solver *solver, uint32_t table, enum selector selector, struct slice name) {
    uint64_t key = selector == KEY_NAME && name.bytes ? identity_of_name(name) : selector;
    uint32_t *slot = remembered(solver, MEMO_SLOT, table, key);
    return *slot ? *slot : (*slot = add_point(solver));
}

uint32_t plain_slot(struct solver *solver, uint32_t table, enum selector selector) {
    return slot_of(solver, table, selector, (struct slice){0});
}

void add_reader(struct solver *solver, const struct operation *operation, uint32_t table,
                unsigned flags) {
    struct object *object = object_at(solver, table);
    object->flags |= operation->value == COPIED ? flags : flags | IS_USED;
    object->readers =
        vector_push(solver->L, solver->readers, (struct link){operation->index, object->readers});
}

void set_flag(struct solver *solver, uint32_t table, enum object_flag flag) {
    struct object *object = object_at(solver, table);
    if (object->flags & flag) return;
    object->flags |= flag;
    for (uint32_t at = object->readers; at; at = solver->readers.items[at].next)
        reapply(solver, solver->readers.items[at].item, table);
}

int pop_type_of_field(lua_State *L, struct slice name) {
    int top = lua_gettop(L);
    lua_pushlstring(L, name.bytes, name.length);
    int type = lua_istable(L, top) ? lua_rawget(L, top) : LUA_TNIL;
    if (lua_iscfunction(L, -1)) type = LUA_TNONE;
    lua_settop(L, top - 1);
    return type;
}

/* ---- Globals ---- */

static uint32_t global_named(struct solver *solver, struct slice name) {
    return object_of_variable(solver, identity_of_name(name));
}

void access_global(struct solver *solver, const struct operation *access, uint32_t env) {
    uint32_t variable = global_named(solver, access->key.name);
    object_push(solver, env);
    bool stores = access->apply == store_into, trusting = solver->options.trusting;
    enum global_source source = push_global(solver->L, -1, access->key.name, trusting);
    uint32_t value = object_of(solver);
    if (stores ? global_store_is_intercepted(solver->L, -1, access->key.name)
               : source == GLOBAL_COMPUTED)
        keep_home(solver, access->unit, OBSTACLE_UNKNOWN_REACH, "the metatable of its globals");
    lua_pop(solver->L, 1);
    if (source != GLOBAL_OWN) object_at(solver, variable)->flags |= IS_TIED;
    /* With strict globals, a misspelt name must raise and not be nil. */
    if (source == GLOBAL_REFUSED)
        verdict_obstruct(solver, &root_of(solver, access->unit)->verdict, OBSTACLE_CALL,
                         "the metatable of its globals");
    if (stores) {
        variable_assign(solver, variable, access->value);
    } else {
        add_fact(solver, access->value, value);
        variable_read(solver, variable, access->value);
    }
}

void access_globals(struct solver *solver, const struct operation *access) {
    bool stores = access->apply == store_into;
    if (access->key.selector == KEY_METATABLE && !stores) return;
    if (access->key.selector != KEY_NAME) {
        keep_home(solver, access->unit, OBSTACLE_UNKNOWN_REACH, LUA_GNAME);
        return;
    }
    uint32_t variable = global_named(solver, access->key.name);
    object_at(solver, variable)->flags |= IS_TIED;
    (stores ? variable_assign : variable_read)(solver, variable, access->value);
}
