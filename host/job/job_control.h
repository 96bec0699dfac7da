/* Stopping jobs, ending them, and waking whoever waits for that. Any thread. */
#ifndef HOST_JOB_JOB_CONTROL_H
#define HOST_JOB_JOB_CONTROL_H

#include "host/job/job.h"

/* What to wake when a wait may be over: its suspended job if it has one, or else its thread. */
struct waker {
    struct vm *vm;
    lsched *pool;
    lsched_id task;
    _Atomic bool has_success; /* a job that it watches has ended with a result */
};

static inline void waker_wake(const struct waker *waker) {
    if (waker->task)
        lsched_wake(waker->pool, waker->task);
    else
        vm_wake(waker->vm);
}

/* A wait's interest in a job. It is woken when the job is cancelled and when it ends. */
struct watcher {
    struct watcher *next, *previous;
    struct job *job;
    struct waker *waker;
};

void job_watch(struct watcher *watcher);
void job_unwatch(struct watcher *watcher);

/* True if this call cancelled it. */
bool job_cancel(struct job *job, bool interrupt);

/* As lsched_pause or lsched_resume. */
enum lsched_status job_set_paused(struct job *job, bool paused);

/* Tells any history that the job has been steered, or has ended. */
static inline void job_note_change(struct job *job) {
    if (job->extra->saved) job->scheduler->host->setup.note_change(job);
}

/* Fails a job that cannot go on for want of memory or a thread. */
void job_abort(struct job *job, const char *why);

/* After setting `job->interruption`. Breaks off the job's run, if it has one. */
void job_deliver_interrupt(struct job *job);

/* Interrupts the run in progress, and leaves the job to go on. */
void job_interrupt_run(void *job);

/* Why a run that was interrupted some time ago may still go on. */
const char *job_explain_stuck(const struct job *job);

/* Once the core has released the job, and its changes are home. */
void job_end(struct job *job);

/* Whether it is one of the tasks of a queue's handler. */
static inline bool job_is_handler(const struct job *job) {
    return job->kind == LSCHED_RECURRING && !trigger_describe(job->extra->trigger).calendar;
}

/* Adds the jobs of every scheduler that is on the real clock. */
void host_list_jobs(struct host *host, struct job_list *jobs);

/* Logs each run in progress, as one that would not stop. False if there is none. */
bool scheduler_report_stuck(struct scheduler *scheduler);

/* Refuses new tasks, cancels those that wait, and lists all that had not ended. `spared` is a job
 * not to interrupt, or NULL. */
void scheduler_stop(struct scheduler *scheduler, struct job_list *jobs, bool interrupt_runs,
                    const struct job *spared);

#endif
