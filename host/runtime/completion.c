#include "runtime/completion.h"

#include "calendar/appointment.h"
#include "copy/unpack.h"
#include "nanos.h"
#include "runtime/audit.h"
#include "runtime/colony.h"
#include "runtime/departure.h"
#include "runtime/feed.h"
#include "runtime/host.h"
#include "runtime/interrupt.h"
#include "runtime/log.h"
#include "runtime/observer.h"
#include "runtime/result.h"
#include "runtime/scheduler.h"
#include "runtime/timeout.h"

#include <math.h>
#include <string.h>

struct ending {
    struct job *job;
    struct activation *activation; /* NULL if the job's code did not run here */
    struct lsched_run *run;
    int status;
};

static bool will_retry(const struct job *job) {
    return job->policy && job->policy->attempt < job->policy->attempts;
}

/* A periodic task that goes on after errors is done, not failed, when its runs are used up. */
static bool failure_is_final(const struct job *job) {
    return (job->kind == LSCHED_ONCE || job->annex->stop_on_error) && !will_retry(job);
}

/* Pushes the copy that the job ran on. 0 if it ran at home. */
static int push_copy(lua_State *L, const struct job *job) {
    if (job->stage == STAGE_HOME) return 0;
    if (!copy_find(L, job->cargo.parcel, false)) copy_new(L, job->cargo.parcel);
    return lua_gettop(L);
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

static void push_description(lua_State *L, int error) {
    lua_pushcfunction(L, describe_error);
    lua_pushvalue(L, error);
    if (lua_pcall(L, 1, 1, 0) == LUA_OK) return;
    lua_pushfstring(L, "(an error value that is a %s)", luaL_typename(L, error));
    lua_remove(L, -2);
}

/* Without the frame of the host's own call. */
static void push_traceback(lua_State *L, const struct text *traceback) {
    static const char BOTTOM[] = "\n\t[C]: in ?";
    size_t length = traceback->length, bottom = sizeof BOTTOM - 1;
    if (length > bottom && strcmp(traceback->bytes + length - bottom, BOTTOM) == 0)
        length -= bottom;
    lua_pushliteral(L, "\n");
    lua_pushlstring(L, traceback->bytes, length);
}

static int report_failure(lua_State *L) {
    const struct ending *ending = lua_touserdata(L, 1);
    struct job *job = ending->job;
    const int error = 2, message = 3;
    push_description(L, error);
    job_observe_failure(job, lua_tostring(L, message), lua_rawlen(L, message),
                        failure_is_final(job));
    if (feed_of(job) && !feed_of(job)->error) feed_of(job)->error = text_new(L, message);
    if (job->policy && job->policy->attempts > 1)
        lua_pushfstring(L, "failed (attempt %d of %d): ", (int)job->policy->attempt,
                        (int)job->policy->attempts);
    else
        lua_pushliteral(L, "failed: ");
    if (feed_of(job)) lua_pushfstring(L, "job %I: ", (lua_Integer)feed_of(job)->item);
    lua_pushvalue(L, message);
    if (ending->activation && ending->activation->traceback)
        push_traceback(L, ending->activation->traceback);
    lua_concat(L, lua_gettop(L) - message);
    log_failure(job, ending->activation, lua_tostring(L, -1), lua_rawlen(L, -1));
    result_keep_error(L, job, error, message, push_copy(L, job), failure_is_final(job));
    return 0;
}

/* Pops the error. An interrupt that the user asked for is no failure. */
static void fail(struct state *state, struct ending *ending) {
    struct job *job = ending->job;
    if (job->interruption == INTERRUPTION_CANCEL) {
        lua_pop(state->L, 1);
        return;
    }
    ending->run->outcome = LSCHED_FAILED;
    if (state_protect(state, report_failure, ending, 1)) return;
    lua_pop(state->L, 1);
    log_format(&job->scheduler->host->setup, LSCHED_LOG_ERROR, job->name,
               "failed, and its error could not be kept");
}

void completion_fail(struct state *state, struct job *job, struct lsched_run *run) {
    fail(state, &(struct ending){.job = job, .run = run});
}

/* ---- Checking captures ---- */

static bool has_watch(const struct activation *activation) {
    const struct job *job = activation->job;
    return job->cargo.watch ||
           (!activation->on_copy && job->annex->heritage && job->annex->heritage->cargo.watch);
}

/* A job that alone holds what it changed keeps the change: on this worker, or by way of home. */
static int claim(lua_State *L) {
    const struct ending *ending = lua_touserdata(L, 1);
    struct job *job = ending->job;
    if (job->stage != STAGE_LENT)
        colony_found(L, job, ending->activation->state->place);
    else if (ending->status != LUA_YIELD)
        job->annex->loan.changes = changes_pack(L, push_copy(L, job), &job->cargo.root, 1, 0);
    return 0;
}

static int check_cargo(lua_State *L) {
    audit_run(L, lua_touserdata(L, 1));
    return 0;
}

/* False, with the error on the state's stack, if the run changed what it should not have. */
static bool check_captures(struct ending *ending) {
    struct activation *activation = ending->activation;
    struct state *state = activation->state;
    struct job *job = ending->job;
    struct audit own = {.cargo = job->cargo, .original = !activation->on_copy};
    if (activation->on_copy) own.tenure = colony_of(job) ? TENURE_OWNS : TENURE_CLAIMS;
    bool clean = state_protect(state, check_cargo, &own, 0);
    if (own.claimed && !state_protect(state, claim, ending, 0)) {
        if (!clean) lua_remove(state->L, -2);
        return false;
    }
    if (!clean || activation->on_copy || !job->annex->heritage) return clean;

    const struct heritage *heritage = job->annex->heritage;
    struct audit inherited = {heritage->cargo, heritage->original,
                              heritage->colony ? TENURE_OWNS : TENURE_NONE, false};
    return state_protect(state, check_cargo, &inherited, 0);
}

/* ---- Succeeding ---- */

static int keep_results(lua_State *L) {
    const struct ending *ending = lua_touserdata(L, 1);
    struct activation *activation = ending->activation;
    struct job *job = ending->job;
    lua_State *thread = activation->thread;
    bool returned = ending->status == LUA_OK && !activation->raised;
    int count = returned && job->kind == LSCHED_ONCE ? lua_gettop(thread) : 0;

    int source = push_copy(L, job), first = lua_gettop(L) + 1;
    luaL_checkstack(L, count + LUA_MINSTACK, "too many results");
    lua_xmove(thread, L, count);
    if (count > 0) result_keep(L, job, first, source);
    if (source && activation->children.count > 0) departure_children(L, activation, first, source);
    if (source && count > 0 && colony_of(job) && job->annex->result->nodes.count > 1)
        colony_enclose_results(L, job, first);
    return 0;
}

/* Raises the reason why a coroutine stopped without returning. */
static int explain_stop(lua_State *L) {
    const struct ending *ending = lua_touserdata(L, 1);
    if (ending->status == LUA_YIELD)
        return luaL_error(L, "attempt to yield from outside a coroutine");
    if (lua_gettop(ending->activation->thread) == 0)
        return luaL_error(L, "its coroutine was closed");
    lua_xmove(ending->activation->thread, L, 1);
    return lua_error(L);
}

static int raise_timeout(lua_State *L) {
    interrupt_push_error(L, INTERRUPTION_TIMEOUT);
    return lua_error(L);
}

bool completion_review(struct activation *activation, struct lsched_run *run, int status) {
    struct state *state = activation->state;
    struct job *job = activation->job;
    lua_State *thread = activation->thread;
    struct ending ending = {job, activation, run, status};
    bool waiting = status == LUA_YIELD && activation->suspending;
    bool returned = status == LUA_OK && !activation->raised;

    bool sound = !has_watch(activation) || check_captures(&ending);
    if (!sound) {
        activation_set_traceback(activation, NULL);
    } else if (waiting) {
        if (job_try_annex(job) && lsched_move(run->pool, run->id, state->place) == LSCHED_OK)
            return true;
        sound = state_protect(state, raise_out_of_memory, NULL, 0);
    } else if (!returned) {
        sound = state_protect(state, explain_stop, &ending, 0);
    }

    /* Whatever the job made of the interrupt, the flag decides. */
    if (job->policy && job->policy->timeout && timeout_stop(job)) {
        if (!sound) lua_pop(state->L, 1);
        sound = state_protect(state, raise_timeout, NULL, 0);
    }
    bool has_results = sound && job->kind == LSCHED_ONCE && lua_gettop(thread) > 0;
    if (status != LUA_OK) lua_resetthread(thread);
    if (!sound) {
        fail(state, &ending);
        ending.status = LUA_ERRRUN;
    }
    if ((has_results || activation->children.count > 0) &&
        !state_protect(state, keep_results, &ending, 0))
        fail(state, &ending);
    if (state->host->setup.logs_successes && sound && run->outcome == LSCHED_COMPLETED)
        log_success(activation);
    activation_set_traceback(activation, NULL);
    return false;
}

/* ---- Ending ---- */

bool completion_send_home(struct job *job, struct lsched_run *run, enum stage stage) {
    enum lsched_status status = lsched_move(run->pool, run->id, job->home->place);
    if (status == LSCHED_OK)
        job->stage = (uint8_t)stage;
    else
        job_abort(job, lsched_strerror(status));
    return status == LSCHED_OK;
}

static void plan_retry(struct policy *policy, struct lsched_run *run) {
    double growth = fmin(pow(policy->retry_factor, policy->attempt++ - 1), (double)LSCHED_NEVER);
    lsched_nanos delay = nanos_from_seconds(nanos_to_seconds(policy->retry_delay) * growth);
    run->outcome = LSCHED_RETRY;
    run->resume_at = nanos_after(lsched_now(run->pool), nanos_min(delay, policy->max_retry_delay));
}

/* The attempts at one occurrence count as one of the job's `times`. */
static void count_run(struct job *job, struct lsched_run *run) {
    bool failed = run->outcome == LSCHED_FAILED, final = failed && failure_is_final(job);
    uint64_t runs = atomic_load_explicit(&job->runs, memory_order_relaxed) + 1;
    if (failed && job_try_annex(job)) job->annex->failures++;
    atomic_store_explicit(&job->runs, runs, memory_order_release);
    if (failed && will_retry(job)) {
        if (job->annex->times) job->annex->times++;
        plan_retry(job->policy, run);
        return;
    }
    run->last = final || job->kind == LSCHED_ONCE || runs == job->annex->times ||
                (appointment_of(job) && appointment_is_spent(job));
    if (run->last)
        job_decide(job, final ? OUTCOME_FAILED : OUTCOME_DONE);
    else if (job->policy)
        job->policy->attempt = 1;
}

void completion_end_run(struct job *job, struct lsched_run *run, bool body_ran) {
    if (job->stage == STAGE_LENT && job->annex->loan.changes) {
        job->annex->loan.outcome = run->outcome;
        if (completion_send_home(job, run, STAGE_LENT)) {
            run->outcome = LSCHED_SUSPENDED;
            return;
        }
    }
    bool failed = run->outcome == LSCHED_FAILED;
    count_run(job, run);
    const struct scheduler *scheduler = job->scheduler;
    if (scheduler->ledger) scheduler->host->setup.observer->run_ended(scheduler->ledger, job, run);
    struct notice *notice = notice_new(job, failed, body_ran, run->outcome == LSCHED_FAILED);
    if (run->last) {
        /* The hooks should find it ended. */
        if (notice && job_try_annex(job))
            job->annex->notice = notice;
        else
            notice_post(notice);
        return;
    }
    if (appointment_of(job)) appointment_end_run(job, run);
    if (feed_of(job)) feed_of(job)->end(feed_of(job), job, run);
    if (notice) notice_post(notice);

    atomic_store_explicit(&job->running_in, NULL, memory_order_release);
    if (atomic_load_explicit(&job->stage, memory_order_relaxed) == STAGE_LENT)
        completion_send_home(job, run, STAGE_UNPLACED);
    else if (run->resumed && job->placement == PLACE_ANY)
        lsched_move(run->pool, run->id, LSCHED_ANY);
}

static int write_back_loan(lua_State *L) {
    const struct job *job = lua_touserdata(L, 1);
    struct parcel *changes = job->annex->loan.changes;
    if (job->annex->loan.epoch != job->home->epoch && changes->roots.count > 0) {
        uint32_t origin = parcel_node(changes, changes->roots.items[0].node)->origin;
        audit_push_complaint(L, job->cargo.parcel, origin, "the script, which has run since,");
        return lua_error(L);
    }
    unpack_changes(L, changes);
    return 0;
}

void completion_end_loan(struct state *state, struct job *job, struct lsched_run *run) {
    bool kept = state_protect(state, write_back_loan, job, 0);
    parcel_release(job->annex->loan.changes);
    job->annex->loan.changes = NULL;
    /* Now that it is known to write, it stays. Its cargo still serves to unpack its result. */
    job->stage = STAGE_HOME;
    job->placement = PLACE_HOME;
    job->cargo.watch = 0;
    run->outcome = job->annex->loan.outcome;
    if (!kept) completion_fail(state, job, run);
    completion_end_run(job, run, true);
}
