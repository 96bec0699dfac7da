#include "host/job/host_lifecycle.h"

#include "core/base/nanos.h"
#include "core/base/waiter.h"
#include "core/io/io.h"
#include "core/process/process.h"
#include "host/bytecode/lua_internals.h"
#include "host/job/hooks.h"
#include "host/job/job_control.h"
#include "host/job/job_table.h"
#include "host/job/poll_fd.h"
#include "host/job/scheduler_lifecycle.h"
#include "host/job/state_lifecycle.h"
#include "host/job/stuck_waits.h"
#include "host/vm/interrupt.h"
#include "host/vm/log.h"

#include <signal.h>
#include <stdlib.h>

/* Interrupted Lua code ends at once; this is for <close> handlers and calls into C. */
#define CLOSE_GRACE (3 * LSCHED_SECOND)

/* An interrupted run waits for its program, and must still end within the time that it is given. */
#define FINAL_KILL_AFTER LSCHED_SECOND

static const char HOST = 0;

static void stop(struct scheduler *scheduler, void *interrupt_runs) {
    struct job_list jobs = {0};
    scheduler_stop(scheduler, &jobs, *(bool *)interrupt_runs, NULL);
    job_list_free(&jobs);
}

void host_stop(struct host *host, bool interrupt_runs) {
    host->is_stopping = true; /* before any job can be rejected */
    if (interrupt_runs && host->processes)
        process_table_cap_grace(host->processes, FINAL_KILL_AFTER);
    host_each_scheduler(host, stop, &interrupt_runs);
    stuck_waits_stop_host(host);
}

void host_kill_programs(struct host *host) {
    process_table_cap_grace(host->processes, 0);
    process_table_stop(host->processes);
}

static void report_stuck(struct scheduler *scheduler, void *unused) {
    (void)unused;
    if (!scheduler->abandoned) scheduler_report_stuck(scheduler);
}

void host_report_stuck(struct host *host) {
    host_each_scheduler(host, report_stuck, NULL);
}

/* ---- Closing ---- */

static void warn_of_unrun_tasks(struct host *host) {
    unsigned long pending = 0;
    for (struct scheduler *each = host->schedulers; each; each = each->next)
        if (!each->virtual_clock) pending += lsched_stats(each->pool).pending;
    if (pending && host->root->waits.count == 0 && !host->root->vm.owned && !host->setup.embedded)
        log_printf(&host->setup, LSCHED_LOG_WARNING, NULL,
                   "the script ended before %lu of its tasks ran; call sched.run()", pending);
}

/* What is left at home ends without running, so that each pool can drain. */
static bool await_workers(struct host *host) {
    lsched_nanos deadline = nanos_after(nanos_now(), CLOSE_GRACE);
    for (;;) {
        bool terminated = true, hopeless = false;
        for (struct scheduler *each = host->schedulers; each; each = each->next) {
            while (lsched_serve(each->pool, LSCHED_HOME, lsched_now(each->pool))) continue;
            terminated &= lsched_state(each->pool) == LSCHED_TERMINATED;
            hopeless |= each->abandoned;
        }
        if (terminated || hopeless || nanos_now() >= deadline) return terminated;
        waiter_sleep(host->root->vm.waiter, deadline, false);
    }
}

static void free_host(struct host *host) {
    lsched_destroy(host->timers);
    for (struct scheduler *each = host->schedulers; each; each = each->next) {
        scheduler_close_states(each);
        hooks_clear(NULL, each);
    }
    process_table_free(host->processes);
    job_table_drain(NULL, host->root);
    for (struct extension *each = host->extensions; each; each = each->next)
        if (each->type->stop) each->type->stop(each);
    io_free(host->io);
    while (host->schedulers) scheduler_destroy(host->schedulers);
    for (struct extension *each; (each = host->extensions); free(each)) {
        host->extensions = each->next;
        if (each->type->close) each->type->close(each);
        pthread_mutex_destroy(&each->lock);
    }
    poll_fd_free(host);
    state_close(host->root);
    waiter_free(host->root->vm.waiter);
    free(host->root);
    pthread_mutex_destroy(&host->lock);
    free(host);
}

static int close_host(lua_State *L) {
    struct host **box = lua_touserdata(L, 1), *host = *box;
    if (!host) return 0;
    *box = NULL;
    if (state_find(L) == host->root) state_detach(L);
    interrupt_release_thread(&host->root->vm);
    /* In a forked child, its threads, locks and programs may be the parent's. */
    if (waiter_is_inherited(host->root->vm.waiter)) return 0;
    warn_of_unrun_tasks(host);
    host->closing = true;
    host_stop(host, true);
    /* os.exit in a job at home or a hook closes the state under it, and the process is about to
     * end. A stuck worker may yet return and use the host. Either way the host must stay. */
    bool terminated = !host->root->waits.nesting && await_workers(host);
    if (host->processes) process_table_stop(host->processes);
    if (host->root->waits.nesting) return 0;
    if (terminated) {
        free_host(host);
        return 0;
    }
    host_report_stuck(host);
    if (host->setup.stuck) *host->setup.stuck = true;
    return 0;
}

static const struct box_type HOST_BOX = {close_host, 0};

bool host_config_is_valid(const struct lsched_lua_config *config) {
    return config->workers >= 0 && config->workers <= LSCHED_MAX_WORKERS &&
           config->interrupt_signal >= 0 && config->interrupt_signal < NSIG &&
           config->default_timeout >= 0 && config->max_timeout >= 0;
}

struct host *host_open(lua_State *L, const struct host_setup *setup,
                       const struct dispatcher *dispatcher) {
    internals_check(L);

    struct host **box = box_new(L, sizeof(void *), &HOST_BOX);
    struct host *host = allocate(L, sizeof *host);
    *host = (struct host){*setup, dispatcher, .lock = PTHREAD_MUTEX_INITIALIZER,
                          .groups = &host->own_groups};
    group_lock_init(&host->own_groups);
    if (!(host->root = state_new(host, NULL, LSCHED_HOME))) {
        free(host);
        raise_no_memory(L);
    }
    *box = host;

    struct lsched_config timers = lsched_defaults();
    timers.workers = 1;
    timers.max_pending = LSCHED_MAX_TASKS;
    if (lsched_create(&timers, &host->timers) != LSCHED_OK) raise_no_memory(L);
    if (!(host->io = io_new()) || !(host->processes = process_table_new(host->io)))
        raise_no_memory(L);
    if (!(host->root->vm.waiter = waiter_new()))
        luaL_error(L, "sched cannot open a file descriptor");

    host->default_scheduler = scheduler_new(L, host);
    if (setup->config.workers) scheduler_resize(host->default_scheduler, setup->config.workers);
    lua_pop(L, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &HOST);
    state_attach(L, host->root);
    return host;
}
