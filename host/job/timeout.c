#include "host/job/timeout.h"

#include "host/job/host.h"
#include "host/job/job_control.h"
#include "host/job/scheduler.h"
#include "host/vm/interrupt.h"
#include "host/vm/log.h"

/* Longer than <close> handlers may take. */
#define STUCK_AFTER (3 * LSCHED_SECOND)

/* ---- One run ---- */

static lsched *timers_of(const struct job *job) {
    return job->scheduler->virtual_clock ? job->scheduler->pool : job->scheduler->host->timers;
}

static void expire(void *data, struct lsched_run *run) {
    struct job *job = data;
    uint8_t none = INTERRUPTION_NONE;
    pthread_mutex_lock(&job->scheduler->host->lock);
    bool current = job->options->timeout.timer == run->id;
    if (run->pool != timers_of(job)) current = job->options->timeout.real_timer == run->id;
    if (current) atomic_compare_exchange_strong(&job->interruption, &none, INTERRUPTION_TIMEOUT);
    bool first = current && !job->options->timeout.fired;
    job->options->timeout.fired |= current;
    pthread_mutex_unlock(&job->scheduler->host->lock);
    if (!current) return;
    if (first) {
        job_deliver_interrupt(job);
        return;
    }
    if (job->options->timeout.stopping_async_op) return;
    job_deliver_interrupt(job); /* Lua can lose a hook that a signal handler sets */
    log_printf(&job->scheduler->host->setup, LSCHED_LOG_WARNING, job->name,
               "has not stopped since its timeout; %s", job_explain_stuck(job));
    run->last = true;
}

static enum lsched_status start_timer(struct job *job, lsched *timers, lsched_nanos delay,
                                      lsched_id *id) {
    struct lsched_task timer = {.fn = expire,
                                .data = job,
                                .release = shareable_release_data,
                                .kind = LSCHED_FIXED_RATE,
                                .delay = delay,
                                .period = STUCK_AFTER,
                                .chore = true};
    shareable_retain(&job->base);
    pthread_mutex_lock(&job->scheduler->host->lock);
    job->options->timeout.fired = false;
    enum lsched_status status = lsched_schedule(timers, &timer, id);
    pthread_mutex_unlock(&job->scheduler->host->lock);
    if (status != LSCHED_OK) shareable_release(&job->base);
    return status;
}

/* No virtual time passes in a loop, and choosing that clock must not lift the application's limit.
 */
enum lsched_status timeout_start(struct job *job) {
    struct timeout *timeout = &job->options->timeout;
    const struct host *host = job->scheduler->host;
    lsched_nanos longest = job->scheduler->virtual_clock ? host->setup.config.max_timeout : 0;
    enum lsched_status status = start_timer(job, timers_of(job), timeout->limit, &timeout->timer);
    if (status != LSCHED_OK || !longest) return status;
    status = start_timer(job, host->timers, longest, &timeout->real_timer);
    if (status != LSCHED_OK) timeout_stop(job);
    return status;
}

bool timeout_stop(struct job *job) {
    uint8_t timed_out = INTERRUPTION_TIMEOUT;
    pthread_mutex_lock(&job->scheduler->host->lock);
    lsched_id timer = job->options->timeout.timer, real_timer = job->options->timeout.real_timer;
    job->options->timeout.timer = job->options->timeout.real_timer = 0;
    bool expired =
        atomic_compare_exchange_strong(&job->interruption, &timed_out, INTERRUPTION_NONE);
    pthread_mutex_unlock(&job->scheduler->host->lock);
    lsched_cancel(timers_of(job), timer);
    if (real_timer) lsched_cancel(job->scheduler->host->timers, real_timer);
    return expired;
}

/* ---- One call outside a run ---- */

struct timed_call {
    struct vm *vm;
    _Atomic uint8_t interruption;
};

static void expire_call(void *data, struct lsched_run *run) {
    (void)run;
    struct timed_call *call = data;
    call->interruption = INTERRUPTION_TIMEOUT;
    interrupt_signal(call->vm);
}

static int refuse_call(lua_State *L) {
    return luaL_error(L, "cannot start its timeout");
}

int timeout_pcall(lua_State *L, int arguments, int results, int handler) {
    struct state *state = state_find(L);
    lsched_nanos limit = state ? state->host->setup.config.max_timeout : 0;
    if (!limit) return lua_pcall(L, arguments, results, handler);
    struct timed_call call = {.vm = &state->vm};
    struct lsched_task task = {.fn = expire_call, .data = &call, .delay = limit, .chore = true};
    lsched_id timer;
    if (lsched_schedule(state->host->timers, &task, &timer) != LSCHED_OK) {
        lua_pushcfunction(L, refuse_call);
        lua_replace(L, -arguments - 2);
        return lua_pcall(L, arguments, 0, 0);
    }
    struct interruptible outer;
    interrupt_begin_call(call.vm, L, &call.interruption, &outer);
    int status = lua_pcall(L, arguments, results, handler);
    interrupt_end_call(call.vm, L, &outer);
    lsched_cancel(state->host->timers, timer);
    lsched_wait(state->host->timers, timer, LSCHED_NEVER);
    return status;
}

/* ---- The grace period ---- */

static void give_up(void *data, struct lsched_run *run) {
    (void)run;
    struct scheduler *scheduler = data;
    if (scheduler->host->closing || !scheduler_report_stuck(scheduler)) return;
    scheduler->abandoned = true;
    vm_wake(&scheduler->host->root->vm);
}

void timeout_start_grace(struct scheduler *scheduler) {
    struct lsched_task timer = {.fn = give_up,
                                .data = scheduler,
                                .release = shareable_release_data,
                                .delay = scheduler->grace};
    shareable_retain(&scheduler->base);
    lsched_id id = 0;
    if (lsched_schedule(scheduler->host->timers, &timer, &id) != LSCHED_OK)
        shareable_release(&scheduler->base);
    scheduler->grace_timer = id;
}
