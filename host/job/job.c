#include "host/job/job.h"

#include "host/base/arena.h"
#include "host/copy/copy.h"
#include "host/dispatch/pinned_group.h"
#include "host/job/host.h"
#include "host/job/job_table.h"
#include "host/job/scheduler.h"
#include "host/vm/interrupt.h"

#include <stdlib.h>
#include <string.h>

const struct job_extra NO_EXTRA;

struct job *job_new(lua_State *L, struct state *home, struct scheduler *scheduler,
                    struct text *name, size_t tail_size) {
    if (tail_size < sizeof(struct job *)) tail_size = sizeof(struct job *);
    struct job *job = arena_allocate(home->job_table.arena, sizeof *job + tail_size);
    if (!job) raise_no_memory(L);
    static const struct job BLANK = {.base = {.type = &JOB_TYPE, .references = 1},
                                     .extra = (struct job_extra *)&NO_EXTRA};
    memcpy(job, &BLANK, sizeof *job);
    job->scheduler = scheduler;
    job->home = home;
    job->tail_size = (uint8_t)tail_size;
    job->name = name;
    job->borrows = true;
    return job;
}

void job_own(struct job *job) {
    if (!job->borrows) return;
    job->borrows = false;
    text_retain(job->name);
    shareable_retain(&job->scheduler->base);
}

struct job_extra *job_try_extra(struct job *job) {
    struct job_extra *known = job->extra;
    if (known != &NO_EXTRA) return known;
    struct job_extra *made = calloc(1, sizeof *made);
    if (!made || atomic_compare_exchange_strong(&job->extra, &known, made)) return made;
    free(made);
    return known;
}

struct job_extra *job_extra(lua_State *L, struct job *job) {
    struct job_extra *extra = job_try_extra(job);
    if (!extra) raise_no_memory(L);
    return extra;
}

static void empty_extra(struct job_extra *extra) {
    trigger_release(extra->trigger);
    text_release(extra->reason);
    text_release(extra->group);
    free(extra->parent_captures); /* left only if scheduling it raised */
    snapshot_release(extra->result);
    snapshot_release(extra->last_error);
    snapshot_release(extra->snapshot_run.changes);
    if (extra->snapshot_run.event) run_event_ended(NULL, extra->snapshot_run.event);
    free(extra->snapshot_run.event);
}

void job_destroy(struct shareable *object) {
    struct job *job = (struct job *)object;
    if (!job->borrows) text_release(job->name);
    snapshot_release(job->captures.snapshot); /* left only if scheduling it raised */
    free(job->options);
    if (job_has_extra(job)) {
        empty_extra(job->extra);
        if (job->extra != job_extra_in_tail(job)) free(job->extra);
    }
    if (!job->borrows) shareable_release(&job->scheduler->base);
    arena_free(job, sizeof *job + job->tail_size);
}

enum lsched_status job_schedule(struct job *job, const struct lsched_task *task) {
    struct task_links links = {job->extra->trigger, &job->extra->missed};
    return task_schedule(job->scheduler->pool, task, links, &job->id);
}

/* ---- Watchers ---- */

void job_watch(struct watcher *watcher) {
    struct job *job = watcher->job;
    pthread_mutex_lock(&job->scheduler->host->lock);
    watcher->previous = NULL;
    if ((watcher->next = job->extra->watchers)) watcher->next->previous = watcher;
    job->extra->watchers = watcher;
    pthread_mutex_unlock(&job->scheduler->host->lock);
}

void job_unwatch(struct watcher *watcher) {
    struct job *job = watcher->job;
    pthread_mutex_lock(&job->scheduler->host->lock);
    if (watcher->next) watcher->next->previous = watcher->previous;
    if (watcher->previous)
        watcher->previous->next = watcher->next;
    else
        job->extra->watchers = watcher->next;
    pthread_mutex_unlock(&job->scheduler->host->lock);
}

static void wake_watchers(struct job *job) {
    if (!job->extra->watchers) return;
    pthread_mutex_lock(&job->scheduler->host->lock);
    for (const struct watcher *each = job->extra->watchers; each; each = each->next) {
        if (each->sleeper)
            lsched_wake(each->sleeper->scheduler->pool, each->sleeper->id);
        else
            state_wake(each->state);
    }
    pthread_mutex_unlock(&job->scheduler->host->lock);
}

/* ---- Ending ---- */

bool job_decide(struct job *job, enum outcome outcome) {
    uint8_t none = OUTCOME_NONE;
    if (!atomic_compare_exchange_strong(&job->outcome, &none, (uint8_t)outcome)) return false;
    if (outcome == OUTCOME_FAILED) job->scheduler->uncollected++;
    return true;
}

void job_collect(struct job *job) {
    if (!atomic_exchange(&job->collected, true)) job->scheduler->uncollected--;
}

bool job_cancel(struct job *job, bool interrupt) {
    bool cancelled = job_decide(job, OUTCOME_CANCELLED);
    if (cancelled) {
        lsched_cancel(job->scheduler->pool, job->id);
        wake_watchers(job);
    }
    if (interrupt && job->outcome == OUTCOME_CANCELLED) {
        job->interruption = INTERRUPTION_CANCEL;
        interrupt_deliver(job);
    }
    return cancelled;
}

enum lsched_status job_set_paused(struct job *job, bool paused) {
    enum lsched_status status =
        (paused ? lsched_pause : lsched_resume)(job->scheduler->pool, job->id);
    if (status == LSCHED_OK) job->pauses += paused ? 1 : -1;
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
    hook_event_post(job->extra->hook_event);
    wake_watchers(job);
    job_table_report_end(job);
}

void job_release(void *data) {
    struct job *job = data;
    if (job->outcome == OUTCOME_NONE) job_decide(job, OUTCOME_CANCELLED);
    if (job->extra->parent_captures && job->extra->parent_captures->pinned_group)
        pinned_group_leave(job->extra->parent_captures->pinned_group, NULL);
    if (!pinned_group_release_member(job)) job_end(job);
}

/* ---- Captures ---- */

void job_set_captures(struct job *job, struct captures captures) {
    const struct node *root = snapshot_node(captures.snapshot, captures.root);
    job->captures = captures;
    job->wants_handle = root->kind != N_CLOSURE || root->code->reads_first;
}

void captures_drop(lua_State *L, struct captures *captures) {
    if (!captures->snapshot) return;
    if (L && captures->snapshot->users == 1) copy_drop(L, captures->snapshot, true);
    snapshot_release(captures->snapshot);
    *captures = (struct captures){0};
}

/* ---- Lists ---- */

void job_list_add(void *context, void *data, bool running) {
    struct job_list *list = context;
    if (list->count == list->capacity) {
        size_t capacity = list->capacity * 2 + 16;
        struct job_entry *entries = realloc(list->entries, capacity * sizeof *entries);
        if (!entries) {
            list->incomplete = true;
            return;
        }
        list->entries = entries;
        list->capacity = capacity;
    }
    shareable_retain(data);
    list->entries[list->count++] = (struct job_entry){data, running};
}

void job_list_free(struct job_list *list) {
    for (size_t i = 0; i < list->count; i++) shareable_release(&list->entries[i].job->base);
    free(list->entries);
    *list = (struct job_list){0};
}
