#include "host/job/hooks.h"

#include "host/copy/snapshot_hold.h"
#include "host/copy/unpack.h"
#include "host/job/dispatcher.h"
#include "host/job/job.h"
#include "host/job/job_table.h"
#include "host/job/timeout.h"
#include "host/vm/log.h"
#include "host/vm/stdlib_output.h"

#include <search.h>
#include <stdlib.h>

const char *const HOOK_NAMES[HOOK_COUNT] = {"before_run", "on_worker_start", "on_worker_stop",
                                            "after_run",  "on_failure",      "on_terminated",
                                            "decorate",   "on_reject"};

static void replace(lua_State *L, struct scheduler *scheduler, enum hook hook, int reference,
                    struct snapshot *copy) {
    struct hooks *hooks = &scheduler->hooks;
    if (L && hooks->references[hook]) luaL_unref(L, LUA_REGISTRYINDEX, hooks->references[hook]);
    hooks->references[hook] = reference;
    if (hook < COPIED_HOOKS) {
        pthread_mutex_lock(&scheduler->host->lock);
        struct snapshot *previous = hooks->copies[hook];
        hooks->copies[hook] = copy;
        pthread_mutex_unlock(&scheduler->host->lock);
        snapshot_release(previous);
    }
    hooks->set = (hooks->set & ~(1U << hook)) | (unsigned)(reference != 0) << hook;
}

void hooks_set(lua_State *L, struct scheduler *scheduler, enum hook hook, int function,
               struct snapshot *copy) {
    int reference = 0;
    if (lua_toboolean(L, function)) {
        lua_pushvalue(L, function);
        reference = luaL_ref(L, LUA_REGISTRYINDEX);
    }
    replace(L, scheduler, hook, reference, snapshot_retain(copy));
}

void hooks_clear(lua_State *L, struct scheduler *scheduler) {
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) replace(L, scheduler, hook, 0, NULL);
}

void hooks_clear_spent(lua_State *L, struct scheduler *scheduler) {
    if (scheduler->hooks.backlog > 0) return;
    for (enum hook hook = 0; hook < HOOK_DECORATE; hook++) replace(L, scheduler, hook, 0, NULL);
}

static bool push_copy(lua_State *L, struct scheduler *scheduler, enum hook hook) {
    struct snapshot *snapshot =
        snapshot_hold(L, &scheduler->hooks.copies[hook], &scheduler->host->lock);
    if (snapshot) {
        copy_open(L, snapshot);
        unpack_value(L, -1, snapshot->roots.items[0]);
        lua_replace(L, -3);
    }
    lua_pop(L, 1);
    return snapshot;
}

bool hooks_push(lua_State *L, struct scheduler *scheduler, enum hook hook) {
    if (!hooks_have(&scheduler->hooks, hook)) return false;
    if (state_of(L)->scheduler) return hook < COPIED_HOOKS && push_copy(L, scheduler, hook);
    lua_rawgeti(L, LUA_REGISTRYINDEX, scheduler->hooks.references[hook]);
    return true;
}

/* Captures that were packed before the hook was set do not have it. */
bool hooks_push_before_run(lua_State *L, struct scheduler *scheduler, struct snapshot *captures) {
    if (!hooks_have(&scheduler->hooks, HOOK_BEFORE_RUN)) return false;
    if (state_of(L)->scheduler && captures && captures->before_run.tag == V_NODE) {
        copy_open(L, captures);
        unpack_value(L, -1, captures->before_run);
        lua_remove(L, -2);
        return true;
    }
    if (hooks_push(L, scheduler, HOOK_BEFORE_RUN)) return true;
    if (hooks_have(&scheduler->hooks, HOOK_BEFORE_RUN))
        luaL_error(L, "before_run was set after this task had left for a worker, and cannot be "
                      "copied there; set it first");
    return false;
}

/* ---- Calling ---- */

static int add_traceback(lua_State *L) {
    luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
    return 1;
}

/* Pops the hook and its arguments. Its error harms nothing else. */
static void call(lua_State *L, const char *name, int arguments) {
    struct state *state = state_of(L);
    int handler = lua_gettop(L) - arguments;
    lua_pushcfunction(L, add_traceback);
    lua_insert(L, handler);
    struct memory_scope outer = vm_enter_script(&state->vm, state->waits.nesting);
    int status = timeout_pcall(L, arguments, 0, handler);
    vm_leave_script(&state->vm, outer);
    if (status != LUA_OK)
        log_printf(&state->host->setup, LSCHED_LOG_ERROR, NULL, "the %s hook failed: %s", name,
                   lua_isstring(L, -1) ? lua_tostring(L, -1) : "?");
    lua_settop(L, handler - 1);
}

static int call_for_worker(lua_State *L) {
    enum hook hook = *(enum hook *)lua_touserdata(L, 1);
    const struct state *state = state_of(L);
    if (!hooks_push(L, state->scheduler, hook)) return 0;
    lua_pushinteger(L, state->vm.place);
    call(L, HOOK_NAMES[hook], 1);
    return 0;
}

void hooks_call_for_worker(struct state *state, enum hook hook) {
    state_attempt(state, call_for_worker, &hook, "call a worker's hook");
    stdlib_flush_streams(&state->vm);
}

/* ---- Events ---- */

/* Events past this many are joined, or a script that never waits would run out of memory. */
enum { MAX_BACKLOG = 10000 };

struct hook_event {
    struct job *job;
    struct snapshot *error;
    struct snapshot *captures; /* keeps their originals, which the error may refer to */
    bool failed, after_run, on_failure, on_done;
    bool joinable;    /* it is in the tree */
    uint64_t repeats; /* the runs after its own that it stands for */
    lsched_id chore;
    struct hook_event *next;
};

static struct hook_event *hook_event_new(struct job *job, bool failed, bool after_run,
                                         bool on_failure) {
    struct hook_event *hook_event = malloc(sizeof *hook_event);
    if (!hook_event) {
        log_printf(&job->scheduler->host->setup, LSCHED_LOG_ERROR, job->name,
                   "has run, but there is no memory to tell the hooks");
        return NULL;
    }
    /* Only the thread that runs a job replaces its last error, so that one needs no lock. */
    *hook_event =
        (struct hook_event){.job = job,
                            .error = failed ? snapshot_retain(job->extra->last_error) : NULL,
                            .captures = failed ? snapshot_retain(job->captures.snapshot) : NULL,
                            .failed = failed,
                            .after_run = after_run,
                            .on_failure = on_failure};
    shareable_retain(&job->base);
    return hook_event;
}

static int by_task_and_kind(const void *left, const void *right) {
    const struct hook_event *a = left, *b = right;
    if (a->job != b->job) return (uintptr_t)a->job < (uintptr_t)b->job ? -1 : 1;
    if (a->failed != b->failed) return a->failed ? -1 : 1;
    return 2 * (a->after_run - b->after_run) + a->on_failure - b->on_failure;
}

/* True if an earlier event now stands for this one too. If not, later ones may join this. */
static bool join_earlier(struct hook_event *hook_event) {
    struct scheduler *scheduler = hook_event->job->scheduler;
    pthread_mutex_lock(&scheduler->host->lock);
    struct hook_event **found = tsearch(hook_event, &scheduler->hooks.joinable, by_task_and_kind);
    bool joined = found && *found != hook_event;
    hook_event->joinable = found && !joined;
    if (joined) {
        struct hook_event *earlier = *found;
        struct snapshot *error = earlier->error, *captures = earlier->captures;
        earlier->repeats++;
        earlier->error = hook_event->error;
        earlier->captures = hook_event->captures;
        hook_event->error = error;
        hook_event->captures = captures;
    }
    pthread_mutex_unlock(&scheduler->host->lock);
    return joined;
}

static void close_to_others(struct hook_event *hook_event) {
    if (!hook_event->joinable) return;
    struct scheduler *scheduler = hook_event->job->scheduler;
    pthread_mutex_lock(&scheduler->host->lock);
    tdelete(hook_event, &scheduler->hooks.joinable, by_task_and_kind);
    hook_event->joinable = false;
    pthread_mutex_unlock(&scheduler->host->lock);
}

static void free_hook_event(void *data) {
    struct hook_event *hook_event = data;
    close_to_others(hook_event);
    hook_event->job->scheduler->hooks.backlog--;
    snapshot_release(hook_event->error);
    snapshot_release(hook_event->captures);
    shareable_release(&hook_event->job->base);
    free(hook_event);
}

static int call_for_run(lua_State *L) {
    const struct hook_event *hook_event = lua_touserdata(L, 1);
    struct job *job = hook_event->job;
    job_table_push_handle(L, job);
    if (hook_event->error)
        unpack_roots_once(L, hook_event->error);
    else if (hook_event->failed)
        lua_pushstring(L, lsched_strerror(LSCHED_NO_MEMORY));
    lua_settop(L, 3);
    for (enum hook hook = HOOK_AFTER_RUN; hook <= HOOK_ON_FAILURE; hook++) {
        if (!(hook == HOOK_AFTER_RUN ? hook_event->after_run : hook_event->on_failure)) continue;
        if (!hooks_push(L, job->scheduler, hook)) continue;
        lua_pushvalue(L, 2);
        lua_pushvalue(L, 3);
        call(L, HOOK_NAMES[hook], 2);
    }
    return 0;
}

/* The list moves to a key of its own, so that a function that is added meanwhile gets a new event.
 */
static int call_for_end(lua_State *L) {
    enum { EVENT = 1, TABLE, LIST };
    const struct hook_event *hook_event = lua_touserdata(L, EVENT);
    hooks_push_on_done(L);
    if (lua_rawgetp(L, TABLE, hook_event->job) == LUA_TNIL) return 0;
    lua_pushvalue(L, LIST);
    lua_rawsetp(L, TABLE, hook_event);
    lua_pushnil(L);
    lua_rawsetp(L, TABLE, hook_event->job);
    for (lua_Integer i = 1; lua_rawgeti(L, LIST, i) != LUA_TNIL; i++) call(L, "on_done", 0);
    lua_rawsetp(L, TABLE, hook_event);
    return 0;
}

/* A hook that waits would otherwise have the next call inside it, and that one the next. */
static bool await_turn(struct hooks *hooks, struct hook_event *hook_event, struct lsched_run *run) {
    if (!run->resumed) {
        hook_event->chore = run->id;
        *(hooks->first ? &hooks->last->next : &hooks->first) = hook_event;
        hooks->last = hook_event;
    }
    if (hooks->first == hook_event) return true;
    run->outcome = LSCHED_SUSPENDED;
    run->resume_at = LSCHED_NEVER;
    return false;
}

static void deliver(void *data, struct lsched_run *run) {
    struct hook_event *hook_event = data;
    struct state *root = hook_event->job->scheduler->host->root;
    if (root->host->dispatcher->defer_chore(root, run)) return;
    struct hooks *hooks = &hook_event->job->scheduler->hooks;
    if (!await_turn(hooks, hook_event, run)) return;
    close_to_others(hook_event);
    for (uint64_t i = 0; i <= hook_event->repeats && !root->host->closing; i++)
        state_attempt(root, hook_event->on_done ? call_for_end : call_for_run, hook_event,
                      "call a hook");
    if ((hooks->first = hook_event->next)) lsched_wake(run->pool, hooks->first->chore);
}

static enum lsched_status schedule_delivery(struct hook_event *hook_event) {
    struct lsched_task chore = {.fn = deliver,
                                .data = hook_event,
                                .release = free_hook_event,
                                .place = LSCHED_HOME,
                                .chore = true};
    return lsched_schedule(hook_event->job->scheduler->pool, &chore, NULL);
}

void hook_event_post(struct hook_event *hook_event) {
    if (!hook_event) return;
    bool backlogged = ++hook_event->job->scheduler->hooks.backlog > MAX_BACKLOG;
    if (backlogged && !hook_event->job->ended && join_earlier(hook_event)) {
        free_hook_event(hook_event);
        return;
    }
    if (schedule_delivery(hook_event) == LSCHED_OK) return;
    log_printf(&hook_event->job->scheduler->host->setup, LSCHED_LOG_ERROR, hook_event->job->name,
               "has run, but there is no memory to tell the hooks");
    free_hook_event(hook_event);
}

void hooks_note_run(struct run_listener *listener, const struct run_event *event) {
    const struct hooks *hooks = (struct hooks *)listener;
    bool after_run = hooks_have(hooks, HOOK_AFTER_RUN) && event->body_ran;
    bool on_failure =
        hooks_have(hooks, HOOK_ON_FAILURE) && event->outcome == RUN_FAILED && !event->will_retry;
    if ((!after_run && !on_failure) || !event->run) return;
    struct job *job = event->job;
    struct hook_event *hook_event =
        hook_event_new(job, event->outcome != RUN_SUCCEEDED, after_run, on_failure);
    /* The hooks should find it ended. */
    if (hook_event && event->run->last && job_try_extra(job))
        job->extra->hook_event = hook_event;
    else
        hook_event_post(hook_event);
}

/* ---- task:on_done ---- */

void hooks_push_on_done(lua_State *L) {
    static const char ON_DONE = 0; /* job -> a list of functions, which hold its handle */
    push_registry_table(L, &ON_DONE, NULL);
}

void hooks_note_done(struct job *job) {
    struct hook_event *hook_event = hook_event_new(job, false, false, false);
    if (hook_event) hook_event->on_done = true;
    hook_event_post(hook_event);
}

/* Or at once, if the scheduler has terminated and takes no more chores, or there is no memory. */
static void call_soon(lua_State *L, struct job *job) {
    struct hook_event now = {.job = job, .on_done = true}, *later = malloc(sizeof *later);
    if (later) {
        *later = now;
        shareable_retain(&job->base);
        job->scheduler->hooks.backlog++;
        if (schedule_delivery(later) == LSCHED_OK) return;
        free_hook_event(later);
    }
    lua_pushcfunction(L, call_for_end);
    lua_pushlightuserdata(L, &now);
    lua_call(L, 1, 0);
}

void hooks_on_done(lua_State *L, struct job *job) {
    struct job_extra *extra = job_extra(L, job);
    hooks_push_on_done(L);
    if (lua_rawgetp(L, -1, job) == LUA_TNIL) {
        lua_createtable(L, 1, 0);
        lua_copy(L, -1, -2);
        lua_rawsetp(L, -3, job);
    }
    lua_rotate(L, -3, -1);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    lua_pop(L, 2);
    /* job_end does the mirror image, so at least one of the two posts an event. */
    extra->has_on_done = true;
    if (job->ended) call_soon(L, job);
}

/* ---- Termination ---- */

static int call_for_termination(lua_State *L) {
    if (hooks_push(L, lua_touserdata(L, 1), HOOK_ON_TERMINATED))
        call(L, HOOK_NAMES[HOOK_ON_TERMINATED], 0);
    return 0;
}

bool hooks_notice_termination(struct scheduler *scheduler) {
    if (!hooks_have(&scheduler->hooks, HOOK_ON_TERMINATED) || scheduler->termination_noticed ||
        scheduler->host->closing || lsched_state(scheduler->pool) != LSCHED_TERMINATED)
        return false;
    scheduler->termination_noticed = true;
    shareable_retain(&scheduler->base);
    state_attempt(scheduler->host->root, call_for_termination, scheduler, "call a hook");
    scheduler->termination_announced = true;
    shareable_release(&scheduler->base);
    return true;
}
