#include "host/job/run.h"

#include "host/copy/unpack.h"
#include "host/job/closure_template.h"
#include "host/job/completion.h"
#include "host/job/hooks.h"
#include "host/job/job_table.h"
#include "host/job/late_warnings.h"
#include "host/job/timeout.h"
#include "host/vm/interrupt.h"
#include "host/vm/stdlib_output.h"

/* ---- The bottom of the job's coroutine, which holds the handler, function and task ---- */

static int keep_traceback(lua_State *L) {
    struct activation *activation = state_current(state_of(L));
    luaL_traceback(L, L, NULL, 1);
    activation_set_traceback(activation, text_new(L, -1));
    lua_settop(L, 1);
    return 1;
}

/* Returns the job's results, or its error. */
static int after_call(lua_State *L, int status, lua_KContext unused) {
    (void)unused;
    if (status != LUA_OK && status != LUA_YIELD) state_current(state_of(L))->raised = true;
    return lua_gettop(L) - 1;
}

static int call_job(lua_State *L) {
    return after_call(L, lua_pcallk(L, lua_gettop(L) - 2, LUA_MULTRET, 1, 0, after_call), 0);
}

/* In place of call_job, with the sample of the job's template for its function, and the job on top.
 */
static int call_template_job(lua_State *L) {
    const struct job *job = lua_touserdata(L, -1);
    lua_pop(L, 1);
    template_instantiate(L, job->running_in->templates, job, lua_iscfunction(L, 2) ? 3 : 2);
    return call_job(L);
}

static int after_body(lua_State *L, int status, lua_KContext unused) {
    (void)status, (void)unused;
    return lua_gettop(L);
}

static int after_before_run(lua_State *L, int status, lua_KContext unused) {
    state_current(state_of(L))->event.body_ran = true;
    lua_callk(L, 1, LUA_MULTRET, 0, after_body);
    return after_body(L, status, unused);
}

/* Called in place of the job's function, which is its argument, if there is a before_run hook. */
static int call_with_hook(lua_State *L) {
    struct activation *activation = state_current(state_of(L));
    activation->event.body_ran = false;
    lua_settop(L, 1);
    job_table_push_handle(L, activation->job);
    if (hooks_push_before_run(L, activation->job->scheduler,
                              activation_parent_captures(activation).captures.snapshot)) {
        lua_pushvalue(L, 2);
        lua_callk(L, 1, 0, 0, after_before_run);
    }
    return after_before_run(L, LUA_OK, 0);
}

/* ---- Starting ---- */

static bool runs_on_copy(const struct job *job) {
    return atomic_load_explicit(&job->stage, memory_order_relaxed) != STAGE_HOME;
}

static bool push_original(lua_State *L, const struct job *job) {
    job_table_push_function(L, job);
    return !job->wants_handle || job_table_push_known(L, job);
}

static bool push_copied(lua_State *L, const struct state *state, struct job *job) {
    if (state->activations->hot != job->captures.snapshot) return false;
    bool built = lua_rawgeti(state->activations->hot_objects, 1, job->captures.root) != LUA_TNIL;
    lua_xmove(state->activations->hot_objects, L, 1);
    return built && (!job->wants_handle || shareable_push_known(L, &job->base));
}

/* Sets the coroutine's stack up, if that takes no allocation. */
static bool push_call(lua_State *L, const struct state *state, struct job *job) {
    lua_pushcfunction(L, job->closure_template ? call_template_job : call_job);
    lua_pushcfunction(L, keep_traceback);
    if (hooks_have(&job->scheduler->hooks, HOOK_BEFORE_RUN)) lua_pushcfunction(L, call_with_hook);
    bool pushed = runs_on_copy(job) ? push_copied(L, state, job) : push_original(L, job);
    if (!pushed) lua_settop(L, 0);
    if (pushed && job->closure_template) lua_pushlightuserdata(L, job);
    return pushed;
}

static void make_hot(lua_State *L, struct state *state, int index) {
    const struct copy *copy = lua_touserdata(L, index);
    lua_settop(state->activations->hot_objects, 0);
    templates_forget(state->templates);
    lua_getiuservalue(L, index, COPY_OBJECTS);
    lua_xmove(L, state->activations->hot_objects, 1);
    state->activations->hot = snapshot_retain_weak(copy->snapshot);
    state->activations->hot_has_strings = copy->has_strings;
}

/* Builds what push_call lacked, and calls it for the first spare activation. */
static int prepare(lua_State *L) {
    struct job *job = lua_touserdata(L, 1);
    struct state *state = job->running_in;
    if (!state->activations->spares) activation_create(L, state);
    if (runs_on_copy(job)) {
        snapshot_release_weak(state->activations->hot);
        state->activations->hot = NULL;
        copy_open(L, job->captures.snapshot);
        unpack_value(L, 2, node_value(job->captures.root));
        unpack_value(L, 2, job->captures.snapshot->before_run);
        make_hot(L, state, 2);
        if (job->wants_handle) shareable_push(L, &job->base);
    } else if (job->wants_handle) {
        job_table_push_handle(L, job);
    }
    push_call(state->activations->spares->thread, state, job);
    return 0;
}

static int start_timer(lua_State *L) {
    enum lsched_status status = timeout_start(lua_touserdata(L, 1));
    if (status == LSCHED_OK) return 0;
    return luaL_error(L, "cannot start its timeout: %s", lsched_strerror(status));
}

/* NULL if it fails, with the error on the state's stack. */
static struct activation *start(struct state *state, struct job *job) {
    struct activation *activation = state->activations->spares;
    if (!activation || !push_call(activation->thread, state, job)) {
        if (!state_protect(state, prepare, job, 0)) return NULL;
        activation = state->activations->spares;
    }
    if (job_has_timeout(job) && !state_protect(state, start_timer, job, 0)) {
        lua_settop(activation->thread, 0);
        return NULL;
    }
    if (job->kind != LSCHED_ONCE && !job->extra->warm[0]) {
        job->extra->warm[0] = lua_topointer(activation->thread, 3);
        job->extra->warm[1] = lua_topointer(activation->thread, 4);
        if (!job->extra->warm[1]) job->extra->warm[1] = lua_upvalueid(activation->thread, 3, 1);
    }
    state->activations->spares = activation->next_spare;
    state->activations->spare_count--;
    activation->job = job;
    activation->interruptible.why = &job->interruption;
    activation->interruptible.watched = false;
    if (job_has_timeout(job)) interrupt_watch(&state->vm, &activation->interruptible);
    activation->on_copy = runs_on_copy(job);
    activation->raised = false;
    activation->has_strings = activation->on_copy
                                  ? state->activations->hot_has_strings
                                  : job->born_in_job && job->extra->parent_captures.has_strings;
    return activation;
}

/* ---- Running ---- */

static void suspend(struct activation *activation, struct lsched_run *run) {
    activation->job->extra->activation = activation;
    activation_keep_children(activation);
    run->outcome = LSCHED_SUSPENDED;
    run->resume_at = activation->resume_at;
}

/* As run_job. */
static bool resume(struct activation *activation, struct lsched_run *run, struct run_event *ended) {
    struct state *state = activation->state;
    lua_State *thread = activation->thread;
    if (run->resumed) activation->job->extra->activation = NULL;
    activation->event.run = run;
    activation->suspending = false;
    activation_swap_strings(activation, true);
    struct interruptible *outer = interrupt_switch(&state->vm, &activation->interruptible);

    int results = 0, status = LUA_ERRRUN;
    vm_limit_memory(&state->vm, atomic_load_explicit(&activation->job->scheduler->memory_limit,
                                                     memory_order_relaxed));
    /* A script can get hold of this coroutine, and end it while it is suspended. */
    if (!run->resumed || lua_status(thread) == LUA_YIELD)
        status = lua_resume(thread, NULL, run->resumed ? 0 : lua_gettop(thread) - 1, &results);
    vm_limit_memory(&state->vm, NO_MEMORY_LIMIT);
    bool suspended = completion_review(activation, status);

    stdlib_flush_streams(&state->vm);
    interrupt_switch(&state->vm, outer);
    activation_swap_strings(activation, false);
    late_warnings_note_run(state, activation->job, run);
    if (suspended) {
        suspend(activation, run);
        return false;
    }
    template_end_run(state->templates, activation->job);
    *ended = activation->event;
    activation->event.error = activation->event.traceback = NULL;
    activation_recycle(activation, status == LUA_OK && !activation->interruptible.raised_at);
    return true;
}

static bool take_turn(struct job *job, struct lsched_run *run) {
    struct trigger *trigger = job->extra->trigger;
    enum trigger_verdict verdict = trigger_begin(trigger, run);
    if (verdict == TRIGGER_SPENT) job_decide(job, OUTCOME_DONE);
    if (verdict == TRIGGER_RUN && trigger->item.attempt) {
        job->options->retry.attempt = trigger->item.attempt;
        job->options->retry.attempts = trigger->item.attempts;
    }
    return verdict == TRIGGER_RUN;
}

bool run_job(struct state *state, struct job *job, struct lsched_run *run,
             struct run_event *ended) {
    if (run->resumed) return resume(job->extra->activation, run, ended);
    if (job->extra->trigger && !take_turn(job, run)) return false;
    /* Whoever cancels sets the outcome and then looks here, so one of us sees the other. */
    job->running_in = state;
    if (job->outcome != OUTCOME_NONE) {
        job->running_in = NULL;
        run->outcome = LSCHED_DEFERRED;
        lsched_cancel(run->pool, run->id);
        return false;
    }
    late_warnings_check_start(state, job, run);
    *ended = (struct run_event){job, run, .began = run->started};
    run_event_began(job->scheduler->listeners, ended);
    struct activation *activation = start(state, job);
    if (!activation) {
        completion_fail(state, ended);
        return true;
    }
    activation->event = (struct run_event){job, run, run->started, .body_ran = true};
    return resume(activation, run, ended);
}
