#include "host/job/job_placement.h"

#include <stdio.h>

/* Every job at home takes turns with every other, but a pinned one only with its group. */
static uint32_t turns_of(const struct job *job, const struct candidate *verdict) {
    enum { TURNS_AT_HOME = 1 };
    if (!verdict->cause || job->asked_home || job->extra->group) return 0;
    if (verdict->placement == PLACE_PINNED)
        return verdict->alone ? 0 : TURNS_AT_HOME + 1 + verdict->group;
    return verdict->reason && verdict->reason != REASON_ASKED ? TURNS_AT_HOME : 0;
}

static void replace_reason(struct job *job, const struct candidate *verdict, struct text *reason) {
    struct job_extra *extra = job->extra;
    struct text *old = extra->reason;
    spinlock_acquire(&extra->reason_lock);
    extra->reason = reason;
    spinlock_release(&extra->reason_lock);
    text_release(old);
    extra->turns = turns_of(job, verdict);
    extra->holds_immovable = verdict->reason == REASON_IMMOVABLE;
}

void job_record_verdict(struct job *job, const struct candidate *verdict, struct text *reason) {
    if (reason || job->extra->reason) replace_reason(job, verdict, reason);
    /* Last, so that whoever sees the placement finds its reason. */
    atomic_store_explicit(&job->placement, (uint8_t)verdict->placement, memory_order_release);
}

uint8_t job_placement(const struct job *job) {
    uint8_t placement = job->placement;
    return placement == PLACE_UNDECIDED && job->stage == STAGE_HOME ? PLACE_HOME : placement;
}

static bool copy_recorded_reason(const struct job *job, char reason[REASON_SIZE]) {
    if (!job_has_extra(job)) return false;
    struct job_extra *extra = job->extra;
    spinlock_acquire(&extra->reason_lock);
    bool recorded = extra->reason;
    if (recorded) snprintf(reason, REASON_SIZE, "%s", extra->reason->bytes);
    spinlock_release(&extra->reason_lock);
    return recorded;
}

void job_copy_reason(const struct job *job, uint8_t placement, char reason[REASON_SIZE]) {
    static const char *const ASKED[] = {
        [ASKED_BY_OPTION] = "on = \"home\"",
        [ASKED_BY_CLOCK] = "the clock is virtual",
        [ASKED_BY_REJECTION] = "the scheduler was full, so its caller ran it",
    };
    if (placement == PLACE_ANY || placement == PLACE_UNDECIDED)
        reason[0] = '\0';
    else if (job->asked_home)
        snprintf(reason, REASON_SIZE, "%s", ASKED[job->asked_home]);
    else if (!copy_recorded_reason(job, reason))
        snprintf(reason, REASON_SIZE, "%s",
                 placement == PLACE_HOME ? "moving it would cost more than it saves"
                                         : "it changes what it captures");
}
