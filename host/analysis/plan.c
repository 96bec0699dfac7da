#include "host/analysis/plan.h"

#include "host/copy/describe.h"
#include "host/copy/identity.h"
#include "host/copy/library.h"

#include <string.h>

/* ---- Jobs that capture only libraries ---- */

/* The value is on top. */
static bool is_library(lua_State *L) {
    const char *name = library_name(L, -1);
    return name ? *name != LIBRARY_UNKNOWN : shareable_of_closure(L, -1, NULL) != NULL;
}

static bool names_only_libraries(lua_State *L, int env, const struct code *code, uint32_t upvalue) {
    FOR_EACH_FIELD(access, &code->flow, upvalue) {
        push_global(L, env, access->key.constant, false);
        if (!is_library(L)) return false;
        lua_pop(L, 1);
    }
    return true;
}

bool plan_captures_only_objects(lua_State *L, int function) {
    bool may = true;
    for (int n = 1; may && lua_getupvalue(L, function, n); n++, lua_pop(L, 1))
        may = is_object(lua_type(L, -1)) && !shareable_handle(L, -1);
    return may && lua_isfunction(L, function);
}

bool plan_may_be_libraries_only(lua_State *L, int function) {
    int top = lua_gettop(L);
    bool may = true;
    library_refresh(L);
    if (lua_iscfunction(L, function))
        return library_holds(L, function) || shareable_of_closure(L, function, NULL);
    /* Most closures are told apart here, without the cost of looking their code up. */
    const char *name;
    for (int n = 1; may && (name = lua_getupvalue(L, function, n)); n++, lua_settop(L, top))
        may = name[0] == '(' || strcmp(name, "_ENV") == 0 || is_library(L);
    if (!may) return false;
    const struct code *code = code_of(L, function);
    for (uint32_t n = 0; may && lua_getupvalue(L, function, (int)n + 1); n++, lua_settop(L, top))
        may = is_environment(L, -1, code, n) ? names_only_libraries(L, top + 1, code, n)
                                             : is_library(L);
    return may;
}

/* The script may yet supply a field that is missing. */
static bool is_settled_library(const struct packer *packer, uint32_t index) {
    const struct node *node = snapshot_node(packer->snapshot, index);
    for (uint32_t i = 2; i < node->count; i += 2)
        if (node_values(packer->snapshot, index)[i].tag == V_NIL) return false;
    lua_rawgeti(packer->L, packer->objects, index);
    bool is = library_holds(packer->L, -1);
    lua_pop(packer->L, 1);
    return is;
}

static bool holds_only_libraries(const struct packer *packer) {
    const struct snapshot *snapshot = packer->snapshot;
    for (uint32_t index = 1; index < snapshot->nodes.count; index++) {
        const struct node *node = snapshot_node(snapshot, index);
        if (node->marks & (MARK_IMMOVABLE | MARK_CHANGING | MARK_STORED)) return false;
        if (node->kind == N_CONSTANT || (node->kind == N_CLOSURE && node->parent)) return false;
        if (node->kind == N_TABLE && !is_settled_library(packer, index)) return false;
    }
    return true;
}

/* Adds the methods of strings, which no job holds, so that a change to them is noticed. */
static void pack_string_methods(struct packer *packer) {
    lua_pushliteral(packer->L, "");
    if (luaL_getmetafield(packer->L, -1, "__index") != LUA_TNIL) pack_value(packer, -1);
}

/* ---- Rules that the flow of objects does not show ---- */

static void tie_to_home(struct node *node) {
    if (!(node->marks & MARK_IMMOVABLE) && node->kind != N_CELL)
        node->obstacle = OBSTACLE_STATE_AT_HOME;
    node->marks |= MARK_IMMOVABLE;
}

/* A child that changes what its parent was lent must stay with the parent's copy. */
static void keep_inherited_changes(const struct snapshot *snapshot) {
    for (uint32_t index = 1; index < snapshot->nodes.count; index++) {
        struct node *node = snapshot_node(snapshot, index);
        if (node->origin && node->marks & (MARK_CHANGING | MARK_STORED)) tie_to_home(node);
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

/* ---- Planning ---- */

enum { FUNCTIONS = 2, SOURCE, BEFORE_RUN };

static struct effects_summary analyse(lua_State *L, struct solver *solver,
                                      const struct plan_request *request) {
    for (uint32_t i = 0; i < request->count; i++) {
        lua_rawgeti(L, FUNCTIONS, i + 1);
        effects_add(solver, request->candidates[i].role);
    }
    if (request->before_run) {
        lua_pushvalue(L, BEFORE_RUN);
        effects_add(solver, ROLE_PERIODIC_JOB);
    }
    return effects_solve(solver);
}

static void pack_functions(struct packer *packer, const struct plan_request *request) {
    for (uint32_t i = 0; i < request->count; i++) {
        lua_rawgeti(packer->L, FUNCTIONS, i + 1);
        request->candidates[i].root = pack_value(packer, -1).node;
        lua_pop(packer->L, 1);
    }
    if (request->before_run) packer->snapshot->before_run = pack_value(packer, BEFORE_RUN);
}

/* Returns the originals, or nothing. */
static int make_plan(lua_State *L) {
    const struct plan_request *request = lua_touserdata(L, 1);
    struct solver *solver = effects_begin(L, &request->options);
    struct effects_summary summary = analyse(L, solver, request);
    struct packer *packer = pack_begin(L, PACK_CAPTURES, request->source ? SOURCE : 0);
    packer->guide = summary.guide;
    packer->allowance = request->options.allowance;
    pack_functions(packer, request);
    if (request->libraries_only && summary.uses_strings) pack_string_methods(packer);
    effects_mark(solver, packer);
    if (request->libraries_only && (summary.reaches_anything || !holds_only_libraries(packer)))
        return 0;
    tie_coroutine_locals(packer);
    if (request->source) keep_inherited_changes(packer->snapshot);

    struct grouping_rules rules = request->rules;
    rules.all_stay = summary.reaches_anything && !request->options.trusting;
    grouping_decide(L, packer->snapshot, request->candidates, request->count, rules);
    map_free(packer->nodes);
    lua_pushvalue(L, packer->copy);
    ((struct copy *)lua_touserdata(L, -1))->settings = summary.settings;
    return 1;
}

struct copy *plan_make(lua_State *L, const struct plan_request *request) {
    lua_pushcfunction(L, make_plan);
    lua_pushlightuserdata(L, (void *)request);
    lua_pushvalue(L, request->functions);
    lua_pushvalue(L, request->source ? request->source : request->functions);
    lua_pushvalue(L, request->before_run ? request->before_run : request->functions);
    bool failed = lua_pcall(L, 4, 1, 0) != LUA_OK;
    if (failed &&
        !(lua_islightuserdata(L, -1) && lua_touserdata(L, -1) == request->options.allowance))
        lua_error(L);
    struct copy *originals = failed ? NULL : lua_touserdata(L, -1);
    if (!originals) lua_pop(L, 1);
    return originals;
}

struct copy *plan_for_every_worker(lua_State *L, int function, enum role role,
                                   bool sets_up_worker) {
    function = lua_absindex(L, function);
    struct candidate verdict = {.role = role};
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, function);
    lua_rawseti(L, -2, 1);
    struct copy *originals = plan_make(
        L, &(struct plan_request){.candidates = &verdict,
                                  .count = 1,
                                  .functions = lua_gettop(L),
                                  .options = {.trusting = true, .sets_up_worker = sets_up_worker}});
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
    case REASON_UNKNOWN:
        lua_pushliteral(L, "another job or a hook can reach anything, as through load");
        break;
    case REASON_GROUP: lua_pushliteral(L, "it is in a named group"); break;
    case REASON_ASKED:
        lua_pushliteral(L, "it or its parent was in the middle of a run when it was placed");
        break;
    }
    lua_rotate(L, result, 1);
    lua_settop(L, result);
}
