#include "command/legacy.h"

#include "runtime/feed.h"
#include "runtime/host.h"
#include "runtime/observer.h"
#include "runtime/scheduler.h"

enum lsched_status heir_schedule(struct job *job, struct lsched_task task) {
    lsched *pool = job->scheduler->pool;
    lsched_place place = task.place;
    task.place = LSCHED_HELD;
    enum lsched_status status = lsched_schedule(pool, &task, &job->id);
    if (status != LSCHED_OK) return status;
    struct turn unused;
    bool held = task_freeze(pool, job->id, &unused) != FREEZE_RUNNING;
    status = held ? lsched_move(pool, job->id, place) : LSCHED_NO_MEMORY;
    if (status != LSCHED_OK && status != LSCHED_ENDED) job_abort(job, lsched_strerror(status));
    return LSCHED_OK;
}

void heir_release(struct job *job) {
    task_thaw(job->scheduler->pool, job->id, NULL);
}

bool legacy_is_owed(const struct legacy *legacy) {
    bool lingers = legacy->state == LEGACY_LINGERING;
    return legacy->owed && (!lingers || legacy->old->outcome == OUTCOME_CANCELLED);
}

void legacy_hold(struct legacy *legacy) {
    if (legacy->state != LEGACY_RUNNING) return;
    struct job *old = legacy->old;
    struct progress *progress = &legacy->progress;
    enum freeze found = task_freeze(old->scheduler->pool, old->id, &progress->turn);
    if (hold == FREEZE_RUNNING) return;
    legacy->state = hold == FREEZE_ENDED || old->outcome ? LEGACY_ENDED : LEGACY_STOPPED;
    if (legacy->state == LEGACY_ENDED) return;
    legacy->paused |= old->pauses > 0;
    progress->runs = old->runs;
    progress->failures = old->annex->failures;
    progress->times = old->annex->times;
    progress->attempt = old->policy ? old->policy->attempt : 1;
    if (appointment_of(old)) progress->bookmark = appointment_bookmark(old);
}

static void take_up(struct job *heir, const struct progress *progress) {
    heir->runs = progress->runs;
    struct annex *annex = progress->failures || progress->times ? job_try_annex(heir) : NULL;
    if (annex) {
        annex->failures = progress->failures;
        annex->times = progress->times;
    }
    struct policy *policy = heir->policy;
    if (policy)
        policy->attempt =
            progress->attempt < policy->attempts ? progress->attempt : policy->attempts;
    if (appointment_of(heir)) appointment_take_up(heir, &progress->bookmark);
    task_thaw(heir->scheduler->pool, heir->id, &progress->turn);
    if (appointment_of(heir)) appointment_notice_clock(heir);
}

/* The old task's last run may have been for a time that has come since the heir was declared. */
static void start_afresh(struct job *heir, bool old_has_ended) {
    if (old_has_ended && appointment_of(heir)) appointment_resume(heir);
    heir_release(heir);
}

/* It has, if the new script waited for it as it loaded. */
static bool has_started(struct job *heir) {
    struct turn unused;
    return task_freeze(heir->scheduler->pool, heir->id, &unused) != FREEZE_WAITING || heir->runs;
}

static void bequeath(const struct legacy *legacy, struct job *heir) {
    if (has_started(heir)) {
        heir_release(heir);
        return;
    }
    struct observer *observer = heir->scheduler->host->setup.observer;
    if (observer && legacy->old && legacy->state == LEGACY_STOPPED)
        observer->inherit(heir, legacy->old);
    if (legacy->paused) job_set_paused(heir, true);
    /* A feed sets its job's deadlines itself. */
    if (legacy->state == LEGACY_STOPPED && !legacy->new_timing && !feed_of(heir))
        take_up(heir, &legacy->progress);
    else if (legacy->state == LEGACY_ENDED && legacy->final && job_decide(heir, OUTCOME_DONE))
        lsched_cancel(heir->scheduler->pool, heir->id);
    else
        start_afresh(heir, legacy->state == LEGACY_ENDED);
}

static void let_go(struct job **job) {
    if (*job) shareable_release(&(*job)->base);
    *job = NULL;
}

void legacy_settle(struct legacy *legacy) {
    if (legacy->state != LEGACY_STOPPED && legacy->state != LEGACY_ENDED) return;
    if (legacy->old) job_cancel(legacy->old, false);
    if (legacy->heir) bequeath(legacy, legacy->heir);
    let_go(&legacy->old);
    let_go(&legacy->heir);
    if (legacy->matched) legacy->state = LEGACY_SPENT;
}

void legacy_forget(struct legacy *legacy, const struct host *host) {
    if (legacy->heir && (!host || legacy->heir->scheduler->host == host)) let_go(&legacy->heir);
    if (!legacy->old || (host && legacy->old->scheduler->host != host)) return;
    legacy->owed = legacy_is_owed(legacy);
    let_go(&legacy->old);
    legacy->state = LEGACY_ENDED;
}
