/* A module is a capture of the code that requires it. */
#include "host/analysis/solver.h"

#include "host/copy/library.h"
#include "host/copy/modules.h"

void link_to_code(struct solver *solver, uint32_t unit, const char *module) {
    lua_State *L = solver->L;
    const struct code *code = unit_at(solver, unit)->code;
    if (lua_rawgetp(L, solver->guide.links, code) == LUA_TNIL) {
        lua_newtable(L);
        lua_copy(L, -1, -2);
        lua_rawsetp(L, solver->guide.links, code);
    }
    lua_insert(L, -2);
    if (module)
        lua_setfield(L, -2, module);
    else
        lua_rawseti(L, -2, 1);
    lua_pop(L, 1);
}

/* Pops a function and a module's name, and pushes what one makes of the other, or nil. */
static void call_or_nil(lua_State *L, int arguments) {
    int status = lua_pcall(L, arguments, 1, 0);
    if (status == LUA_ERRMEM) lua_error(L);
    if (status == LUA_OK) return;
    lua_pop(L, 1);
    lua_pushnil(L);
}

/* Returns the module's chunk, compiled and not run; or nothing. */
static int find_chunk(lua_State *L) {
    const char *module = lua_tostring(L, 1);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    if (lua_getfield(L, -1, module) != LUA_TNIL) return !lua_iscfunction(L, -1);
    if (!modules_push_loaded(L, "package")) return 0;
    lua_getfield(L, -1, "searchpath");
    lua_pushvalue(L, 1);
    lua_getfield(L, -3, "path");
    lua_call(L, 2, 1);
    return lua_isstring(L, -1) && luaL_loadfile(L, lua_tostring(L, -1)) == LUA_OK;
}

/* The job will load it at home, and what its chunk does must be known all the same. */
static void follow_chunk(struct solver *solver, const struct operation *call, const char *module) {
    lua_State *L = solver->L;
    if (lua_getfield(L, solver->guide.links, module) == LUA_TNIL) {
        lua_pushcfunction(L, find_chunk);
        lua_pushstring(L, module);
        call_or_nil(L, 1);
        lua_copy(L, -1, -2);
        lua_setfield(L, solver->guide.links, module);
    }
    lua_pushvalue(L, -1);
    uint32_t chunk = object_of(solver);
    link_to_code(solver, call->unit, module);
    if (!chunk) {
        list_connect(solver, list_of_all(UNKNOWNS), call->results);
        return;
    }
    uint32_t index = root_for(solver, ROLE_MODULE, chunk);
    struct root root = solver->roots.items[index];
    list_connect(solver, root.returns, call->results);
    connect_roots(solver, call->unit, root.unit);
}

/* The `require` that was called is on top. */
static void require_named(struct solver *solver, const struct operation *call, const char *module) {
    lua_State *L = solver->L;
    int require = lua_gettop(L);
    bool loaded = modules_push_required(L, require, module);
    if (!loaded && is_harmless_module(module)) {
        lua_pushvalue(L, require);
        lua_pushstring(L, module);
        call_or_nil(L, 1);
        library_refresh(L);
        /* If it is not installed, a worker will find that too. */
        if (!(loaded = modules_push_required(L, require, module))) return;
    }
    if (loaded) {
        lua_pushvalue(L, -1);
        link_to_code(solver, call->unit, module);
        add_fact(solver, list_point(solver, call->results, 0), object_of(solver));
    } else if (is_trusted(solver, call->unit) || library_is_vouched(L, module)) {
        solver->has_unread_module = true;
        list_connect(solver, list_of_all(UNKNOWNS), call->results);
    } else {
        keep_home(solver, call->unit, OBSTACLE_MODULE, module);
        follow_chunk(solver, call, module);
        lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
        uint32_t modules = object_of(solver);
        object_at(solver, modules)->flags |= IS_TIED;
        object_at(solver, modules)->verdict.marks |= MARK_CHANGING;
    }
}

/* ---- Its name: a constant, perhaps passed down from callers and given a prefix on the way ---- */

static void give_up(struct solver *solver, uint32_t unit) {
    keep_home(solver, unit, OBSTACLE_UNKNOWN_REACH, "a computed require");
}

void note_caller(struct solver *solver, uint32_t index, uint32_t call) {
    struct unit *unit = unit_at(solver, index);
    if (!unit->call) unit->call = call;
    unit->has_more_calls |= unit->call != call;
    if (unit->has_more_calls && unit->names_module) give_up(solver, index);
}

/* Replaces the value with what follows its prefix, which is added to the name. */
static void take_prefix(const struct unit *unit, struct flow_value *value, luaL_Buffer *name) {
    const struct flow *flow = &unit->code->flow;
    for (uint32_t i = 0; i < flow->operations.count; i++) {
        const struct flow_operation *each = &flow->operations.items[i];
        if (each->kind != FLOW_PREFIX || unit_point(unit, each->value) != value->point) continue;
        luaL_addlstring(name, each->key.constant.bytes, each->key.constant.length);
        value->point = unit_point(unit, each->subject);
        return;
    }
}

/* Replaces a parameter with the argument, and returns the caller's unit; or 0. */
static uint32_t take_argument(struct solver *solver, struct unit *unit, struct flow_value *value) {
    struct flow_list parameters = unit_list(unit, unit->code->flow.functions.items[0].parameters);
    const struct operation *call = &solver->operations.items[unit->call];
    for (uint32_t n = 0; n < parameters.count && !unit->has_more_calls; n++) {
        if (list_point(solver, parameters, n) != value->point) continue;
        unit->names_module = true;
        *value = list_value(solver, call->arguments, n);
        return call->unit;
    }
    return 0;
}

void call_require(struct solver *solver, const struct operation *call, uint32_t callee) {
    lua_State *L = solver->L;
    int top = lua_gettop(L);
    struct flow_value value = list_value(solver, call->arguments, 0);
    luaL_Buffer name;
    luaL_buffinit(L, &name);
    for (uint32_t unit = call->unit; unit_at(solver, unit)->code && !value.constant.bytes;) {
        take_prefix(unit_at(solver, unit), &value, &name);
        unit = take_argument(solver, unit_at(solver, unit), &value);
    }
    if (value.constant.bytes) luaL_addlstring(&name, value.constant.bytes, value.constant.length);
    luaL_pushresult(&name);
    object_push(solver, callee);
    if (value.constant.length)
        require_named(solver, call, lua_tostring(L, -2));
    else if (value.point)
        give_up(solver, call->unit);
    lua_settop(L, top);
}
