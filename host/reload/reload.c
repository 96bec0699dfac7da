#include "host/reload/reload.h"

#include "core/base/nanos.h"
#include "host/job/job_control.h"
#include "host/job/stuck_waits.h"
#include "host/reload/task_chain.h"
#include "host/reload/task_store.h"
#include "host/vm/interrupt.h"
#include "host/vm/log.h"

#include <stdlib.h>

/* A run is polled again after a twentieth of the time that it has been waited for. */
#define MIN_POLL LSCHED_MILLISECOND
#define MAX_POLL (250 * LSCHED_MILLISECOND)
enum { POLL_DIVISOR = 20 };

static struct task_key late_key(const struct job *job) {
    return (struct task_key){job->extra->identity, task_schedule_key(job, 0)};
}

/* Whether the job is in a chain that the next script will begin again, if it wants it. */
static bool is_replaced(const struct declared_tasks *declared, const struct job *job) {
    uint32_t number;
    return job->extra->chain &&
           (declared->has_parked || declared_tasks_find(declared, job, &number));
}

/* ---- Waiting for old runs ---- */

static bool *edited_run_like(struct reload *reload, struct task_key key) {
    return &reload->edited_run[(key.schedule & TRAIT_ONCE) != 0];
}

static bool must_wait(struct reload *reload, struct task_key key) {
    return !task_key_is_named(key) && *edited_run_like(reload, key);
}

static void complete(struct reload *reload, struct transfer *transfer) {
    transfer_complete(transfer, !transfer->new_code || !must_wait(reload, transfer->key));
    reload->waiting |= transfer->successor || transfer->state == TRANSFER_RUNNING;
}

static void freeze_all(struct reload *reload) {
    reload->edited_run[0] = reload->edited_run[1] = false;
    for (uint32_t i = 0; i < reload->count; i++) {
        struct transfer *each = &reload->transfers[i];
        transfer_freeze(each);
        if (each->state == TRANSFER_RUNNING && !task_key_is_named(each->key) &&
            (!each->matched || each->new_code))
            *edited_run_like(reload, each->key) = true;
    }
}

static void complete_all(struct reload *reload) {
    reload->waiting = false;
    for (uint32_t i = 0; i < reload->count; i++) complete(reload, &reload->transfers[i]);
}

/* ---- Switching ---- */

struct version {
    const struct declared_tasks *declared;
    struct job_list jobs;
    struct declared_task *tasks;
    uint32_t count;
};

struct summary {
    uint32_t kept, added, removed, finished, waiting, old_code;
    const struct job *example;
};

static bool version_open(struct version *version, struct host *host) {
    if (host) host_list_jobs(host, &version->jobs);
    version->tasks = declared_tasks_list(version->declared, &version->jobs);
    version->count = version->declared->schedules.count;
    return version->tasks && !version->jobs.incomplete;
}

static void version_close(struct version *version) {
    job_list_free(&version->jobs);
    free(version->tasks);
}

/* A transfer that the last reload left open takes the place of its successor, which never ran. */
static void carry_over(struct transfer open, struct transfer *transfers, uint32_t *count) {
    struct transfer *place = open.declared_as ? &transfers[open.declared_as - 1] : NULL;
    if (place && place->old) shareable_release(&place->old->base);
    if (open.successor) {
        open.paused |= open.successor->pauses > 0;
        if (!place) open.successor->extra->identity = 0;
    }
    open.successor = NULL;
    open.declared_as = 0;
    open.matched = false;
    *(place ? place : &transfers[(*count)++]) = open;
}

static void note_old_code(struct summary *summary, const struct job *job) {
    if (summary->old_code++ == 0) summary->example = job;
}

/* The new script will schedule again what the old script did. What a job scheduled is deferred,
 * since that job may never run again. */
static void list_transfers(struct reload *reload, const struct version *old,
                           struct transfer *transfers, struct summary *summary) {
    uint32_t count = 0, number;
    for (; count < old->count; count++)
        transfers[count] = transfer_of(old->tasks[count].key, old->tasks[count].job);
    for (uint32_t i = 0; i < reload->count; i++)
        if (reload->transfers[i].old || reload->transfers[i].successor)
            carry_over(reload->transfers[i], transfers, &count);
    for (size_t i = 0; i < old->jobs.count; i++) {
        struct job *job = old->jobs.entries[i].job;
        bool is_declared = declared_tasks_find(old->declared, job, &number);
        if (is_declared && old->tasks[number].job == job) continue;
        if (is_declared || is_replaced(old->declared, job)) {
            transfers[count++] = transfer_to_nothing(job);
        } else if (job->extra->identity) {
            transfers[count++] = transfer_of(late_key(job), job);
            if (job->born_in_job && !job_is_handler(job))
                transfers[count - 1].state = TRANSFER_DEFERRED;
        } else if (job->kind == LSCHED_ONCE ? !job->running_in : job->born_in_job) {
            note_old_code(summary, job);
        }
    }
    reload->transfers = transfers;
    reload->count = count;
}

/* Gives each task of the new script a transfer. One that has found its own loses its key. */
static void match_all(struct reload *reload, struct version *new) {
    task_index_fill(&reload->index, reload->transfers, reload->count);
    for (enum match_kind kind = 0; kind < MATCH_KINDS; kind++) {
        for (uint32_t i = 0; i < new->count; i++) {
            struct declared_task *task = &new->tasks[i];
            if (!task->key.identity) continue;
            if (kind == 0 && task->job && task_key_is_named(task->key))
                reload_hooks_observe(task->job);
            struct transfer *transfer =
                task_match(&reload->index, reload->transfers, kind, task->key, task->job);
            if (!transfer) continue;
            transfer->declared_as = i + 1;
            task->key.identity = 0;
        }
    }
    for (uint32_t i = 0; i < new->count; i++) {
        if (!new->tasks[i].key.identity || !new->tasks[i].job) continue;
        reload->transfers[reload->count] =
            transfer_from_nothing(new->tasks[i].key, new->tasks[i].job);
        reload->transfers[reload->count++].declared_as = i + 1;
    }
}

static void count_transfer(struct reload *reload, struct summary *summary,
                           const struct transfer *transfer) {
    bool ended = transfer->state == TRANSFER_ENDED;
    if (transfer->state == TRANSFER_DEFERRED && transfer->old->outcome == OUTCOME_NONE)
        note_old_code(summary, transfer->old);
    if (!transfer->matched || transfer->new_code)
        summary->removed += transfer->state == TRANSFER_STOPPED;
    if (!transfer->successor) return;
    summary->waiting += !transfer->old && transfer->new_code && must_wait(reload, transfer->key);
    if (ended && !transfer->revived)
        summary->finished++;
    else if (ended || transfer->retimed || transfer->new_code)
        summary->added++;
    else
        summary->kept++;
}

static void cancel_successors(struct transfer *transfers, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (!transfers[i].successor) continue;
        job_cancel(transfers[i].successor, false);
        shareable_release(&transfers[i].successor->base);
    }
}

/* Keeps the transfers that are open, and those that a task from after loading may yet take up. */
static void drop_completed(struct reload *reload) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < reload->count; i++) {
        const struct transfer *each = &reload->transfers[i];
        bool may_match =
            !each->matched && each->state == TRANSFER_STOPPED && !(each->key.schedule & TRAIT_ONCE);
        if (each->old || each->successor || may_match) reload->transfers[kept++] = *each;
    }
    struct transfer *fewer = realloc(reload->transfers, (kept + 1) * sizeof *fewer);
    if (fewer) reload->transfers = fewer;
    reload->count = kept;
    if (task_index_reserve(&reload->index, kept))
        task_index_fill(&reload->index, reload->transfers, kept);
}

static void log_summary(const struct host_setup *setup, const struct summary *summary) {
    log_printf(setup, LSCHED_LOG_INFO, NULL,
               "reloaded: %u kept, %u new, %u removed, %u already finished", summary->kept,
               summary->added, summary->removed, summary->finished);
    if (summary->waiting)
        log_printf(setup, LSCHED_LOG_INFO, NULL,
                   "%u new task%s with no name will start once the old code's runs have ended",
                   summary->waiting, summary->waiting == 1 ? "" : "s");
    if (summary->old_code)
        log_printf(
            setup, LSCHED_LOG_WARNING, NULL,
            "%u task%s scheduled after loading, such as \"%s\", will go on with the old code",
            summary->old_code, summary->old_code == 1 ? "" : "s", summary->example->name->bytes);
}

/* A script that is parked in sched.run is interrupted when that returns. */
static void retire(struct host *host) {
    host->reload_state = RELOAD_STATE_RETIRED;
    if (!host->root->waits.parked) interrupt_script(&host->root->vm);
    stuck_waits_stop_host(host);
}

/* The old tasks are frozen before their script is interrupted, since that may cancel some; and they
 * are cancelled after, since the script may be waiting for one. */
bool reload_switch(struct reload *reload, struct host *old_host,
                   const struct declared_tasks *old_tasks, struct host *new_host,
                   const struct declared_tasks *new_tasks) {
    struct version old = {.declared = old_tasks}, new = {.declared = new_tasks};
    struct summary summary = {0};
    pthread_mutex_lock(&reload->lock);
    bool listed = version_open(&old, old_host) && version_open(&new, new_host);
    uint32_t most = old.count + (uint32_t)old.jobs.count + reload->count + new.count;
    struct transfer *transfers = listed ? calloc(most + 1, sizeof *transfers) : NULL;
    bool ready = transfers && task_index_reserve(&reload->index, most);
    if (ready) {
        struct transfer *superseded = reload->transfers;
        uint32_t superseded_count = reload->count;
        list_transfers(reload, &old, transfers, &summary);
        match_all(reload, &new);
        freeze_all(reload);
        if (old_host) retire(old_host);
        new_host->reload_state = RELOAD_STATE_CURRENT;
        for (uint32_t i = 0; i < reload->count; i++)
            count_transfer(reload, &summary, &transfers[i]);
        cancel_successors(superseded, superseded_count);
        free(superseded);
        const struct task_store *store = new_host->setup.task_store;
        if (store) store->begin_generation();
        complete_all(reload);
        if (store) store->end_loading();
        drop_completed(reload);
        reload->switched = nanos_now();
        log_summary(&new_host->setup, &summary);
    } else {
        free(transfers);
    }
    pthread_mutex_unlock(&reload->lock);
    version_close(&old);
    version_close(&new);
    return ready;
}

/* ---- Afterwards ---- */

/* For the caller to fill in. Nothing can match it. NULL if out of memory. */
static struct transfer *add_transfer(struct reload *reload) {
    struct transfer *more = realloc(reload->transfers, (reload->count + 1) * sizeof *more);
    if (!more) return NULL;
    reload->transfers = more;
    reload->waiting = true;
    return &more[reload->count++];
}

static void start_late(struct reload *reload, struct job *job) {
    struct task_key key = late_key(job);
    struct transfer *transfer = task_match(&reload->index, reload->transfers, MATCH_KEY, key, job);
    if (!transfer) transfer = task_match(&reload->index, reload->transfers, MATCH_NAME, key, job);
    if (transfer) {
        transfer_freeze(transfer);
        complete(reload, transfer);
    } else if (!must_wait(reload, key)) {
        transfer_start(job, key);
    } else if ((transfer = add_transfer(reload))) {
        *transfer = transfer_from_nothing(key, job);
    } else {
        job_abort(job, lsched_strerror(LSCHED_NO_MEMORY));
    }
    if (reload->waiting) reload->wake(reload);
}

enum lsched_status reload_schedule_late(struct reload *reload, struct job *job,
                                        const struct lsched_task *task) {
    pthread_mutex_lock(&reload->lock);
    enum reload_state reload_state = job->scheduler->host->reload_state;
    bool may_match = reload_state == RELOAD_STATE_CURRENT && reload->count > 0;
    /* The script has been replaced, and has not noticed yet. */
    bool stale = reload_state == RELOAD_STATE_RETIRED && !job->born_in_job;
    enum lsched_status status = may_match || stale || job->recorded
                                    ? transfer_schedule_frozen(job, *task)
                                    : job_schedule(job, task);
    if (status == LSCHED_OK && may_match)
        start_late(reload, job);
    else if (status == LSCHED_OK && stale)
        job_cancel(job, false);
    else if (status == LSCHED_OK && job->recorded)
        transfer_start(job, late_key(job));
    pthread_mutex_unlock(&reload->lock);
    return status;
}

/* A run of the old script has scheduled its next. That one is transferred in its place, so that the
 * successor gets its time. */
static void stop_chain(struct reload *reload, struct job *previous, struct job *job) {
    uint32_t i = 0;
    while (i < reload->count && reload->transfers[i].old != previous) i++;
    struct transfer *added = i < reload->count ? add_transfer(reload) : NULL;
    if (!added) {
        job_cancel(job, false);
        return;
    }
    *added = transfer_to_nothing(previous);
    transfer_follow_chain(&reload->transfers[i], job);
    reload->wake(reload);
}

enum lsched_status reload_schedule_chained(struct reload *reload,
                                           const struct declared_tasks *declared,
                                           struct job *previous, struct job *job,
                                           const struct lsched_task *task) {
    if (!job_try_extra(job)) return LSCHED_NO_MEMORY;
    job->extra->chain = task_chain_first(previous);
    const struct host *host = job->scheduler->host;
    pthread_mutex_lock(&reload->lock);
    bool retired = host->reload_state == RELOAD_STATE_RETIRED;
    enum lsched_status status =
        retired ? transfer_schedule_frozen(job, *task) : job_schedule(job, task);
    /* Or a restart would take the chain for a one-shot that has finished. */
    if (previous->recorded) host->setup.task_store->detach(previous, false);
    if (status == LSCHED_OK && retired) {
        if (is_replaced(declared, job))
            stop_chain(reload, previous, job);
        else
            transfer_thaw(job);
    }
    pthread_mutex_unlock(&reload->lock);
    return status;
}

lsched_nanos reload_advance(struct reload *reload) {
    pthread_mutex_lock(&reload->lock);
    if (reload->waiting) {
        freeze_all(reload);
        complete_all(reload);
    }
    lsched_nanos now = nanos_now(), pause = MIN_POLL + (now - reload->switched) / POLL_DIVISOR;
    lsched_nanos next = reload->waiting ? now + nanos_min(pause, MAX_POLL) : LSCHED_NEVER;
    pthread_mutex_unlock(&reload->lock);
    return next;
}

void reload_forget(struct reload *reload, const struct host *host) {
    pthread_mutex_lock(&reload->lock);
    for (uint32_t i = 0; i < reload->count; i++) transfer_forget(&reload->transfers[i], host);
    if (host->setup.task_store) host->setup.task_store->forget(host);
    freeze_all(reload);
    complete_all(reload);
    pthread_mutex_unlock(&reload->lock);
}

void reload_close(struct reload *reload) {
    free(reload->transfers);
    free(reload->index.links);
    pthread_mutex_destroy(&reload->lock);
}

/* ---- Restarts ---- */

enum lsched_status reload_schedule_saved(struct reload *reload, struct job *job,
                                         const struct lsched_task *task, struct task_key key) {
    pthread_mutex_lock(&reload->lock);
    enum lsched_status status = transfer_schedule_frozen(job, *task);
    if (status == LSCHED_OK) transfer_start(job, key);
    pthread_mutex_unlock(&reload->lock);
    return status;
}
