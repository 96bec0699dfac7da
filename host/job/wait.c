#include "host/job/wait.h"

#include "core/base/nanos.h"
#include "core/base/platform.h"
#include "core/base/waiter.h"
#include "host/job/activation.h"
#include "host/job/dispatcher.h"
#include "host/job/fork.h"
#include "host/job/hooks.h"
#include "host/job/job_table.h"
#include "host/job/late_warnings.h"
#include "host/job/poll_fd.h"
#include "host/job/reload_hooks.h"
#include "host/job/stuck_waits.h"
#include "host/vm/interrupt.h"

#include <string.h>

#define POLL_INTERVAL (5 * LSCHED_MILLISECOND)

/* Waits that cannot yield nest on the C stack. Lua allows each job its own 200 levels of C calls,
 * which through string.gsub take over 400 KB. */
enum { MAX_NESTING = 48, STACK_FOR_A_JOB = 768 * 1024 };

enum { MAX_SPARES = 8, SPARE_ROOM = 4 * sizeof(struct watcher) };

static int end_wait(lua_State *L) {
    struct wait *wait = lua_touserdata(L, 1);
    if (wait->parked) wait->state->waits.parked--;
    wait->parked = false;
    if (wait->close) wait->close(wait);
    wait->close = NULL;
    while (wait->count > 0) {
        struct watcher *watcher = &wait->watchers[--wait->count];
        if (wait->count < wait->watching) job_unwatch(watcher);
        if (watcher->job->home == wait->state) watcher->job->awaited_at_home = false;
        if (wait->cancels && !watcher->job->ended) job_cancel(watcher->job, true);
        shareable_release(&watcher->job->base);
    }
    /* The collector calls with one argument, and closing with two. */
    struct state *state = wait->is_reusable && lua_gettop(L) == 2 ? state_find(L) : NULL;
    if (!state || lua_gettop(state->waits.spares) == MAX_SPARES) return 0;
    wait->is_reusable = false;
    lua_settop(L, 1);
    lua_xmove(L, state->waits.spares, 1);
    return 0;
}

/* Making a box would be a third of the cost of a wait, so small ones are used again. */
static struct wait *push_wait(lua_State *L, const struct state *state, size_t size) {
    static const struct box_type BOX = {end_wait, 0};
    struct wait *wait;
    if (size <= SPARE_ROOM && lua_gettop(state->waits.spares) > 0) {
        lua_xmove(state->waits.spares, L, 1);
        wait = memset(lua_touserdata(L, -1), 0, sizeof *wait + size);
    } else {
        wait = box_new(L, sizeof *wait + (size > SPARE_ROOM ? size : SPARE_ROOM), &BOX);
    }
    wait->is_reusable = size <= SPARE_ROOM;
    lua_toclose(L, -1);
    return wait;
}

static bool can_suspend(lua_State *L, const struct activation *current) {
    return current && current->thread == L && lua_isyieldable(L);
}

static void check_may_wait(lua_State *L, const struct state *state) {
    if (state->job_table->planning) luaL_error(L, "cannot wait while jobs are being placed");
    if (state->waits.updating) luaL_error(L, "the function given to store:update must not wait");
    if (state->scheduler && !state_current(state))
        luaL_error(L, "a worker can wait only inside a job");
}

static void end_if_dry_run(lua_State *L, struct state *state, bool live) {
    struct host *host = state->host;
    if (!host->dry_run) return;
    if (!host->dry_run_done) host->dry_run->wait(L, state, live);
    host->dry_run_done = true;
    state->vm.interrupts.script_why = INTERRUPTION_CANCEL;
    interrupt_check(L, &state->vm);
    luaL_error(L, "sched check does not wait");
}

static void tell_reload_hooks(struct state *state, const struct wait *wait) {
    struct reload_hooks *hooks = state->host->reload_hooks;
    if (hooks) hooks->wait(hooks, state, wait);
}

struct wait *wait_begin_with(lua_State *L, struct scheduler *scheduler, lsched_nanos timeout,
                             size_t size) {
    struct state *state = state_of(L);
    const struct activation *current = state_current(state);
    check_may_wait(L, state);
    if (!state->scheduler && !current) fork_notice(L, state->host);
    struct wait *wait = push_wait(L, state, size);
    wait->data = wait->watchers;
    wait->state = state;
    wait->subject = scheduler;
    wait->clock = current ? current->job->scheduler : scheduler;
    wait->deadline = wait->give_up_at = LSCHED_NEVER;
    if (timeout != LSCHED_NEVER)
        wait->deadline = nanos_after(lsched_now(wait->clock->pool), timeout);
    wait->waker.vm = &state->vm;
    wait->waker.pool = wait->clock->pool;
    if (can_suspend(L, current)) wait->waker.task = current->job->id;
    return wait;
}

struct wait *wait_begin(lua_State *L, struct scheduler *scheduler, lsched_nanos timeout,
                        uint32_t jobs) {
    return wait_begin_with(L, scheduler, timeout, jobs * sizeof(struct watcher));
}

void wait_watch(struct wait *wait, struct job *job) {
    wait->watchers[wait->count++] = (struct watcher){.job = job, .waker = &wait->waker};
    shareable_retain(&job->base);
    if (job->home == wait->state) job->awaited_at_home = true;
}

bool wait_start_watching(struct wait *wait) {
    if (wait->watching == wait->count) return false;
    while (wait->watching < wait->count) job_watch(&wait->watchers[wait->watching++]);
    return true;
}

void wait_park(struct wait *wait) {
    wait->parked = true;
    wait->state->waits.parked++;
    tell_reload_hooks(wait->state, wait);
}

bool wait_has_ended(struct wait *wait) {
    return wait->watchers[0].job->ended;
}

int wait_push_over(lua_State *L, struct wait *wait, bool over) {
    (void)wait;
    lua_pushboolean(L, over);
    return 1;
}

static bool has_progressed(const struct wait *wait) {
    return wait->async_op && wait->async_op->progressed;
}

static lsched_nanos next_look(const struct wait *wait) {
    if (has_progressed(wait)) return lsched_now(wait->clock->pool);
    lsched_nanos limit = nanos_min(wait->deadline, wait->give_up_at);
    /* A <close> handler that waits has only so long. */
    if (!wait->must_poll && !interrupt_pending(&wait->state->vm)) return limit;
    return nanos_min(limit, nanos_after(lsched_now(wait->clock->pool), POLL_INTERVAL));
}

/* ---- The script's thread ---- */

/* Any wait serves every scheduler. A virtual one has work only if it is due already. */
static struct scheduler *first_at_home(const struct host *host, lsched_nanos *due) {
    struct scheduler *first = NULL;
    *due = LSCHED_NEVER;
    for (struct scheduler *each = host->schedulers; each; each = each->next) {
        lsched_nanos next = lsched_home_due(each->pool);
        if (each->virtual_clock) next = next <= lsched_now(each->pool) ? 0 : LSCHED_NEVER;
        if (next >= *due) continue;
        first = each;
        *due = next;
    }
    return first;
}

static bool serve_home(const struct host *host, lsched_nanos limit, lsched_nanos *next_due) {
    for (struct scheduler *each = host->schedulers; each; each = each->next)
        if (hooks_notice_termination(each)) return true;
    struct scheduler *first = first_at_home(host, next_due);
    bool served =
        first && *next_due <= limit &&
        lsched_serve(first->pool, LSCHED_HOME, first->virtual_clock ? LSCHED_NEVER : limit);
    if (host->root->waits.dispatches) host->dispatcher->after_turn(host->root, served);
    return served;
}

static void step_home(struct wait *wait) {
    struct host *host = wait->state->host;
    lsched *pool = wait->clock->pool;
    lsched_nanos until = next_look(wait), due;
    if (wait->clock->virtual_clock && !wait->async_op) {
        /* What jobs have sent each other arrives before any time passes. */
        if (host->readiness) readiness_dispatch(host->readiness);
        if (wait->awaits && wait->is_over(wait)) return;
        lsched_nanos next = nanos_min(lsched_home_due(pool), until);
        if (next != LSCHED_NEVER) {
            lsched_advance(pool, next - lsched_now(pool));
            return;
        }
    }
    if (serve_home(host, until, &due) || wait_start_watching(wait)) return;
    if (host->deadlock.is_possible && wait->state->waits.nesting == 1)
        until = nanos_min(until, stuck_waits_find_deadlock(wait));
    if (!wait->is_deadlocked)
        waiter_sleep(host->root->vm.waiter, nanos_min(due, until), wait->clock->precise);
}

/* Placing a job takes a turn of its own, so each has two. */
static void serve_due(struct host *host, lsched_nanos limit, lsched_nanos stop_at) {
    size_t turns = 1;
    for (struct scheduler *each = host->schedulers; each; each = each->next)
        turns += 2 * lsched_home_count(each->pool);
    for (lsched_nanos due;
         turns-- > 0 && !host->root->vm.interrupts.ctrl_c && serve_home(host, limit, &due);)
        if (stop_at != LSCHED_NEVER && nanos_now() >= stop_at) break;
}

/* ---- Blocking. No Lua error may pass between these two. ---- */

/* Returns the group that the waiting job held, if any, for `leave`. */
static const struct text *enter(struct state *state) {
    const struct text *group = state->group_holder.name;
    if (group) group_lock_release(state->host->groups, &state->group_holder);
    vm_limit_memory(&state->vm, NO_MEMORY_LIMIT);
    if (state_current(state)) activation_swap_strings(state_current(state), false);
    if (state->waits.nesting++ > 0 || state->scheduler) return group;
    state->waits.count++;
    if (!state->vm.owned) interrupt_claim_thread(&state->vm);
    return group;
}

static void leave(struct state *state, const struct text *group) {
    if (group) group_lock_acquire(state->host->groups, &state->group_holder, group);
    state->epoch++;
    if (state_current(state)) {
        activation_swap_strings(state_current(state), true);
        vm_limit_memory(&state->vm, state_current(state)->job->scheduler->memory_limit);
    } else if (state->vm.memory.script.limit &&
               state->waits.nesting == state->vm.memory.script.nesting + 1) {
        vm_limit_memory(&state->vm, state->vm.memory.script.limit);
    }
    if (--state->waits.nesting > 0 || state->scheduler) return;
    if (!state->vm.owned) interrupt_release_thread(&state->vm);
    state->waits.count++;
    poll_fd_reset(state->host);
    for (struct scheduler *each = state->host->schedulers; each; each = each->next)
        late_warnings_arm(each);
}

static bool is_over(struct wait *wait) {
    return wait->is_over && wait->is_over(wait);
}

static bool is_late(const struct wait *wait) {
    if (has_progressed(wait)) return true;
    return wait->deadline != LSCHED_NEVER && lsched_now(wait->clock->pool) >= wait->deadline;
}

/* Such a job neither suspends nor serves others, since either could move the clock. */
static bool holds_virtual_clock(const struct wait *wait) {
    return wait->async_op && wait->clock->virtual_clock && state_current(wait->state);
}

/* Returns whether the wait is over. */
static bool heed_interrupt(lua_State *L, struct wait *wait) {
    struct state *state = wait->state;
    struct async_op *op = wait->async_op;
    bool over = is_over(wait);
    /* What follows sched.run is meant for the end of the process, not for a reload. */
    if (over && wait->parked && state->host->reload_state == RELOAD_STATE_RETIRED)
        state->vm.interrupts.script_why = INTERRUPTION_CANCEL;
    if (op && interrupt_pending(&state->vm)) {
        if (!over && !op->is_clean_up) over = op->type->cancel(op);
        const struct activation *current = state_current(state);
        if (current && current->job->options)
            current->job->options->timeout.stopping_async_op = !over;
    }
    if (over || !op) interrupt_check(L, &state->vm);
    return over;
}

/* If not, it can still wait for what needs no other job: real time, or an asynchronous operation.
 */
static bool may_run_jobs_inside(lua_State *L, const struct wait *wait) {
    int nesting = wait->state->waits.nesting;
    bool virtual_clock = wait->clock->virtual_clock;
    if (nesting == 0) return true;
    if ((nesting < MAX_NESTING || virtual_clock) && platform_stack_has_room(STACK_FOR_A_JOB))
        return true;
    if (!wait->async_op && (wait->is_over || virtual_clock))
        luaL_error(L, "more than %d jobs are waiting where they cannot yield, as in a coroutine",
                   nesting);
    return false;
}

static int do_nothing(lua_State *L) {
    (void)L;
    return 0;
}

/* Jobs' changes come home only as they end. One that is being cancelled may schedule another. */
static void cancel_every_task(lua_State *L, struct wait *wait) {
    struct scheduler *scheduler = wait->subject;
    wait->deadline = nanos_after(lsched_now(scheduler->pool), scheduler->grace);
    wait->must_poll = true;
    const struct text *group = enter(wait->state);
    for (; !lsched_is_idle(scheduler->pool) && !is_late(wait); step_home(wait)) {
        struct job_list jobs = {0};
        lsched_each(scheduler->pool, job_list_add, &jobs);
        for (size_t i = 0; i < jobs.count; i++) {
            struct job *job = jobs.entries[i].job;
            if (!job->interruption || job->outcome == OUTCOME_NONE) job_cancel(job, true);
        }
        job_list_free(&jobs);
    }
    job_table_drain(L, wait->state);
    leave(wait->state, group);
}

/* The stock interpreter answers Ctrl-C by setting a hook, which raises at the next call. */
static void heed_hook(lua_State *L, struct wait *wait) {
    lua_pushcfunction(L, do_nothing);
    if (lua_pcall(L, 0, 0, 0) == LUA_OK) return;
    if (wait->parked && !wait->state->vm.owned && !wait->clock->virtual_clock)
        cancel_every_task(L, wait);
    lua_error(L);
}

static void block(lua_State *L, struct wait *wait) {
    struct state *state = wait->state;
    bool may_nest = may_run_jobs_inside(L, wait);
    if (state_current(state)) activation_keep_children(state_current(state));
    lua_Hook hook = lua_gethook(L);
    const struct text *group = enter(state);
    do {
        if (holds_virtual_clock(wait))
            waiter_sleep(state->host->root->vm.waiter, has_progressed(wait) ? 0 : LSCHED_NEVER,
                         false);
        else if (!may_nest)
            nanosleep(&(struct timespec){.tv_nsec = LSCHED_MILLISECOND}, NULL);
        else if (state->scheduler)
            lsched_help(state->scheduler->pool, state->vm.place, next_look(wait));
        else
            step_home(wait);
        job_table_drain(L, state);
        if (wait->awaits) stuck_waits_check(wait);
    } while (!is_over(wait) && !is_late(wait) && !wait->is_deadlocked &&
             !interrupt_pending(&state->vm) && lua_gethook(L) == hook &&
             !state->vm.interrupts.ctrl_c);
    /* On a busy machine, what fell due during a sleep may not have had its turn yet. */
    if (!wait->is_over && !state->scheduler && may_nest && !wait->clock->virtual_clock)
        serve_due(state->host, nanos_min(wait->deadline, nanos_now()), LSCHED_NEVER);
    leave(state, group);
    if (lua_gethook(L) != hook) heed_hook(L, wait);
    if (wait->is_deadlocked) luaL_error(L, "the script or a job " DEADLOCK_MESSAGE);
}

static int go_on(lua_State *L, int status, lua_KContext context) {
    (void)status;
    struct wait *wait = (struct wait *)context; // NOLINT(performance-no-int-to-ptr)
    struct state *state = wait->state;
    if (wait->waker.task && !can_suspend(L, state_current(state)))
        return luaL_error(L, "cannot resume a job that is waiting");
    for (;; wait->began = true) {
        if (wait->awaits) stuck_waits_check(wait);
        bool over = heed_interrupt(L, wait);
        if (over || (wait->began && is_late(wait))) {
            job_table_drain(L, state);
            return wait->finish ? wait->finish(L, wait, over) : 0;
        }
        stuck_waits_note_activity(state->host);
        if (wait->waker.task) {
            wait->began = true;
            state_current(state)->wait = wait;
            state_current(state)->suspending = true;
            state_current(state)->resume_at = next_look(wait);
            return lua_yieldk(L, 0, context, go_on);
        }
        block(L, wait);
    }
}

int wait_run(lua_State *L, struct wait *wait) {
    end_if_dry_run(L, wait->state, !wait->parked);
    tell_reload_hooks(wait->state, wait);
    if (wait->state->waits.dispatches && !wait->parked)
        wait->state->host->dispatcher->before_wait(wait->state);
    if (holds_virtual_clock(wait)) wait->waker.task = 0;
    if (state_current(wait->state)) wait_start_watching(wait);
    if (wait->async_op && !wait->async_op->started) {
        interrupt_check(L, &wait->state->vm);
        wait->async_op->started = true;
        wait->async_op->waker = wait->waker;
        wait->async_op->is_clean_up = interrupt_pending(&wait->state->vm) != INTERRUPTION_NONE;
        wait->async_op->type->start(L, wait->async_op);
    }
    return go_on(L, LUA_OK, (lua_KContext)wait);
}

void wait_poll(lua_State *L, struct state *root, lsched_nanos budget) {
    check_may_wait(L, root);
    end_if_dry_run(L, root, true);
    tell_reload_hooks(root, NULL);
    stuck_waits_note_activity(root->host);
    if (root->waits.dispatches) root->host->dispatcher->before_wait(root);
    lsched_nanos now = nanos_now();
    const struct text *group = enter(root);
    serve_due(root->host, now, nanos_after(now, budget));
    job_table_drain(L, root);
    leave(root, group);
}
