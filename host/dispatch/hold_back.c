#include "host/dispatch/hold_back.h"

#include "core/base/nanos.h"
#include "host/dispatch/dispatch_state.h"
#include "host/job/host.h"
#include "host/job/job_table.h"

#define LONGEST_HOLD LSCHED_MILLISECOND

/* Any thread. The job stays held if home has just come to it. */
static void let_go(struct host *host, bool disarm) {
    struct hold_back *hold_back = &host->root->dispatch->hold_back;
    pthread_mutex_lock(&host->lock);
    if (hold_back->held &&
        (hold_back->job->outcome != OUTCOME_NONE ||
         lsched_move_waiting(hold_back->job->scheduler->pool, hold_back->held, LSCHED_ANY)))
        hold_back->held = 0;
    if (disarm) hold_back->is_armed = false;
    pthread_mutex_unlock(&host->lock);
}

static void time_out(void *host, struct lsched_run *run) {
    (void)run;
    let_go(host, true);
}

bool hold_back_wanted(struct job *job, const struct lsched_task *task) {
    struct state *home = job->home;
    if (home->scheduler || task->kind != LSCHED_ONCE || task->delay > 0 ||
        home->job_table->planning)
        return false;
    struct hold_back *hold_back = &home->dispatch->hold_back;
    if (hold_back->job) {
        if (hold_back->held) let_go(home->host, false); /* to keep their order */
        return false;
    }
    shareable_retain(&job->base);
    hold_back->job = job;
    return !budget_allows(job, nanos_coarse());
}

void hold_back_start(struct job *job) {
    struct host *host = job->home->host;
    struct hold_back *hold_back = &job->home->dispatch->hold_back;
    pthread_mutex_lock(&host->lock);
    hold_back->held = job->id;
    bool was_armed = hold_back->is_armed;
    hold_back->is_armed = true;
    pthread_mutex_unlock(&host->lock);
    struct lsched_task timer = {.fn = time_out, .data = host, .delay = LONGEST_HOLD};
    if (!was_armed && lsched_schedule(host->timers, &timer, NULL) != LSCHED_OK) let_go(host, true);
}

void hold_back_end(struct state *root) {
    struct hold_back *hold_back = &root->dispatch->hold_back;
    struct job *job = hold_back->job;
    if (!job) return;
    pthread_mutex_lock(&root->host->lock);
    bool is_held = hold_back->held;
    hold_back->held = 0;
    pthread_mutex_unlock(&root->host->lock);
    if (is_held) {
        job->stage = STAGE_UNPLACED;
        job->placement = PLACE_UNDECIDED;
        job->crossed = job->remembered;
        job_drop_captures(root->vm.L, job);
    } else {
        budget_charge_hand_over(job);
    }
    hold_back->job = NULL;
    shareable_release(&job->base);
}

void hold_back_settle(struct state *root) {
    if (!root->dispatch->hold_back.held) hold_back_end(root);
}
