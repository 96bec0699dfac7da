#include "host/job/stuck_waits.h"

#include "core/base/nanos.h"
#include "core/pool/task_scan.h"
#include "host/job/activation.h"
#include "host/job/wait.h"
#include "host/vm/interrupt.h"
#include "host/vm/log.h"

#include <sys/socket.h>

/* The least time between two searches for a deadlock. */
#define SEARCH_INTERVAL (50 * LSCHED_MILLISECOND)

/* ---- Stopping ---- */

static bool is_stopping(const struct scheduler *scheduler) {
    return lsched_state(scheduler->pool) != LSCHED_RUNNING || scheduler->host->is_stopping;
}

static void cut_short(struct job *job) {
    if (job_try_extra(job)) job->extra->cut_short = true;
    job_interrupt_run(job);
}

void stuck_waits_stop(struct scheduler *scheduler) {
    struct job_list jobs = {0};
    if (scheduler->host->deadlock.is_possible) lsched_each(scheduler->pool, job_list_add, &jobs);
    for (size_t i = 0; i < jobs.count; i++) {
        struct job *job = jobs.entries[i].job;
        struct state *state = job->running_in;
        if (!state || job->ended) continue;
        lsched_wake(scheduler->pool, job->id);
        vm_wake(&state->vm);
    }
    job_list_free(&jobs);
    stuck_waits_note_activity(scheduler->host);
}

static void stop_scheduler(struct scheduler *scheduler, void *unused) {
    (void)unused;
    stuck_waits_stop(scheduler);
}

void stuck_waits_stop_host(struct host *host) {
    host->is_stopping = true;
    host_each_scheduler(host, stop_scheduler, NULL);
}

static bool is_listening(int fd) {
    int listening = 0;
    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof listening});
    return listening;
}

void stuck_waits_check(struct wait *wait) {
    struct state *state = wait->state;
    struct deadlock_search *search = &state->host->deadlock;
    if (!search->is_possible && !atomic_exchange(&search->is_possible, true))
        vm_wake(&state->host->root->vm);
    if (!state_current(state) || !is_stopping(wait->clock)) return;
    lsched_nanos now = lsched_now(wait->clock->pool);
    if (wait->awaits == AWAITS_DESCRIPTOR && is_listening(wait->fd))
        wait->awaits = AWAITS_CONNECTION;
    lsched_nanos patience = wait->clock->grace;
    if (wait->awaits == AWAITS_CONNECTION && state->host->is_stopping) patience = 0;
    if (wait->awaits == AWAITS_CHANNEL && !state->host->is_stopping) patience = LSCHED_NEVER;
    wait->give_up_at = nanos_min(wait->give_up_at, nanos_after(now, patience));
    if (now < wait->give_up_at) return;
    wait->give_up_at = LSCHED_NEVER;
    if (!interrupt_pending(&state->vm)) cut_short(state_current(state)->job);
}

/* ---- Deadlocks ---- */

static bool depends_on_tasks_alone(const struct wait *wait) {
    return !wait->async_op && wait->awaits != AWAITS_DESCRIPTOR && wait->is_over;
}

enum finding {
    ALL_ASLEEP,
    WILL_WAKE, /* some task will, by itself, and that ends the quiet */
    UNSETTLED, /* some task is awake, and may have ended the quiet for the last time already */
};

struct scan {
    enum finding finding;
    struct job_list asleep;
    const struct job *example; /* of those that wait for a channel or a connection */
};

static enum finding examine(const struct task_view *task) {
    const struct job *job = task->data;
    const struct activation *run = task->state == TASK_SUSPENDED ? job->extra->activation : NULL;
    /* One that has been woken is due sooner than it asked. */
    if (!run || task->resume_at != run->resume_at) return UNSETTLED;
    bool has_limit = run->wait->deadline != LSCHED_NEVER ||
                     (job_has_timeout(job) && !is_stopping(job->scheduler));
    return has_limit || !depends_on_tasks_alone(run->wait) ? WILL_WAKE : ALL_ASLEEP;
}

static void visit(void *context, const struct task_view *seen, unsigned count) {
    struct scan *scan = context;
    for (unsigned i = 0; i < count && scan->finding == ALL_ASLEEP; i++) {
        if ((scan->finding = examine(&seen[i])) != ALL_ASLEEP) return;
        struct job *job = seen[i].data;
        job_list_add(&scan->asleep, job, true);
        if (job->extra->activation->wait->awaits && !scan->example) scan->example = job;
    }
}

static enum finding scan_tasks(struct host *host, struct scan *scan) {
    uint64_t live = 0;
    if (host->readiness) readiness_dispatch(host->readiness);
    for (struct scheduler *each = host->schedulers; each; each = each->next) {
        if (lsched_stats(each->pool).pending) return WILL_WAKE;
        live += task_scan_count(each->pool);
        for (uint32_t cursor = 0; scan->finding == ALL_ASLEEP;)
            if (!task_scan_step(each->pool, &cursor, visit, scan)) break;
    }
    if (scan->finding != ALL_ASLEEP) return scan->finding;
    /* A task that ran meanwhile may have woken one that was seen asleep. */
    return scan->asleep.count == live && host->deadlock.is_quiet ? ALL_ASLEEP : UNSETTLED;
}

/* False if no run belongs to a scheduler that is stopping. */
static bool end_stopping_runs(const struct job_list *jobs) {
    bool any = false;
    for (size_t i = 0; i < jobs->count; i++) {
        if (!is_stopping(jobs->entries[i].job->scheduler)) continue;
        cut_short(jobs->entries[i].job);
        any = true;
    }
    return any;
}

/* On a real clock it goes on waiting, as a signal or the application may yet step in. */
static void report(struct wait *wait, const struct job *example) {
    struct host *host = wait->state->host;
    wait->is_deadlocked = wait->clock->virtual_clock || is_stopping(wait->clock);
    if (wait->is_deadlocked || host->deadlock.was_reported || host->setup.embedded) return;
    host->deadlock.was_reported = true;
    log_printf(&host->setup, LSCHED_LOG_WARNING, example ? example->name : NULL, "%s%s",
               example ? "" : "the script ", DEADLOCK_MESSAGE);
}

lsched_nanos stuck_waits_find_deadlock(struct wait *wait) {
    struct host *host = wait->state->host;
    struct deadlock_search *search = &host->deadlock;
    bool has_timeout = wait->deadline != LSCHED_NEVER, on_channel = wait->awaits == AWAITS_CHANNEL;
    if (search->is_quiet || !depends_on_tasks_alone(wait) || (has_timeout && on_channel))
        return LSCHED_NEVER;
    lsched_nanos now = nanos_now();
    if (now < search->next && !wait->clock->virtual_clock) return search->next;
    search->next = now + SEARCH_INTERVAL;
    search->is_quiet = true;
    struct scan scan = {0};
    enum finding finding = scan_tasks(host, &scan);
    if (finding == ALL_ASLEEP && !wait->is_over(wait) && (scan.example || on_channel) &&
        !end_stopping_runs(&scan.asleep) && !has_timeout)
        report(wait, on_channel ? NULL : scan.example);
    job_list_free(&scan.asleep);
    if (finding != UNSETTLED) return LSCHED_NEVER;
    search->is_quiet = false;
    return search->next;
}
