#include "host/job/completion.h"

#include "host/job/dispatcher.h"
#include "host/job/result.h"
#include "host/job/stuck_waits.h"
#include "host/job/timeout.h"
#include "host/vm/interrupt.h"
#include "host/vm/log.h"

#include <string.h>

static bool will_retry(const struct job *job) {
    return job->options && job->options->retry.attempt < job->options->retry.attempts;
}

/* A periodic task that goes on after errors is done, not failed, when its runs are used up. */
static bool failure_is_final(const struct job *job) {
    return (job->kind == LSCHED_ONCE || job->extra->stop_on_error) && !will_retry(job);
}

/* ---- Failing ---- */

static int describe_error(lua_State *L) {
    if (!lua_istable(L, 1) || luaL_getmetafield(L, 1, "__tostring") != LUA_TNIL) {
        luaL_tolstring(L, 1, NULL);
    } else {
        log_push_fields(L, 1);
        lua_pushfstring(L, "{%s }", lua_tostring(L, -1));
    }
    return 1;
}

void completion_push_description(lua_State *L, int error) {
    lua_pushcfunction(L, describe_error);
    lua_pushvalue(L, error);
    if ((lua_isstring(L, -1) ? lua_pcall(L, 1, 1, 0) : timeout_pcall(L, 1, 1, 0)) == LUA_OK) return;
    lua_pushfstring(L, "(an error value that is a %s)", luaL_typename(L, error));
    lua_remove(L, -2);
}

static int keep_error(lua_State *L) {
    struct run_event *event = lua_touserdata(L, 1);
    struct job *job = event->job;
    const int error = 2, message = 3;
    if (event->outcome == RUN_INTERRUPTED) {
        interrupt_push_error(L, INTERRUPTION_CANCEL);
        lua_replace(L, error);
    }
    completion_push_description(L, error);
    struct text *text = text_new(L, message);
    text_release(event->error);
    event->error = text;
    bool final = event->outcome == RUN_FAILED && failure_is_final(job);
    result_keep_error(L, job, error, message, job_push_copy(L, job), final);
    return 0;
}

void completion_fail(struct state *state, struct run_event *event) {
    event->outcome = event->job->interruption == INTERRUPTION_CANCEL ? RUN_INTERRUPTED : RUN_FAILED;
    if (!state_protect(state, keep_error, event, 1)) lua_pop(state->vm.L, 1);
}

/* ---- Succeeding ---- */

static int keep_results(lua_State *L) {
    struct activation *activation = lua_touserdata(L, 1);
    struct job *job = activation->job;
    lua_State *thread = activation->thread;
    bool returned = activation->event.outcome == RUN_SUCCEEDED;
    int count = returned && job->kind == LSCHED_ONCE ? lua_gettop(thread) : 0;
    int source = job_push_copy(L, job), first = lua_gettop(L) + 1;
    luaL_checkstack(L, count + LUA_MINSTACK, "too many results");
    lua_xmove(thread, L, count);
    if (count > 0) result_keep(L, job, first, source);
    if (source) activation->state->host->dispatcher->finish_run(L, activation, first, source);
    return 0;
}

/* Raises the reason why a coroutine stopped without returning. */
static int explain_stop(lua_State *L) {
    lua_State *thread = ((struct activation *)lua_touserdata(L, 1))->thread;
    if (lua_status(thread) == LUA_YIELD)
        return luaL_error(L, "attempt to yield from outside a coroutine");
    if (lua_gettop(thread) == 0) return luaL_error(L, "its coroutine was closed");
    lua_xmove(thread, L, 1);
    return lua_error(L);
}

static int raise_timeout(lua_State *L) {
    interrupt_push_error(L, INTERRUPTION_TIMEOUT);
    return lua_error(L);
}

bool completion_review(struct activation *activation, int status) {
    struct state *state = activation->state;
    struct job *job = activation->job;
    const struct lsched_run *run = activation->event.run;
    lua_State *thread = activation->thread;
    bool waiting = status == LUA_YIELD && activation->suspending;
    /* A stored job snoozes by interrupting itself, which counts as returning. */
    bool snoozed = job->extra->trigger && job->extra->trigger->item.is_snoozed;
    bool returned = snoozed || (status == LUA_OK && !activation->raised);

    bool sound = true;
    if (waiting) {
        if (job_try_extra(job) && lsched_move(run->pool, run->id, state->vm.place) == LSCHED_OK)
            return true;
        sound = state_protect(state, raise_out_of_memory, NULL, 0);
    } else if (!returned) {
        sound = state_protect(state, explain_stop, activation, 0);
    }

    /* This runs <close> handlers, so the timeout must still hold, and they may still store. */
    if (status != LUA_OK) lua_resetthread(thread);
    if (job->captures.stores && !state->host->dispatcher->send_stores(activation)) {
        if (!sound) lua_remove(state->vm.L, -2);
        activation_set_traceback(activation, NULL);
        sound = false;
    }

    /* Whatever the job made of an interrupt, the flag decides. */
    if (job_has_timeout(job) && timeout_stop(job)) {
        if (!sound) lua_pop(state->vm.L, 1);
        sound = state_protect(state, raise_timeout, NULL, 0);
    } else if (sound && !snoozed && job->interruption == INTERRUPTION_CANCEL) {
        lua_pushnil(state->vm.L);
        sound = false;
    }
    bool has_results = sound && job->kind == LSCHED_ONCE && lua_gettop(thread) > 0;
    if (has_results && result_keep_simple(thread, job)) has_results = false;
    if (!sound) completion_fail(state, &activation->event);
    if ((has_results || activation->children.count > 0) &&
        !state_protect(state, keep_results, activation, 0))
        completion_fail(state, &activation->event);
    return false;
}

/* ---- Ending ---- */

/* The attempts at one occurrence count as one of the job's `times`. */
static void count_run(struct run_event *event) {
    static const enum lsched_outcome OUTCOMES[] = {[RUN_SUCCEEDED] = LSCHED_COMPLETED,
                                                   [RUN_FAILED] = LSCHED_FAILED,
                                                   [RUN_INTERRUPTED] = LSCHED_INTERRUPTED};
    struct job *job = event->job;
    struct lsched_run *run = event->run;
    uint64_t runs = atomic_load_explicit(&job->runs, memory_order_relaxed) + 1;
    run->outcome = OUTCOMES[event->outcome];
    event->attempt = job_attempt(job);
    if (event->outcome == RUN_FAILED) {
        event->attempts = job->options ? job->options->retry.attempts : 1;
        event->will_retry = will_retry(job);
        event->ends_task = failure_is_final(job);
        if (job_try_extra(job)) job->extra->failures++;
    }
    atomic_store_explicit(&job->runs, runs, memory_order_release);
    if (event->will_retry) {
        if (job->extra->times) job->extra->times++;
        retry_plan(&job->options->retry, run);
        return;
    }
    run->last = event->ends_task || job->kind == LSCHED_ONCE || runs == job->extra->times;
    if (!run->last && job->options) job->options->retry.attempt = 1;
}

static void end_turn(struct run_event *event) {
    struct job *job = event->job;
    size_t length = 0;
    const char *error = event->outcome == RUN_FAILED ? run_event_error(event, &length) : NULL;
    trigger_end(job->extra->trigger, event->run, error, length);
}

void completion_end_run(struct run_event *event) {
    struct job *job = event->job;
    struct lsched_run *run = event->run;
    count_run(event);
    if (job->extra->trigger) end_turn(event);
    /* A trigger or Ctrl-C can interrupt one run, and leave the task to go on. */
    if (job->interruption && job->outcome != OUTCOME_CANCELLED)
        job->interruption = INTERRUPTION_NONE;
    if (run->last && event->outcome == RUN_INTERRUPTED)
        job_decide(job, OUTCOME_CANCELLED);
    else if (run->last)
        job_decide(job, event->ends_task ? OUTCOME_FAILED : OUTCOME_DONE);
    run_event_ended(job->scheduler->listeners, event);
    if (run->last) return;
    stuck_waits_note_activity(job->scheduler->host);
    atomic_store_explicit(&job->running_in, NULL, memory_order_release);
}

void completion_abandon(struct job *job, struct lsched_run *run) {
    struct run_event event = {
        job,          run,
        run->started, RUN_INTERRUPTED,
        .attempt = 1, .error = text_copy("interrupted", strlen("interrupted"))};
    run->outcome = LSCHED_INTERRUPTED;
    if (job_has_timeout(job)) timeout_stop(job);
    run_event_ended(job->scheduler->listeners, &event);
}
