#include "host/job/job_control.h"

#include "host/job/hooks.h"
#include "host/job/job_table.h"
#include "host/job/stuck_waits.h"
#include "host/vm/interrupt.h"
#include "host/vm/log.h"

#include <string.h>

/* ---- Watchers ---- */

static void note_success(const struct watcher *watcher) {
    if (watcher->job->ended && watcher->job->outcome == OUTCOME_DONE)
        watcher->waker->has_success = true;
}

void job_watch(struct watcher *watcher) {
    struct job *job = watcher->job;
    pthread_mutex_lock(&job->scheduler->host->lock);
    watcher->previous = NULL;
    if ((watcher->next = job->watchers)) watcher->next->previous = watcher;
    job->watchers = watcher;
    pthread_mutex_unlock(&job->scheduler->host->lock);
    note_success(watcher);
}

void job_unwatch(struct watcher *watcher) {
    struct job *job = watcher->job;
    pthread_mutex_lock(&job->scheduler->host->lock);
    if (watcher->next) watcher->next->previous = watcher->previous;
    if (watcher->previous)
        watcher->previous->next = watcher->next;
    else
        job->watchers = watcher->next;
    pthread_mutex_unlock(&job->scheduler->host->lock);
}

static void wake_watchers(struct job *job) {
    if (!job->watchers) return;
    pthread_mutex_lock(&job->scheduler->host->lock);
    for (const struct watcher *each = job->watchers; each; each = each->next) {
        note_success(each);
        waker_wake(each->waker);
    }
    pthread_mutex_unlock(&job->scheduler->host->lock);
}

/* ---- One job ---- */

void job_deliver_interrupt(struct job *job) {
    struct state *state = job->running_in;
    if (!state || job->ended) return;
    lsched_wake(job->scheduler->pool, job->id);
    interrupt_signal(&state->vm);
}

void job_interrupt_run(void *data) {
    struct job *job = data;
    uint8_t none = INTERRUPTION_NONE;
    if (atomic_compare_exchange_strong(&job->interruption, &none, INTERRUPTION_CANCEL))
        job_deliver_interrupt(job);
}

const char *job_explain_stuck(const struct job *job) {
    const struct state *state = job->running_in;
    if (!state || state->vm.interrupts.run_why != &job->interruption)
        return "it is waiting for its thread, which is busy with something else";
    if (!job_has_timeout(job) && !state->vm.setup->config.interrupt_signal)
        return "it stops only where it waits, unless it has a timeout or the application sets "
               "interrupt_signal";
    return "it is probably inside a C call or a finaliser";
}

bool job_cancel(struct job *job, bool interrupt) {
    bool cancelled = job_decide(job, OUTCOME_CANCELLED);
    if (cancelled) {
        lsched_cancel(job->scheduler->pool, job->id);
        wake_watchers(job);
    }
    if (interrupt && job->outcome == OUTCOME_CANCELLED) {
        job->interruption = INTERRUPTION_CANCEL;
        job_deliver_interrupt(job);
    }
    return cancelled;
}

enum lsched_status job_set_paused(struct job *job, bool paused) {
    enum lsched_status status =
        (paused ? lsched_pause : lsched_resume)(job->scheduler->pool, job->id);
    if (status != LSCHED_OK) return status;
    job->pauses += paused ? 1 : -1;
    job_note_change(job);
    return status;
}

void job_abort(struct job *job, const char *why) {
    if (!job_decide(job, OUTCOME_FAILED)) return;
    struct run_event event = {job, .outcome = RUN_FAILED, .ends_task = true, .attempt = 1,
                              .error = text_copy(why, strlen(why))};
    run_event_ended(job->scheduler->listeners, &event);
    lsched_cancel(job->scheduler->pool, job->id);
}

void job_end(struct job *job) {
    job->ended = true;
    job_note_change(job);
    hook_event_post(job->extra->hook_event);
    if (job->extra->has_on_done) hooks_note_done(job);
    wake_watchers(job);
    stuck_waits_note_activity(job->scheduler->host);
    job_table_report_end(job);
}

/* ---- All of a scheduler's ---- */

static void list_jobs(struct scheduler *scheduler, void *jobs) {
    if (!scheduler->virtual_clock) lsched_each(scheduler->pool, job_list_add, jobs);
}

void host_list_jobs(struct host *host, struct job_list *jobs) {
    host_each_scheduler(host, list_jobs, jobs);
}

bool scheduler_report_stuck(struct scheduler *scheduler) {
    struct job_list jobs = {0};
    bool any = false;
    lsched_each(scheduler->pool, job_list_add, &jobs);
    for (size_t i = 0; i < jobs.count; i++) {
        if (jobs.entries[i].job->interruption == INTERRUPTION_NONE) continue;
        log_printf(&scheduler->host->setup, LSCHED_LOG_ERROR, jobs.entries[i].job->name,
                   "did not stop when interrupted; %s", job_explain_stuck(jobs.entries[i].job));
        any = true;
    }
    job_list_free(&jobs);
    return any;
}

struct straggler {
    const struct job *spared;
    struct job *found;
};

static void find_straggler(void *context, void *data, bool running) {
    struct straggler *straggler = context;
    struct job *job = data;
    if (!running || straggler->found || job == straggler->spared) return;
    if (job->interruption == INTERRUPTION_CANCEL || job->outcome == OUTCOME_DONE ||
        job->outcome == OUTCOME_FAILED)
        return;
    shareable_retain(&job->base);
    straggler->found = job;
}

/* Slow, but needs no memory. */
static void interrupt_one_by_one(struct scheduler *scheduler, const struct job *spared) {
    for (;;) {
        struct straggler straggler = {spared, NULL};
        lsched_each(scheduler->pool, find_straggler, &straggler);
        if (!straggler.found) return;
        job_cancel(straggler.found, true);
        shareable_release(&straggler.found->base);
    }
}

void scheduler_stop(struct scheduler *scheduler, struct job_list *jobs, bool interrupt_runs,
                    const struct job *spared) {
    lsched_shutdown_now(scheduler->pool, job_list_add, jobs);
    for (size_t i = 0; interrupt_runs && i < jobs->count; i++)
        if (jobs->entries[i].running && jobs->entries[i].job != spared)
            job_cancel(jobs->entries[i].job, true);
    if (interrupt_runs && jobs->incomplete) interrupt_one_by_one(scheduler, spared);
}
