#include "host/reload/task_transfer.h"

#include "host/job/job_control.h"
#include "host/reload/task_store.h"

static const struct task_store *store_of(const struct job *job) {
    return job->scheduler->host->setup.task_store;
}

static void release(struct job **job) {
    if (*job) shareable_release(&(*job)->base);
    *job = NULL;
}

struct transfer transfer_of(struct task_key key, struct job *job) {
    if (job) shareable_retain(&job->base);
    return (struct transfer){key, job, .state = job ? TRANSFER_RUNNING : TRANSFER_ENDED};
}

struct transfer transfer_to_nothing(struct job *job) {
    return transfer_of((struct task_key){0, SCHEDULE_AT_ONCE}, job);
}

void transfer_follow_chain(struct transfer *transfer, struct job *next) {
    release(&transfer->old);
    shareable_retain(&next->base);
    transfer->old = next;
    transfer->revived = true;
}

struct transfer transfer_from_nothing(struct task_key key, struct job *job) {
    shareable_retain(&job->base);
    return (struct transfer){key, .successor = job, .matched = true, .revived = true,
                             .new_code = true};
}

enum lsched_status transfer_schedule_frozen(struct job *job, struct lsched_task task) {
    lsched *pool = job->scheduler->pool;
    lsched_place place = task.place;
    task.place = LSCHED_HELD;
    enum lsched_status status = job_schedule(job, &task);
    if (status != LSCHED_OK) return status;
    struct turn unused;
    bool frozen = task_freeze(pool, job->id, &unused) != FREEZE_RUNNING;
    status = frozen ? lsched_move(pool, job->id, place) : LSCHED_NO_MEMORY;
    if (status != LSCHED_OK && status != LSCHED_ENDED) job_abort(job, lsched_strerror(status));
    return LSCHED_OK;
}

void transfer_thaw(struct job *job) {
    task_thaw(job->scheduler->pool, job->id, NULL);
}

void transfer_freeze(struct transfer *transfer) {
    if (transfer->state != TRANSFER_RUNNING) return;
    struct job *old = transfer->old;
    struct progress *progress = &transfer->progress;
    enum freeze found = task_freeze(old->scheduler->pool, old->id, &progress->turn);
    if (found == FREEZE_RUNNING) return;
    transfer->state = found == FREEZE_ENDED || old->outcome ? TRANSFER_ENDED : TRANSFER_STOPPED;
    transfer->revived |= old->extra->cut_short;
    if (transfer->state == TRANSFER_ENDED) return;
    progress->paused = old->pauses > 0;
    progress->runs = old->runs;
    progress->failures = old->extra->failures;
    progress->missed = old->extra->missed;
    progress->times = old->extra->times;
    progress->attempt = job_attempt(old);
}

static void take_counts(struct job *job, const struct progress *progress) {
    job->runs = progress->runs;
    struct job_extra *extra = progress->failures || job_has_extra(job) ? job_try_extra(job) : NULL;
    if (extra) {
        extra->failures = progress->failures;
        extra->missed = progress->missed;
        extra->times = progress->times;
    }
    if (job->options && progress->attempt <= job->options->retry.attempts)
        job->options->retry.attempt = progress->attempt;
    else if (job->options)
        job->options->retry.attempt = job->options->retry.attempts;
}

/* New code takes only a time on the calendar, and only a plain delay takes the time of a chain. */
static bool keeps_turn(const struct transfer *transfer) {
    const struct progress *progress = &transfer->progress;
    if (transfer->state != TRANSFER_STOPPED || transfer->retimed) return false;
    if (transfer->old && transfer->old->extra->chain &&
        (transfer->key.schedule & (TRAIT_DELAYED | TRAIT_AWAITED)) != TRAIT_DELAYED)
        return false;
    return !transfer->new_code || (!progress->paused && progress->attempt == 1);
}

static void start_successor(const struct transfer *transfer) {
    struct job *job = transfer->successor;
    struct observer *observer = job->scheduler->host->setup.observer;
    bool ended = transfer->state == TRANSFER_ENDED, same = !transfer->new_code;
    if (observer && transfer->old && !ended && same) observer->inherit(job, transfer->old);
    if (transfer->paused || (transfer->progress.paused && same)) job_set_paused(job, true);
    if (keeps_turn(transfer) && same) take_counts(job, &transfer->progress);
    if (job->recorded) store_of(job)->attach(job, transfer->key);
    if (keeps_turn(transfer)) {
        task_thaw(job->scheduler->pool, job->id, &transfer->progress.turn);
    } else if (ended && !transfer->revived && job_decide(job, OUTCOME_DONE)) {
        lsched_cancel(job->scheduler->pool, job->id);
    } else {
        /* The old task's last run may have been for a time that has come since the declaration. */
        if (ended && same) trigger_notify(job->extra->trigger, TRIGGER_RESUMED, 0);
        transfer_thaw(job);
    }
    if (job->recorded) store_of(job)->save(job);
}

void transfer_complete(struct transfer *transfer, bool may_start) {
    if (transfer->state == TRANSFER_RUNNING || transfer->state == TRANSFER_DEFERRED) return;
    if (transfer->old) {
        if (transfer->old->recorded)
            store_of(transfer->old)->detach(transfer->old, transfer->matched);
        job_cancel(transfer->old, false);
    }
    if (transfer->successor && may_start) {
        if (transfer->successor->outcome == OUTCOME_NONE) start_successor(transfer);
        release(&transfer->successor);
    }
    release(&transfer->old);
}

void transfer_start(struct job *job, struct task_key key) {
    struct transfer transfer = {0};
    if (job->recorded) transfer = store_of(job)->inherit(job, key);
    if (!transfer.successor) transfer = transfer_from_nothing(key, job);
    transfer_complete(&transfer, true);
}

void transfer_forget(struct transfer *transfer, const struct host *host) {
    if (transfer->successor && transfer->successor->scheduler->host == host)
        release(&transfer->successor);
    if (!transfer->old || transfer->old->scheduler->host != host) return;
    transfer->revived |= transfer->state == TRANSFER_DEFERRED || transfer->old->extra->cut_short;
    release(&transfer->old);
    transfer->state = TRANSFER_ENDED;
}
