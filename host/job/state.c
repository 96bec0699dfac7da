#include "host/job/state.h"

#include "host/vm/interrupt.h"
#include "host/vm/log.h"

struct state *state_of(lua_State *L) {
    struct state *state = state_find(L);
    if (!state) luaL_error(L, "sched cannot be used while its Lua state is closing");
    return state;
}

bool state_protect(struct state *state, lua_CFunction function, void *argument, int values) {
    lua_State *L = state->vm.L;
    lua_pushcfunction(L, function);
    lua_pushlightuserdata(L, argument);
    if (values) lua_rotate(L, -values - 2, 2);
    return lua_pcall(L, values + 1, 0, 0) == LUA_OK;
}

bool state_inspect(struct state *state, lua_CFunction function, void *argument, const char *doing) {
    interrupt_postpone(&state->vm);
    bool succeeded = state_protect(state, function, argument, 0);
    interrupt_allow(&state->vm);
    if (succeeded) return true;
    bool is_text = lua_type(state->vm.L, -1) == LUA_TSTRING;
    log_printf(state->vm.setup, LSCHED_LOG_ERROR, NULL, "cannot %s: %s", doing,
               is_text ? lua_tostring(state->vm.L, -1) : luaL_typename(state->vm.L, -1));
    lua_pop(state->vm.L, 1);
    return false;
}

bool state_attempt(struct state *state, lua_CFunction function, void *argument, const char *doing) {
    state->epoch++;
    return state_inspect(state, function, argument, doing);
}
