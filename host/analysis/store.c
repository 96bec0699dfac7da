/* Writing a field, for each kind of object. */
#include "host/analysis/access.h"

/* Many a constructor says `self.__index = self` each time, to no effect after the first. */
static bool changes_nothing(struct solver *solver, const struct operation *store, uint32_t table) {
    if (store->value != store->subject || store->key.raw || !slice_is(store->key.name, "__index") ||
        object_at(solver, table)->flags & IS_WRITTEN)
        return false;
    lua_State *L = solver->L;
    object_push(solver, table);
    lua_pushliteral(L, "__index");
    lua_rawget(L, -2);
    bool same = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
    return same;
}

static void note_change(struct solver *solver, const struct operation *store, uint32_t table) {
    struct object *object = object_at(solver, table);
    if (object->maker) {
        if (unit_at(solver, object->maker)->root != unit_at(solver, store->unit)->root)
            object->flags |= IS_WRITTEN_BY_OTHERS;
        return;
    }
    add_copy(solver, store->key.point, STORED);
    add_copy(solver, store->value, STORED);
    if (object->flags & IS_LIBRARY && solver->options.sets_up_worker) return;
    object->verdict.marks |= MARK_CHANGING;
    if (object->flags & IS_GLOBALS)
        access_globals(solver, store);
    else if (object->flags & IS_VITAL)
        keep_home(solver, store->unit, OBSTACLE_UNKNOWN_REACH, "a write to package or string");
}

static void store_into_table(struct solver *solver, const struct operation *store, uint32_t table) {
    struct key key = store->key;
    bool is_idle = changes_nothing(solver, store, table);
    add_reader(solver, store, table, is_idle || key.selector == KEY_METATABLE ? IS_READ : 0);
    if (is_idle) return;
    set_flag(solver, table, IS_WRITTEN);
    if (key.selector == KEY_METATABLE) {
        set_flag(solver, table, HAS_METATABLE);
        add_copy(solver, store->value, plain_slot(solver, table, KEY_METATABLE));
    } else if (store->source) {
        set_flag(solver, table, HAS_SOURCES);
        add_copy(solver, store->source, plain_slot(solver, table, KEY_SOURCES));
        add_copy(solver, store->value, plain_slot(solver, table, KEY_ANY));
    } else if (store->value) {
        enum selector selector = key.selector == KEY_ANY ? KEY_NAME : key.selector;
        add_copy(solver, store->value, slot_of(solver, table, selector, key.name));
        add_copy(solver, store->value, plain_slot(solver, table, KEY_ANY));
    }
    if (key.point) add_copy(solver, key.point, plain_slot(solver, table, KEY_KEYS));
    note_change(solver, store, table);
    if (!key.raw) consult_metatable(solver, store, table);
}

void store_into(struct solver *solver, const struct operation *store, uint32_t subject) {
    struct object *object = object_at(solver, subject);
    switch ((enum object_kind)object->kind) {
    case O_TABLE:
    case O_DATA: store_into_table(solver, store, subject); return;
    case O_ENV:
        if (store->key.selector == KEY_NAME) access_global(solver, store, subject);
        return;
    case O_CONSTANT: object->verdict.marks |= MARK_CHANGING; break;
    case O_INSTANCE:
        if (!(object->flags & IS_METATABLE)) return;
        keep_home(solver, store->unit, OBSTACLE_UNKNOWN_REACH, "a library's metatable");
        break;
    case O_UNKNOWN:
    case O_OPAQUE: break;
    default: return;
    }
    escape_operation(solver, store, subject);
    add_copy(solver, store->value, ESCAPED);
}

void add_store(struct solver *solver, const struct operation *cause, uint32_t table, struct key key,
               uint32_t from) {
    add_access(solver, cause, table, (struct operation){store_into, .value = from, .key = key});
}

/* Applied to the loop's iterator. Any but `next` may pair keys and values as it likes. */
static void store_by_iterator(struct solver *solver, const struct operation *loop,
                              uint32_t iterator) {
    const struct object *object = object_at(solver, iterator);
    bool is_next = object->kind == O_BUILTIN && object->behaviour->builtin == BUILTIN_NEXT;
    if (!first_time(solver, MEMO_ONCE, loop->index, is_next)) return;
    uint32_t source = is_next ? add_filter(solver, loop->source, ONLY_TABLES) : NOWHERE;
    add_access(
        solver, loop, loop->owners,
        (struct operation){store_into, .value = loop->value, .key = loop->key, .source = source});
}

void add_copying_store(struct solver *solver, const struct operation *cause, uint32_t table,
                       struct key key, uint32_t value, struct flow_list loop) {
    add_operation(solver, cause, list_point(solver, loop, 0),
                  (struct operation){store_by_iterator, .value = value, .key = key,
                                     .source = list_point(solver, loop, 1), .owners = table});
}
