/* Reading and writing the fields of an object. */
#include "host/analysis/solver.h"

#include "host/copy/identity.h"
#include "host/copy/library_catalog.h"

enum { MAX_INDEX_CHAIN = 32 };

static void add_value(struct effects *effects, uint32_t point, int index) {
    add_fact(effects, point, object_of(effects, index));
}

static bool key_is(const struct edge *edge, const char *name) {
    return slice_is(edge->flow.key, name);
}

static void access_global(struct effects *effects, const struct edge *edge, uint32_t env) {
    lua_State *L = effects->L;
    uint32_t name = object_of_variable(effects, identity_of_name(edge->flow.key));
    object_push(effects, env);
    enum global_source source = push_global(L, -1, edge->flow.key);
    if (source != GLOBAL_OWN) object_at(effects, name)->inherited = true;
    /* With strict globals, a misspelt name must raise and not be nil. */
    if (source == GLOBAL_REFUSED) judge_unit(effects, edge->unit, BUILTIN_AT_HOME);
    if (edge->flow.use == FLOW_STORE) {
        object_at(effects, name)->marks |= MARK_CHANGING;
    } else {
        add_value(effects, edge->flow.to, -1);
        add_doubt(effects, (struct doubt){.holder = name, .point = edge->flow.to});
    }
    lua_pop(L, 2);
}

/* Sends on what the edge can find in the table on top. False if it might find nothing. */
static bool read_own_fields(struct effects *effects, const struct edge *edge, uint32_t table) {
    lua_State *L = effects->L;
    struct flow_edge flow = edge->flow;
    add_doubt(effects, (struct doubt){.holder = table, .point = flow.to});
    if (flow.use == FLOW_FIELD) {
        lua_pushlstring(L, flow.key.bytes, flow.key.length);
        int type = lua_rawget(L, -2);
        const struct object *object = object_at(effects, table);
        if (object->library && !is_object(type) && !unit_at(effects, edge->unit)->trusted &&
            (type == LUA_TNIL || object->builtin != BUILTIN_READS))
            effects->summary.reads_setting = true;
        add_value(effects, flow.to, -1);
        lua_pop(L, 1);
        return type != LUA_TNIL;
    }
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        if (flow.use != FLOW_ITEM || lua_type(L, -2) != LUA_TSTRING)
            add_value(effects, flow.to, flow.use == FLOW_KEYS ? -2 : -1);
    return false;
}

static bool is_own_index(lua_State *L) {
    lua_pushliteral(L, "__index");
    lua_rawget(L, -2);
    bool same = lua_rawequal(L, -1, -2);
    lua_pop(L, 1);
    return same;
}

/* The table is on top. */
static void write_own_field(struct effects *effects, const struct edge *edge, uint32_t table) {
    struct object *object = object_at(effects, table);
    if (object->library && unit_at(effects, edge->unit)->trusted) return;
    /* Many a constructor says `self.__index = self` each time, to no effect after the first. */
    if (!object->library && key_is(edge, "__index") && is_own_index(effects->L))
        object_escape(effects, table, edge->unit);
    else
        object->marks |= MARK_CHANGING;
}

/* The object that handles an event for the table on top, or 0. */
static uint32_t handler_of(struct effects *effects, uint32_t table, const char *event) {
    lua_State *L = effects->L;
    if (!lua_getmetatable(L, -1)) return 0;
    /* If a job changes the metatable, anything may come to be done with the table. */
    add_doubt(effects, (struct doubt){.holder = object_of(effects, -1), .object = table});
    lua_pushstring(L, event);
    lua_rawget(L, -2);
    uint32_t handler = object_of(effects, -1);
    lua_pop(L, 2);
    return handler;
}

static void access_table(struct effects *effects, const struct edge *edge, uint32_t table) {
    enum flow_use use = edge->flow.use;
    for (int step = 0; table && step < MAX_INDEX_CHAIN; step++) {
        bool finished = use == FLOW_VALUES || use == FLOW_KEYS;
        object_push(effects, table);
        if (use != FLOW_STORE)
            finished |= read_own_fields(effects, edge, table);
        else
            write_own_field(effects, edge, table);
        uint32_t handler = handler_of(effects, table, use == FLOW_STORE ? "__newindex" : "__index");
        lua_pop(effects->L, 1);
        if (finished || !handler) return;

        if (object_at(effects, handler)->kind != O_TABLE) {
            call_metamethod(effects, handler, table);
            table = 0;
        } else {
            table = handler;
        }
    }
    if (table) object_escape(effects, table, edge->unit);
    if (use != FLOW_STORE) add_fact(effects, edge->flow.to, THE_UNKNOWN);
}

/* The rest of `package` leads to every module, and so to every global. */
static bool reaches_modules(const struct object *object, const struct edge *edge) {
    return object->builtin == BUILTIN_REACHES_ANYTHING && !key_is(edge, "config") &&
           !key_is(edge, "path") && !key_is(edge, "cpath") && !key_is(edge, "searchpath");
}

/* ---- New tables. A slot is a point for what has been put into one. ---- */

#define KEY(text)                                                                                  \
    { (text), sizeof(text) - 1 }
static const struct slice ITEMS = KEY("<items>"), EVERYTHING = KEY("<everything>"),
                          INHERITED = KEY("<inherited>");

static uint32_t slot_of(struct effects *effects, uint32_t table, struct slice key) {
    uint32_t *slot = map_slot(effects->L, &effects->slots, hash_pair(table, identity_of_name(key)));
    return *slot ? *slot : (*slot = add_point(effects));
}

void access_inherit(struct effects *effects, uint32_t unit, uint32_t table, uint32_t metatable) {
    uint32_t index = add_point(effects);
    add_flow_edge(effects, unit, (struct flow_edge){FLOW_FIELD, metatable, index, KEY("__index")});
    add_flow_edge(effects, unit, (struct flow_edge){FLOW_PUT, table, index, INHERITED});
}

/* Only methods are inherited here, because a default is often shadowed before it is changed. */
static void find_method(struct effects *effects, uint32_t unit, uint32_t table, struct slice key) {
    uint32_t slot = slot_of(effects, table, key), inherited = slot_of(effects, table, INHERITED);
    if (!map_add(effects->L, &effects->slots, key_of_indexes(slot, FLOW_FUNCTION))) return;
    uint32_t found = add_point(effects);
    add_edge(effects, unit, FLOW_FUNCTION, found, slot);
    add_flow_edge(effects, unit, (struct flow_edge){FLOW_FIELD, inherited, found, key});
}

static void access_new_table(struct effects *effects, const struct edge *edge, uint32_t table) {
    struct flow_edge flow = edge->flow;
    if (flow.use == FLOW_STORE || flow.use == FLOW_KEYS) return;
    if (flow.use == FLOW_PUT) {
        struct slice key = flow.key.bytes ? flow.key : ITEMS;
        add_edge(effects, edge->unit, FLOW_COPY, flow.to, slot_of(effects, table, key));
        if (key.bytes != INHERITED.bytes)
            add_edge(effects, edge->unit, FLOW_COPY, flow.to, slot_of(effects, table, EVERYTHING));
        return;
    }
    struct slice key = flow.use == FLOW_FIELD  ? flow.key
                       : flow.use == FLOW_ITEM ? ITEMS
                                               : EVERYTHING;
    add_edge(effects, edge->unit, FLOW_COPY, slot_of(effects, table, key), flow.to);
    if (flow.use == FLOW_FIELD) find_method(effects, edge->unit, table, key);
}

/* ---- Any object ---- */

/* A worker would change a copy, which nobody else who asks for that result would see. */
static void change_result(struct effects *effects, struct unit *unit) {
    if (unit->trusted) return;
    unit->marks |= MARK_IMMOVABLE;
    unit->obstacle = OBSTACLE_RESULT;
    effects->summary.changes_result = true;
}

void access_object(struct effects *effects, const struct edge *edge, uint32_t object) {
    enum object_kind kind = object_at(effects, object)->kind;
    if (kind == O_NEW) {
        access_new_table(effects, edge, object);
    } else if (edge->flow.use == FLOW_PUT) {
        return;
    } else if (kind == O_TABLE) {
        if (reaches_modules(object_at(effects, object), edge))
            judge_unit(effects, edge->unit, BUILTIN_REACHES_ANYTHING);
        access_table(effects, edge, object);
    } else if (kind == O_ENV) {
        access_global(effects, edge, object);
    } else if (edge->flow.use == FLOW_STORE) {
        if (kind == O_CONSTANT) object_at(effects, object)->marks |= MARK_CHANGING;
        if (kind == O_RESULT) change_result(effects, unit_at(effects, edge->unit));
    } else if (kind == O_TASK && edge->flow.use == FLOW_FIELD) {
        if (key_is(edge, "get") || key_is(edge, "wait"))
            unit_at(effects, edge->unit)->marks |= MARK_WAITS;
        add_fact(effects, edge->flow.to, key_is(edge, "get") ? THE_GET : THE_READER);
    } else {
        if (kind == O_CONSTANT || kind == O_RESULT) add_fact(effects, edge->flow.to, object);
        if (kind == O_TASK || kind == O_OPAQUE) object_escape(effects, object, edge->unit);
        add_fact(effects, edge->flow.to, THE_UNKNOWN);
    }
}
