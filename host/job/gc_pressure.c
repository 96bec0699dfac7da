#include "host/job/gc_pressure.h"

#include "host/job/dispatcher.h"
#include "host/job/job_table.h"
#include "host/job/scheduler.h"

enum { STEP_BYTES = 2 * 1024 * 1024 };

/* An idle state drains nothing by itself, and a job that it has yet to drain holds its result. */
static int add_pressure(lua_State *L) {
    job_table_drain(L, state_of(L));
    gc_add_pressure(L, STEP_BYTES);
    return 0;
}

static void collect(void *data, struct lsched_run *run) {
    struct scheduler *scheduler = data;
    struct state *state =
        run->place == LSCHED_HOME ? scheduler->host->root : scheduler->states[run->place - 1];
    if (scheduler->host->closing || !state->vm.L) return;
    if (!scheduler->host->dispatcher->defer_chore(state, run))
        state_attempt(state, add_pressure, NULL, "collect garbage");
}

static void tell(struct scheduler *scheduler, lsched_place place) {
    struct lsched_task chore = {.fn = collect, .data = scheduler, .place = place, .chore = true};
    lsched_schedule(scheduler->pool, &chore, NULL);
}

static void tell_states(struct scheduler *scheduler, void *unused) {
    (void)unused;
    if (lsched_is_idle(scheduler->pool) && scheduler->virtual_clock) return;
    tell(scheduler, LSCHED_HOME);
    for (int worker = 1; worker <= LSCHED_MAX_WORKERS; worker++) {
        const struct state *state = scheduler->states[worker - 1];
        if (state && state->vm.interrupts.has_thread) tell(scheduler, worker);
    }
}

void gc_pressure_note_result(struct host *host, struct snapshot *result) {
    size_t bytes = snapshot_count(result), least = host->least_result_bytes;
    bool grown = bytes > least + STEP_BYTES;
    if (!grown && bytes >= least) return;
    if (!atomic_compare_exchange_strong(&host->least_result_bytes, &least, bytes)) return;
    if (grown) host_each_scheduler(host, tell_states, NULL);
}
