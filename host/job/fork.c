#include "host/job/fork.h"

#include "core/base/waiter.h"
#include "core/process/process.h"
#include "host/job/scheduler.h"

static bool has_lost_threads(const struct host *host) {
    bool lost = host->readiness || lsched_lost_to_fork(host->timers) ||
                process_table_lost_to_fork(host->processes);
    for (const struct scheduler *each = host->schedulers; each; each = each->next)
        lost |= lsched_lost_to_fork(each->pool);
    return lost;
}

void fork_notice(lua_State *L, struct host *host) {
    if (!waiter_is_inherited(host->root->vm.waiter)) return;
    if (host->root->vm.owned)
        luaL_error(L, "this script cannot go on after a fork; run it with lua5.4");
    if (has_lost_threads(host))
        luaL_error(L, "sched's threads did not survive a fork; fork before scheduling anything");
    if (!waiter_renew(host->root->vm.waiter)) luaL_error(L, "sched cannot open a file descriptor");
}
