/* sched.log. */
#include "host/api/api.h"

#include "host/job/activation.h"
#include "host/job/host.h"
#include "host/vm/log.h"

int api_log(lua_State *L) {
    static const char *const LEVELS[] = {"debug", "info", "warning", "error", "warn", NULL};
    struct call call = {L, "sched.log"};
    int level = check_choice(call, 1, "the level", LEVELS);
    if (lua_isnoneornil(L, 2)) call_error(call, "the message is missing");
    if (!lua_isnoneornil(L, 3) && !lua_istable(L, 3))
        call_error(call, "the fields must be a table");
    lua_settop(L, 3);
    struct log_record record = {
        level > LSCHED_LOG_ERROR ? LSCHED_LOG_WARNING : (enum lsched_log_level)level, .L = L};
    record.message = luaL_tolstring(L, 2, &record.length);
    lua_pushvalue(L, 3);
    const struct state *state = state_of(L);
    const struct activation *current = state_current(state);
    if (current) {
        record.task = current->job->name;
        record.attempt = job_attempt(current->job);
    }
    log_submit(&state->host->setup, &record);
    return 0;
}
