#include "host/copy/describe.h"

#include "host/copy/pack.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SHOWN_STEPS = 6, MAX_SHOWN_KEY = 40 };

#define QUOTE(macro) QUOTE_TEXT(macro)
#define QUOTE_TEXT(text) #text

/* Changes know their variables only by their origin. */
static bool has_original(const struct snapshot *snapshot, uint32_t node) {
    return snapshot_node(snapshot, node)->origin && snapshot->source &&
           snapshot->source->users > 0 && snapshot->path.tag == V_NIL;
}

static bool starts_path(const struct snapshot *snapshot, uint32_t node) {
    enum node_kind kind = snapshot_node(snapshot, node)->kind;
    return kind == N_CELL || kind == N_GLOBAL || kind == N_MODULE || kind == N_LIBRARY ||
           kind == N_STRINGS;
}

static uint32_t start_of_path(const struct snapshot *snapshot, uint32_t node) {
    while (!starts_path(snapshot, node) && !has_original(snapshot, node) &&
           snapshot_node(snapshot, node)->parent)
        node = snapshot_node(snapshot, node)->parent;
    return node;
}

bool has_name(const struct snapshot *snapshot, uint32_t node) {
    return starts_path(snapshot, node) || snapshot_node(snapshot, node)->parent;
}

static bool is_identifier(const char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)bytes[i]) && bytes[i] != '_') return false;
    return length > 0 && !isdigit((unsigned char)bytes[0]);
}

/* The step from a node's parent to it. */
static void push_step(lua_State *L, const struct snapshot *snapshot, const struct node *node) {
    enum node_kind holder = snapshot_node(snapshot, node->parent)->kind;
    uint32_t outer = snapshot_node(snapshot, node->parent)->parent;
    bool is_result = holder == N_TABLE && snapshot_node(snapshot, outer)->kind == N_SHAREABLE;
    if (holder != N_TABLE || is_result) {
        lua_pushstring(L, is_result ? ":get()" : "");
        return;
    }
    if (node->via == 0 || node->via % 2 == 1) {
        lua_pushstring(L, node->via ? ".<key>" : ".<metatable>");
        return;
    }
    struct value key = node_values(snapshot, node->parent)[node->via - 1];
    const char *bytes = key.tag == V_STRING ? snapshot_string(snapshot, key) : NULL;
    if (key.tag == V_INTEGER)
        lua_pushfstring(L, "[%I]", key.integer);
    else if (!bytes || key.length > MAX_SHOWN_KEY)
        lua_pushliteral(L, "[...]");
    else
        lua_pushfstring(L, is_identifier(bytes, key.length) ? ".%s" : "[\"%s\"]", bytes);
}

static void push_path(lua_State *L, const struct snapshot *snapshot, uint32_t node);

static void push_start(lua_State *L, const struct snapshot *snapshot, uint32_t index) {
    const struct node *node = snapshot_node(snapshot, index);
    if (has_original(snapshot, index)) {
        push_path(L, snapshot->source, node->origin);
    } else if (node->kind == N_CELL) {
        struct slice name =
            code_upvalue_name(snapshot_node(snapshot, node->parent)->code, node->via);
        if (name.bytes)
            lua_pushlstring(L, name.bytes, name.length);
        else
            lua_pushfstring(L, "upvalue #%d", (int)node->via + 1);
    } else if (node->kind == N_STRINGS) {
        lua_pushliteral(L, "getmetatable(\"\")");
    } else if (starts_path(snapshot, index)) {
        const char *name =
            snapshot_string(snapshot, node_values(snapshot, index)[node->kind == N_GLOBAL]);
        luaL_gsub(L, strncmp(name, "_G:", 3) == 0 ? name + 3 : name, ":", ".");
    } else {
        lua_pushliteral(L, "value");
    }
}

static void push_path(lua_State *L, const struct snapshot *snapshot, uint32_t node) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    uint32_t start = start_of_path(snapshot, node);
    int steps = 0;
    lua_pushliteral(L, "");
    for (; node != start && steps < MAX_SHOWN_STEPS; steps++) {
        push_step(L, snapshot, snapshot_node(snapshot, node));
        lua_insert(L, -2);
        lua_concat(L, 2);
        node = snapshot_node(snapshot, node)->parent;
    }
    push_start(L, snapshot, start);
    lua_pushstring(L, node == start ? "" : "..");
    lua_rotate(L, -3, -1);
    lua_concat(L, 3);
}

void describe_variable(lua_State *L, const struct snapshot *snapshot, uint32_t node) {
    push_path(L, snapshot, node);
    uint32_t user = snapshot_node(snapshot, start_of_path(snapshot, node))->parent;
    while (user && snapshot_node(snapshot, user)->kind != N_CLOSURE)
        user = snapshot_node(snapshot, user)->parent;
    if (user && has_name(snapshot, user)) {
        push_path(L, snapshot, user);
        lua_pushfstring(L, "'%s' (through '%s')", lua_tostring(L, -2), lua_tostring(L, -1));
        lua_remove(L, -2);
    } else {
        lua_pushfstring(L, "'%s'", lua_tostring(L, -1));
    }
    lua_remove(L, -2);
}

static const struct {
    const char *phrase, *remedy;
} OBSTACLES[] = {
    [OBSTACLE_KIND] = {NULL, "Open it inside the job, or use sched.per_worker."},
    [OBSTACLE_WEAK] = {"is a weak table", "Create it inside the job, or use sched.per_worker."},
    [OBSTACLE_FINALISED] = {"is a table with a finaliser",
                            "Create it inside the job, or use sched.per_worker."},
    [OBSTACLE_TOO_LARGE] = {"is too large to copy (the limit is " QUOTE(
                                PACK_LIMIT_MEGABYTES) " MB)",
                            "Give the job only the part that it needs."},
    [OBSTACLE_ENVIRONMENT] = {"is a whole table of globals", "Name the globals that it needs."},
    [OBSTACLE_METATABLE] = {"is the metatable of a C library's objects", "Get it inside the job."},
    [OBSTACLE_STATE_AT_HOME] = {"a job changes, and which exists only at home",
                                "Keep that state in a local table or in sched.shared."},
    [OBSTACLE_RESULT] = {"has a result that a job changes or passes on, or that is not plain data",
                         "Use a copy of that result."},
    [OBSTACLE_CHILD] = {"returns something that it shares with a task that it schedules",
                        "Return a copy, or use sched.shared."},
    [OBSTACLE_SCHEDULES] =
        {"schedules on another scheduler, or on one with a decorate or on_reject hook",
         "Make that call in the script, or in a job of its own."},
    [OBSTACLE_UNKNOWN_REACH] = {"can reach anything, through %s",
                                "Do that in the script, and capture the result."},
    [OBSTACLE_ON_DONE] = {"calls task:on_done, whose function runs in the script's state",
                          "Use task:get, or call on_done in the script."},
    [OBSTACLE_CALL] = {"calls %s, which is not known to be safe on a worker",
                       "Make that call in the script, or name its module in worker_modules."},
    [OBSTACLE_SETTING] = {"depends on %s, which the script or a job sets",
                          "Set that in on_worker_start instead."},
    [OBSTACLE_MODULE] = {"requires '%s', which has not been loaded", "Require it in the script."},
    [OBSTACLE_KEEPS] = {"may keep or return %s", "Use sched.per_worker, or return plain data."},
};

static enum obstacle obstacle_of(const struct snapshot *snapshot, uint32_t index) {
    const struct node *node = snapshot_node(snapshot, index);
    return node->kind == N_CELL ? OBSTACLE_STATE_AT_HOME : node->obstacle;
}

static int by_node(const void *node, const void *detail) {
    uint32_t a = *(const uint32_t *)node, b = ((const struct detail *)detail)->node;
    return (a > b) - (a < b);
}

static const char *detail_of(const struct snapshot *snapshot, uint32_t node) {
    const struct detail *detail = snapshot->details.count
                                      ? bsearch(&node, snapshot->details.items,
                                                snapshot->details.count, sizeof *detail, by_node)
                                      : NULL;
    return detail ? snapshot_string(snapshot, detail->name) : "?";
}

void describe_obstacle(lua_State *L, const struct snapshot *snapshot, uint32_t node) {
    const char *phrase = OBSTACLES[obstacle_of(snapshot, node)].phrase;
    if (phrase)
        lua_pushfstring(L, phrase, detail_of(snapshot, node));
    else
        lua_pushfstring(L, "is %s", snapshot_string(snapshot, *node_values(snapshot, node)));
}

const char *describe_remedy(const struct snapshot *snapshot, uint32_t node) {
    return OBSTACLES[obstacle_of(snapshot, node)].remedy;
}
