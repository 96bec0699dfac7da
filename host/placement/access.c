/* Reading and writing the fields of an object. */
#include "placement/solver.h"

#include "copy/catalog.h"
#include "copy/identity.h"

#include <string.h>

enum { MAX_INDEX_CHAIN = 32 };

static void add_value(struct effects *effects, uint32_t point, int index) {
    add_fact(effects, point, object_of(effects, index));
}

static bool key_is(const struct edge *edge, const char *name) {
    struct slice key = edge->flow.key;
    return key.length == strlen(name) && memcmp(key.bytes, name, key.length) == 0;
}

static void access_global(struct effects *effects, const struct edge *edge, uint32_t env) {
    lua_State *L = effects->L;
    uint32_t name = object_of_variable(effects, identity_of_name(edge->flow.key));
    object_push(effects, env);
    if (push_global(L, -1, edge->flow.key)) object_at(effects, name)->inherited = true;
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
        else if (!object_at(effects, table)->library || !unit_at(effects, edge->unit)->trusted)
            object_at(effects, table)->marks |= MARK_CHANGING;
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

void access_object(struct effects *effects, const struct edge *edge, uint32_t object) {
    enum object_kind kind = object_at(effects, object)->kind;
    if (kind == O_TABLE) {
        access_table(effects, edge, object);
    } else if (kind == O_ENV) {
        access_global(effects, edge, object);
    } else if (edge->flow.use == FLOW_STORE) {
        if (kind == O_CONSTANT) object_at(effects, object)->marks |= MARK_CHANGING;
    } else if (kind == O_TASK && edge->flow.use == FLOW_FIELD) {
        if (key_is(edge, "get") || key_is(edge, "wait"))
            unit_at(effects, edge->unit)->marks |= MARK_WAITS;
        add_fact(effects, edge->flow.to, THE_READER);
    } else {
        if (kind == O_CONSTANT) add_fact(effects, edge->flow.to, object);
        if (kind == O_TASK) object_escape(effects, object, edge->unit);
        add_fact(effects, edge->flow.to, THE_UNKNOWN);
    }
}
