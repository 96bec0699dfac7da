#include "runtime/job.h"

#include "calendar/appointment.h"
#include "copy/copy.h"
#include "runtime/colony.h"
#include "runtime/feed.h"
#include "runtime/host.h"
#include "runtime/interrupt.h"
#include "runtime/log.h"
#include "runtime/observer.h"
#include "runtime/result.h"
#include "runtime/scheduler.h"

#include <stdlib.h>
#include <string.h>

void job_destroy(struct shareable *object) {
    struct job *job = (struct job *)object;
    text_release(job->name);
    text_release(job->reason);
    text_release(job->group);
    /* These are left only if scheduling it raised. */
    parcel_release(job->cargo.parcel);
    free(job->heritage);
    parcel_release(job->result);
    if (job->loan) parcel_release(job->loan->changes);
    free(job->loan);
    appointment_free(appointment_of(job));
    free(job->policy);
    parcel_release(job->last_error);
    if (job->scheduler) shareable_release(&job->scheduler->base);
    free(job);
}

/* ---- Watchers ---- */

void job_watch(struct watcher *watcher) {
    struct job *job = watcher->job;
    pthread_mutex_lock(&job->scheduler->host->lock);
    watcher->previous = NULL;
    if ((watcher->next = job->watchers)) watcher->next->previous = watcher;
    job->watchers = watcher;
    pthread_mutex_unlock(&job->scheduler->host->lock);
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
        if (each->sleeper)
            lsched_wake(each->sleeper->scheduler->pool, each->sleeper->id);
        else
            state_ring(each->state);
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
    if (status == LSCHED_OK && !paused && appointment_of(job)) appointment_resume(job);
    return status;
}

void job_observe_failure(const struct job *job, const char *error, size_t length, bool final) {
    const struct scheduler *scheduler = job->scheduler;
    if (scheduler->ledger)
        scheduler->host->setup.observer->failed(scheduler->ledger, job, error, length, final);
}

void job_abort(struct job *job, const char *why) {
    if (!job_decide(job, OUTCOME_FAILED)) return;
    job_observe_failure(job, why, strlen(why), true);
    log_format(&job->scheduler->host->setup, LSCHED_LOG_ERROR, job->name, "failed: %s", why);
    lsched_cancel(job->scheduler->pool, job->id);
}

void job_end(struct job *job) {
    job->ended = true;
    notice_post(job->notice);
    wake_watchers(job);
    struct state *home = job->home;
    job->next_ended = atomic_load_explicit(&home->ended, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&home->ended, &job->next_ended, job)) continue;
}

void job_release(void *data) {
    struct job *job = data;
    if (job->outcome == OUTCOME_NONE) job_decide(job, OUTCOME_CANCELLED);
    if (feed_of(job)) feed_of(job)->close(feed_of(job), job);
    if (job->heritage && job->heritage->colony) colony_leave(job->heritage->colony, NULL);
    if (!colony_release_member(job)) job_end(job);
}

/* ---- At home ---- */

void job_settle(lua_State *L, struct state *state, struct job *job) {
    vector_reserve(L, state->jobs, 1);
    lua_rawgeti(L, LUA_REGISTRYINDEX, state->anchors);
    lua_pushvalue(L, -2);
    lua_rawseti(L, -2, state->jobs.count + 1);
    lua_pop(L, 1);
    job->home = state;
    job->slot = vector_push(L, state->jobs, job);
    shareable_retain(&job->base);
}

void job_push_home_handle(lua_State *L, const struct job *job) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, job->home->anchors);
    lua_rawgeti(L, -1, job->slot + 1);
    lua_remove(L, -2);
}

void job_push_handle(lua_State *L, struct job *job) {
    const struct state *state = state_of(L);
    if (job->home == state && job->slot < state->jobs.count && state->jobs.items[job->slot] == job)
        job_push_home_handle(L, job);
    else
        shareable_push(L, &job->base);
}

void job_load(struct job *job, struct cargo cargo) {
    const struct node *root = parcel_node(cargo.parcel, cargo.root);
    job->cargo = cargo;
    job->wants_handle = root->kind != N_CLOSURE || root->code->reads_first;
}

void cargo_drop(lua_State *L, struct cargo *cargo) {
    if (!cargo->parcel) return;
    if (L && cargo->parcel->users == 1) copy_drop(L, cargo->parcel, true);
    parcel_release(cargo->parcel);
    *cargo = (struct cargo){0};
}

/* Takes the job's handle from the anchors, where the last one fills the gap. */
static void unanchor(lua_State *L, const struct state *state, const struct job *job) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, state->anchors);
    lua_rawgeti(L, -1, job->slot + 1);
    lua_getiuservalue(L, -1, 1);
    if (!result_is_cached(L, -1)) {
        lua_pushnil(L);
        lua_setiuservalue(L, -3, 1);
    }
    lua_pop(L, 2);
    lua_rawgeti(L, -1, state->jobs.count);
    lua_rawseti(L, -2, job->slot + 1);
    lua_pushnil(L);
    lua_rawseti(L, -2, state->jobs.count);
    lua_pop(L, 1);
}

/* Finalisers can run, and drain, while a result is built; so the job is off the list by then. */
void job_drain(lua_State *L, struct state *state) {
    while (!state->planning) {
        if (!state->draining && atomic_load_explicit(&state->ended, memory_order_relaxed))
            state->draining = atomic_exchange(&state->ended, NULL);
        struct job *job = state->draining;
        if (!job) return;
        state->draining = job->next_ended;

        if (L) {
            result_bring_home(state, job);
            unanchor(L, state, job);
        }
        struct job *last = state->jobs.items[--state->jobs.count];
        state->jobs.items[last->slot = job->slot] = last;
        cargo_drop(L, &job->cargo);
        if (job->heritage) cargo_drop(L, &job->heritage->cargo);
        free(job->heritage);
        job->heritage = NULL;
        shareable_release(&job->base);
    }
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
