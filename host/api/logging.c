/* sched.log. */
#include "api/api.h"

#include "runtime/activation.h"
#include "runtime/host.h"
#include "runtime/log.h"

int api_log(lua_State *L) {
    static const char *const LEVELS[] = {"debug", "info", "warning", "error", "warn", NULL};
    struct call call = {L, "sched.log"};
    int level = check_choice(call, 1, "the level", LEVELS);
    if (lua_isnoneornil(L, 2)) call_error(call, "the message is missing");
    if (!lua_isnoneornil(L, 3) && !lua_istable(L, 3))
        call_error(call, "the fields must be a table");
    lua_settop(L, 3);
    const struct activation *current = state_of(L)->current;
    lua_pushstring(L, current ? "says: " : "");
    luaL_tolstring(L, 2, NULL);
    if (lua_istable(L, 3)) log_push_fields(L, 3);
    lua_concat(L, lua_gettop(L) - 3);
    log_write(&state_of(L)->host->setup,
              level > LSCHED_LOG_ERROR ? LSCHED_LOG_WARNING : (enum lsched_log_level)level,
              current ? current->job->name : NULL, lua_tostring(L, -1), lua_rawlen(L, -1));
    return 0;
}
