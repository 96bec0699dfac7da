#include "host/dispatch/logged_stores.h"

#include "core/base/nanos.h"
#include "core/base/waiter.h"
#include "host/copy/pack.h"
#include "host/copy/store_log.h"
#include "host/copy/unpack.h"
#include "host/dispatch/dispatch_state.h"
#include "host/job/host.h"

#include <stdlib.h>

struct delivery {
    struct delivery *next;
    struct snapshot *log;
    struct snapshot *captures; /* keeps their originals */
    struct store_order order;
};

static void free_delivery(struct delivery *delivery) {
    snapshot_release(delivery->log);
    snapshot_release(delivery->captures);
    free(delivery);
}

void logged_stores_discard(struct dispatch_state *state) {
    for (struct delivery *each = atomic_exchange(&state->deliveries, NULL), *next; each;
         each = next) {
        next = each->next;
        free_delivery(each);
    }
    free(state->storing.items);
    state->storing.items = NULL;
    state->storing.capacity = 0;
}

/* ---- At home ---- */

static int replay(lua_State *L) {
    enum { ORIGINALS = 2, HISTORY, LOG };
    const struct delivery *delivery = lua_touserdata(L, 1);
    if (!copy_find(L, delivery->captures, true)) return 0;
    copy_push_table(L, ORIGINALS, COPY_STORES);
    unpack_changes(L, delivery->log);
    store_log_replay(L, LOG, HISTORY, delivery->order);
    return 0;
}

/* Oldest first, which is nearly due order, so that few appended items have to be moved. */
static struct delivery *take_deliveries(struct dispatch_state *state) {
    struct delivery *oldest = NULL;
    for (struct delivery *each = atomic_exchange(&state->deliveries, NULL), *next; each;
         each = next) {
        next = each->next;
        each->next = oldest;
        oldest = each;
    }
    return oldest;
}

static void apply(struct state *home) {
    struct delivery *each = take_deliveries(home->dispatch);
    for (struct delivery *next; each; each = next) {
        next = each->next;
        if (!state_attempt(home, replay, each, "write a task's changes back"))
            home->host->default_scheduler->uncollected++;
        free_delivery(each);
    }
}

static void arrive(void *data, struct lsched_run *run) {
    (void)run;
    struct state *home = data;
    if (!home->host->closing) apply(home);
}

void logged_stores_expect(lua_State *L, struct state *home, struct job *job) {
    vector_push(L, home->dispatch->storing, job);
    shareable_retain(&job->base);
    home->waits.dispatches = true;
}

static bool is_storing(const struct job *job) {
    return job->stage == STAGE_LENT && !job->ended && !job->extra->snapshot_run.has_stored &&
           (job->outcome == OUTCOME_NONE || job->running_in);
}

/* The workers may be busy with other jobs, for as long as they like. */
static void recall_if_none_runs(struct state *home) {
    struct job **jobs = home->dispatch->storing.items;
    for (uint32_t i = 0; i < home->dispatch->storing.count; i++)
        if (is_storing(jobs[i]) && jobs[i]->running_in) return;
    for (uint32_t i = 0; i < home->dispatch->storing.count; i++) {
        struct job *job = jobs[i];
        if (!is_storing(job) || !lsched_move_waiting(job->scheduler->pool, job->id, LSCHED_HOME))
            continue;
        job_drop_captures(home->vm.L, job);
        job->stage = STAGE_HOME;
        job->placement = PLACE_HOME;
    }
}

void logged_stores_await(struct state *home) {
    const lsched_nanos patience = 250 * LSCHED_MILLISECOND;
    struct dispatch_state *state = home->dispatch;
    if (state->storing.count == 0) return;
    for (uint32_t i = 0; i < state->storing.count; i++) {
        for (lsched_nanos limit = 0; is_storing(state->storing.items[i]);) {
            if (!limit) limit = nanos_now() + patience;
            waiter_sleep(home->vm.waiter, limit, false);
            if (nanos_now() < limit) continue;
            recall_if_none_runs(home);
            limit = 0;
        }
    }
    while (state->storing.count > 0)
        shareable_release(&state->storing.items[--state->storing.count]->base);
    apply(home);
}

/* ---- On the worker ---- */

static int post(lua_State *L) {
    const struct activation *activation = lua_touserdata(L, 1);
    const struct job *job = activation->job;
    if (!store_log_take(L)) return 0;
    struct packer *packer = pack_begin(L, PACK_CHANGES, job_push_copy(L, job));
    packer->snapshot->enclosure = pack_value(packer, 2);
    struct delivery *delivery = allocate(L, sizeof *delivery);
    *delivery = (struct delivery){.log = pack_take(packer),
                                  .captures = snapshot_retain(job->captures.snapshot),
                                  .order = {activation->event.run->due, job->id}};
    _Atomic(struct delivery *) *list = &job->home->dispatch->deliveries;
    struct delivery *first = *list;
    do delivery->next = first;
    while (!atomic_compare_exchange_weak(list, &first, delivery));

    struct lsched_task chore = {
        .fn = arrive, .data = job->home, .place = LSCHED_HOME, .chore = true};
    if (lsched_schedule(job->scheduler->pool, &chore, NULL) != LSCHED_OK) raise_no_memory(L);
    return 0;
}

bool logged_stores_send(struct activation *activation) {
    struct job *job = activation->job;
    bool sent = state_protect(activation->state, post, activation, 0);
    if (job->stage == STAGE_LENT) {
        job->extra->snapshot_run.has_stored = true;
        waiter_wake(job->home->vm.waiter);
    }
    return sent;
}
