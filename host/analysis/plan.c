#include "host/analysis/plan.h"

#include "host/analysis/effects.h"
#include "host/copy/describe.h"
#include "host/copy/identity.h"
#include "host/copy/library.h"
#include "host/copy/library_catalog.h"
#include "host/copy/pack.h"

#include <string.h>

enum attempt { DECIDED, GAVE_UP, AGAIN };

/* ---- Jobs that capture only libraries ---- */

static bool names_only_libraries(lua_State *L, int env, const struct code *code, uint32_t upvalue) {
    for (uint32_t i = 0; i < code->flow.edges.count; i++) {
        const struct flow_edge *edge = &code->flow.edges.items[i];
        if (edge->from != FLOW_FIRST_UPVALUE + upvalue) continue;
        push_global(L, env, edge->key);
        if (!library_holds(L, -1)) return false;
        lua_pop(L, 1);
    }
    return true;
}

bool plan_captures_only_objects(lua_State *L, int function) {
    bool may = true;
    for (int n = 1; may && lua_getupvalue(L, function, n); n++, lua_pop(L, 1))
        may = is_object(lua_type(L, -1)) && !shareable_was_handle(L, -1);
    return may && lua_isfunction(L, function);
}

bool plan_may_be_libraries_only(lua_State *L, int function) {
    int top = lua_gettop(L);
    bool may = true;
    library_refresh(L);
    if (lua_iscfunction(L, function)) return library_holds(L, function);
    /* Most closures are told apart here, without the cost of looking their code up. */
    const char *name;
    for (int n = 1; may && (name = lua_getupvalue(L, function, n)); n++, lua_settop(L, top))
        may = name[0] == '(' || strcmp(name, "_ENV") == 0 || library_holds(L, -1) ||
              is_own_global_table(L, -1);
    if (!may) return false;
    const struct code *code = code_of(L, function);
    for (uint32_t n = 0; may && lua_getupvalue(L, function, (int)n + 1); n++, lua_settop(L, top))
        may = is_environment(L, -1, code, n) ? names_only_libraries(L, top + 1, code, n)
                                             : library_holds(L, -1);
    return may;
}

static bool holds_only_libraries(const struct snapshot *snapshot, uint32_t root) {
    for (uint32_t index = 1; index < snapshot->nodes.count; index++) {
        const struct node *node = snapshot_node(snapshot, index);
        if (node->marks & (MARK_IMMOVABLE | MARK_CHANGING)) return false;
        if (node->kind == N_TABLE || node->kind == N_CONSTANT) return false;
        if (node->kind == N_CLOSURE && index != root) return false;
        for (uint32_t i = 1; node->kind == N_LIBRARY && i < node->count; i += 2)
            if (node_values(snapshot, index)[i].tag != V_NIL) return false;
    }
    return true;
}

/* ---- Rules that the flow of objects does not show ---- */

static void tie_to_home(struct node *node) {
    if (!(node->marks & MARK_IMMOVABLE) && node->kind != N_CELL)
        node->obstacle = OBSTACLE_STATE_AT_HOME;
    node->marks |= MARK_IMMOVABLE;
}

static bool holds_script_value(const struct snapshot *snapshot, uint32_t global) {
    struct value value = node_values(snapshot, global)[2];
    return value.tag != V_NODE || snapshot_node(snapshot, value.node)->kind != N_LIBRARY;
}

/* A job of unknown reach may change any global and any module that is not a library. */
static void assume_the_worst(struct packer *packer) {
    lua_State *L = packer->L;
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    uint32_t loaded = pack_value(packer, -1).node, count = packer->snapshot->nodes.count;
    uint32_t *work = lua_newuserdatauv(L, count * (sizeof *work + sizeof(bool)), 0), pending = 0;
    bool *seen = memset(work + count, false, count);
    for (seen[work[pending++] = loaded] = true; pending > 0;) {
        uint32_t index = work[--pending];
        struct node *node = snapshot_node(packer->snapshot, index);
        if (node->kind == N_TABLE || node->kind == N_CELL) {
            node->marks |= MARK_CHANGING;
            tie_to_home(node);
        }
        FOR_EACH_CHILD(child, packer->snapshot, index)
        if (!seen[child]) seen[work[pending++] = child] = true;
    }
    lua_pop(L, 2);
}

/* Where a table of globals is also held whole, a global and its field are one variable. */
static void join_globals_to_their_table(struct packer *packer) {
    const struct snapshot *snapshot = packer->snapshot;
    for (uint32_t index = 1; index < snapshot->nodes.count; index++) {
        struct node *global = snapshot_node(snapshot, index);
        if (global->kind != N_GLOBAL) continue;
        lua_rawgeti(packer->L, packer->objects, index);
        uint32_t whole = map_get(packer->nodes, identity_of_object(packer->L, -1));
        bool inherits = lua_getmetatable(packer->L, -1);
        lua_pop(packer->L, 1 + inherits);
        if (!whole && inherits) {
            lua_pushglobaltable(packer->L);
            whole = map_get(packer->nodes, identity_of_object(packer->L, -1));
            lua_pop(packer->L, 1);
        }
        if (!whole) continue;
        struct node *table = snapshot_node(snapshot, whole);
        if (!(table->marks & MARK_IMMOVABLE)) table->obstacle = OBSTACLE_ENVIRONMENT;
        table->marks |= MARK_IMMOVABLE;
        if (table->marks & (MARK_CHANGING | MARK_SUSPECT) && holds_script_value(snapshot, index))
            global->marks |= MARK_CHANGING;
        if (global->marks & MARK_CHANGING) tie_to_home(global);
    }
}

/* A child that changes what its parent was lent must stay, where the parent's checks see it. */
static void keep_inherited_changes(const struct snapshot *snapshot) {
    for (uint32_t index = 1; index < snapshot->nodes.count; index++) {
        struct node *node = snapshot_node(snapshot, index);
        if (node->origin && node->marks & MARK_CHANGING) tie_to_home(node);
    }
}

/* A job that changes another's result does so at home, and the result may hold any of these. */
static void keep_possible_results(const struct snapshot *snapshot) {
    for (uint32_t index = 1; index < snapshot->nodes.count; index++) {
        struct node *node = snapshot_node(snapshot, index);
        if (node->kind != N_TABLE || !(node->marks & MARK_SUSPECT)) continue;
        node->marks |= MARK_CHANGING;
        tie_to_home(node);
    }
}

/* Pushes the value; or, for nil and NaN, a stand-in. */
static void push_as_key(lua_State *L, int index) {
    if (lua_isnil(L, index) || !lua_rawequal(L, index, index))
        lua_pushboolean(L, false);
    else
        lua_pushvalue(L, index);
}

/* Lists each local variable's values under its name, in the table at `locals`. */
static void list_locals(lua_State *L, lua_State *thread, int locals) {
    lua_Debug frame;
    if (lua_status(thread) != LUA_YIELD || !lua_checkstack(thread, 1)) return;
    for (int level = 0; lua_getstack(thread, level, &frame); level++) {
        const char *name;
        for (int n = 1; (name = lua_getlocal(thread, &frame, n)); n++, lua_pop(L, 2)) {
            lua_xmove(thread, L, 1);
            luaL_getsubtable(L, locals, name[0] == '(' ? "" : name);
            push_as_key(L, -2);
            lua_pushboolean(L, true);
            lua_rawset(L, -3);
        }
    }
}

/* A coroutine assigns its own locals unseen, even where a closure has one as an upvalue. The API
 * cannot tell that two variables are one, so the same name and value will do. */
static void tie_coroutine_locals(const struct packer *packer) {
    lua_State *L = packer->L;
    const struct snapshot *snapshot = packer->snapshot;
    int top = lua_gettop(L), locals = top + 1;
    for (uint32_t index = 1; index < snapshot->nodes.count; index++) {
        if (snapshot_node(snapshot, index)->kind != N_OPAQUE) continue;
        if (lua_gettop(L) == top) lua_newtable(L);
        lua_rawgeti(L, packer->objects, index);
        if (lua_isthread(L, -1)) list_locals(L, lua_tothread(L, -1), locals);
        lua_pop(L, 1);
    }
    for (uint32_t index = 1; lua_gettop(L) > top && index < snapshot->nodes.count; index++) {
        struct node *cell = snapshot_node(snapshot, index);
        if (cell->kind != N_CELL) continue;
        lua_rawgeti(L, packer->objects, index);
        const char *name = lua_getupvalue(L, -1, cell->upvalue);
        if (lua_getfield(L, locals, name[0] == '(' ? "" : name) != LUA_TNIL) {
            push_as_key(L, -2);
            if (lua_rawget(L, -2) != LUA_TNIL) cell->marks |= MARK_CHANGING | MARK_IMMOVABLE;
        }
        lua_settop(L, locals);
    }
    lua_settop(L, top);
}

/* Library code may use whatever the script has put into a library. */
static void add_patches(struct effects *effects, const struct packer *packer) {
    const struct snapshot *snapshot = packer->snapshot;
    for (uint32_t index = 1; index < snapshot->nodes.count; index++) {
        if (snapshot_node(snapshot, index)->kind != N_LIBRARY) continue;
        FOR_EACH_CHILD(child, snapshot, index) {
            if (snapshot_node(snapshot, child)->kind == N_LIBRARY) continue;
            lua_rawgeti(packer->L, packer->objects, child);
            effects_add_escaped(effects, -1);
            lua_pop(packer->L, 1);
        }
    }
}

/* ---- Planning ---- */

/* Pushes the set of modules to load first, or the originals; and then an `enum attempt`. */
static int attempt(lua_State *L) {
    const struct plan_request *request = lua_touserdata(L, 1);
    const int functions = 2, source = request->source ? 3 : 0;
    bool may_load = lua_toboolean(L, 4);
    struct packer *packer = pack_begin(L, PACK_CAPTURES, source);
    packer->gives_up = request->give_up_early;
    struct effects *effects = effects_begin(L, request->scheduler);
    for (uint32_t i = 0; i < request->count; i++) {
        struct candidate *candidate = &request->candidates[i];
        lua_rawgeti(L, functions, i + 1);
        candidate->root = pack_value(packer, -1).node;
        if (request->give_up_early && packer->first_immovable) {
            candidate->placement = PLACE_HOME;
            candidate->reason = REASON_IMMOVABLE;
            candidate->cause = packer->first_immovable;
            lua_pushvalue(L, packer->copy);
            lua_pushinteger(L, request->libraries_only ? GAVE_UP : DECIDED);
            return 2;
        }
        if (candidate->suspended) effects_add_escaped(effects, -1);
        if (!candidate->suspended && !candidate->probe) effects_add_job(effects, -1);
        lua_pop(L, 1);
    }
    add_patches(effects, packer);
    effects_solve(effects);

    struct effects_summary summary = effects_summary(effects);
    lua_pushnil(L);
    if (summary.new_requirement || (may_load && lua_next(L, summary.missing_modules))) {
        lua_pushvalue(L, summary.missing_modules);
        lua_pushinteger(L, AGAIN);
        return 2;
    }
    if (summary.reaches_anything && !request->libraries_only) assume_the_worst(packer);
    effects_mark(effects, packer->snapshot, packer->objects);
    for (uint32_t index = 1; request->sets_up_worker && index < packer->snapshot->nodes.count;
         index++)
        if (snapshot_node(packer->snapshot, index)->kind == N_LIBRARY)
            snapshot_node(packer->snapshot, index)->marks = 0;
    join_globals_to_their_table(packer);
    tie_coroutine_locals(packer);
    if (summary.changes_result) keep_possible_results(packer->snapshot);
    if (source) keep_inherited_changes(packer->snapshot);

    bool give_up = request->libraries_only &&
                   (summary.reads_setting ||
                    !holds_only_libraries(packer->snapshot, request->candidates->root));
    if (!give_up)
        grouping_decide(L, packer->snapshot, request->candidates, request->count, request->live);
    map_free(packer->nodes);
    lua_pushvalue(L, packer->copy);
    lua_pushinteger(L, give_up ? GAVE_UP : DECIDED);
    return 2;
}

static int load_module(lua_State *L) {
    library_push_module(L, lua_tostring(L, 1));
    return 0;
}

/* Pops a set of modules. One that fails to load keeps its job at home, which then meets the error
 * itself. A script's own module may depend on what the script has yet to do. */
static bool load_modules(lua_State *L, bool installed_only) {
    bool loaded_any = false;
    for (lua_pushnil(L); lua_next(L, -2);) {
        lua_pop(L, 1);
        if (installed_only && !catalog_is_installed(L, lua_tostring(L, -1))) continue;
        lua_pushcfunction(L, load_module);
        lua_pushvalue(L, -2);
        if (lua_pcall(L, 1, 0, 0) == LUA_OK)
            loaded_any = true;
        else
            lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return loaded_any;
}

struct copy *plan_make(lua_State *L, const struct plan_request *request) {
    for (bool may_load = true;; may_load = load_modules(L, request->libraries_only)) {
        lua_pushcfunction(L, attempt);
        lua_pushlightuserdata(L, (void *)request);
        lua_pushvalue(L, request->functions);
        lua_pushvalue(L, request->source ? request->source : request->functions);
        lua_pushboolean(L, may_load);
        lua_call(L, 4, 2);
        enum attempt outcome = (enum attempt)lua_tointeger(L, -1);
        lua_pop(L, outcome == GAVE_UP ? 2 : 1);
        if (outcome != AGAIN) return outcome == DECIDED ? lua_touserdata(L, -1) : NULL;
    }
}

struct copy *plan_for_every_worker(lua_State *L, int function) {
    function = lua_absindex(L, function);
    struct candidate verdict = {0};
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, function);
    lua_rawseti(L, -2, 1);
    struct copy *originals = plan_make(L, &(struct plan_request){.candidates = &verdict,
                                                                 .count = 1,
                                                                 .functions = lua_gettop(L),
                                                                 .sets_up_worker = true,
                                                                 .give_up_early = true});
    lua_remove(L, -2);
    if (verdict.placement == PLACE_ANY) {
        vector_push(L, originals->snapshot->roots, node_value(verdict.root));
        return originals;
    }
    plan_push_reason(L, originals->snapshot, &verdict, false);
    lua_remove(L, -2);
    return NULL;
}

/* ---- Reasons ---- */

void plan_push_reason(lua_State *L, const struct snapshot *snapshot,
                      const struct candidate *candidate, bool live) {
    int result = lua_gettop(L) + 1;
    if (candidate->cause) describe_variable(L, snapshot, candidate->cause);
    const char *variable = candidate->cause ? lua_tostring(L, -1) : NULL;
    switch (candidate->reason) {
    case REASON_NONE: lua_pushliteral(L, "it only reads what it captures"); break;
    case REASON_IMMOVABLE:
        describe_obstacle(L, snapshot, candidate->cause);
        if (has_name(snapshot, candidate->cause))
            lua_pushfstring(L, "it captures %s, which %s", variable, lua_tostring(L, -1));
        else
            lua_pushfstring(L, "it %s", lua_tostring(L, -1));
        break;
    case REASON_CHANGING:
        lua_pushfstring(L, "it captures %s, which %s", variable,
                        live ? "changes while the script is live" : "changes");
        break;
    case REASON_NEIGHBOUR:
        lua_pushfstring(L, "it shares %s with a job that runs at home", variable);
        break;
    case REASON_WAITS: lua_pushliteral(L, "it can wait or schedule, and the script is live"); break;
    case REASON_GROUP: lua_pushliteral(L, "it is in a named group"); break;
    case REASON_ASKED: lua_pushliteral(L, "it was told to stay"); break;
    }
    lua_rotate(L, result, 1);
    lua_settop(L, result);
}
