#include "host/dispatch/budget.h"

#include "core/base/nanos.h"
#include "host/bytecode/code.h"
#include "host/bytecode/lua_internals.h"
#include "host/dispatch/dispatch_state.h"
#include "host/job/job_table.h"

/* Moving may take one part in this many of the time that passes, and this much can be saved up. */
enum { SHARE = 16 };
#define RESERVE (20 * LSCHED_MILLISECOND)

/* What planning does not show: waking a worker and being woken, and each job's way there. Building
 * the copy takes about as long as planning. */
#define HAND_OVER (40 * LSCHED_MICROSECOND)
#define PER_JOB (2 * LSCHED_MICROSECOND)

/* What one step of an allowance costs in all. */
enum { STEP_NANOSECONDS = 200 };

/* Enough for a table of 100,000 entries; and, past the budget, for one of 10,000. */
enum { BASE_STEPS = 450 * 1000, SPENT_STEPS = 60 * 1000 };

#define SLOW (200 * LSCHED_MICROSECOND)
#define MOST_EARNED (10 * LSCHED_SECOND)

static struct budget *budget_of(const struct job *job) {
    return &job->home->dispatch->budget;
}

static struct site_costs *costs_for(struct budget *budget, const struct text *name) {
    return &budget->sites[name->hash % BUDGET_SITES];
}

static struct site_costs *costs_of(const struct job *job) {
    return costs_for(budget_of(job), job->name);
}

static bool is_exempt(const struct site_costs *costs, const struct scheduler *scheduler) {
    return costs->must_move || scheduler->memory_limit < LUA_MAXINTEGER ||
           hooks_have(&scheduler->hooks, HOOK_ON_WORKER_START);
}

bool budget_must_move(lua_State *L, const struct job *job, const struct text **seen) {
    if (is_exempt(costs_of(job), job->scheduler)) return true;
    if (job->name == *seen) return false;
    *seen = job->name;
    job_table_push_function(L, job);
    const struct code *code = prototype_if_lua(L, -1) ? code_of(L, -1) : NULL;
    bool names_worker = false;
    for (uint32_t i = 0; code && i < code->bytecode.constants.count; i++)
        names_worker |= slice_is(code->bytecode.constants.items[i], "worker");
    lua_pop(L, 1);
    return names_worker;
}

/* Its first verdict may hold for all its runs. */
static bool is_new_and_periodic(const struct job *job) {
    return job->kind != LSCHED_ONCE && job->placement == PLACE_UNDECIDED;
}

static bool is_spent(const struct budget *budget, lsched_nanos now) {
    return budget->spent_until - now >= RESERVE * SHARE;
}

/* One slow run speaks for all the jobs that wait behind it. One among many quick runs, which may
 * only have met the collector, speaks for itself. */
static lsched_nanos expected_saving(const struct site_costs *costs, uint32_t count) {
    if (count <= 1 || costs->stays >= count) return costs->earned;
    return costs->earned / (costs->stays ? costs->stays : 1) * count;
}

static bool can_pay(const struct budget *budget, const struct site_costs *costs,
                    const struct scheduler *scheduler, lsched_nanos now, lsched_nanos cost) {
    return cost == 0 || !is_spent(budget, now) ||
           expected_saving(costs, costs->last_count) + budget->earned > cost ||
           is_exempt(costs, scheduler);
}

bool budget_allows(const struct job *job, lsched_nanos now) {
    const struct site_costs *costs = costs_of(job);
    return can_pay(budget_of(job), costs, job->scheduler, now, costs->last_cost) ||
           is_new_and_periodic(job);
}

bool budget_allows_hand_over(const struct job *job, lsched_nanos now) {
    return can_pay(budget_of(job), costs_of(job), job->scheduler, now, HAND_OVER);
}

bool budget_allows_site(struct state *home, const struct scheduler *scheduler,
                        const struct text *name) {
    struct budget *budget = &home->dispatch->budget;
    const struct site_costs *costs = costs_for(budget, name);
    return can_pay(budget, costs, scheduler, nanos_coarse(), costs->last_cost);
}

int64_t budget_base_steps(const struct job *job, lsched_nanos now) {
    return is_spent(budget_of(job), now) ? SPENT_STEPS : BASE_STEPS;
}

/* A run earns a quarter of its time, and moving it saves half. */
int64_t budget_earned_steps(const struct job *job, uint32_t count) {
    return 2 * expected_saving(costs_of(job), count) / count / STEP_NANOSECONDS;
}

void budget_note_stay(const struct job *job) {
    struct site_costs *costs = costs_of(job);
    costs->stays += costs->stays < costs->last_count;
}

uint32_t budget_batch_size(const struct job *job) {
    enum { LEAST = 512 };
    if (is_new_and_periodic(job)) return UINT32_MAX;
    lsched_nanos earned = costs_of(job)->earned;
    return LEAST + (earned > 0 ? (uint32_t)(earned / PER_JOB) : 0);
}

/* Returns what is left to pay. */
static lsched_nanos draw(_Atomic lsched_nanos *earned, lsched_nanos cost) {
    lsched_nanos drawn = nanos_min(*earned, cost);
    *earned -= drawn;
    return cost - drawn;
}

lsched_nanos budget_cost(uint32_t count, lsched_nanos start) {
    return 2 * (nanos_now() - start) + HAND_OVER + count * PER_JOB;
}

void budget_note_move(const struct job *job, lsched_nanos cost) {
    struct site_costs *costs = costs_of(job);
    costs->last_cost = cost;
    costs->last_count = costs->stays = 0;
}

void budget_note_failure(const struct job *job, uint32_t count, int64_t steps) {
    struct site_costs *costs = costs_of(job);
    lsched_nanos cost =
        nanos_min((steps > BASE_STEPS ? steps : BASE_STEPS) * STEP_NANOSECONDS, MOST_EARNED / 2);
    costs->last_count = count;
    if (costs->last_cost < cost) costs->last_cost = cost;
}

void budget_charge_time(const struct job *job, lsched_nanos cost) {
    struct budget *budget = budget_of(job);
    lsched_nanos now = nanos_now();
    budget->spent_until = (budget->spent_until > now ? budget->spent_until : now) + cost * SHARE;
}

void budget_charge(const struct job *job, lsched_nanos cost) {
    budget_charge_time(job, draw(&budget_of(job)->earned, draw(&costs_of(job)->earned, cost)));
}

void budget_charge_hand_over(const struct job *job) {
    budget_note_move(job, HAND_OVER);
    budget_charge(job, HAND_OVER);
}

static void earn(_Atomic lsched_nanos *earned, lsched_nanos amount) {
    if (*earned < MOST_EARNED) *earned += amount;
}

bool budget_note_run(const struct job *job, lsched_nanos start) {
    if (job->scheduler->virtual_clock) return false;
    lsched_nanos took = nanos_now() - start;
    if (took < SLOW) return false;
    earn(&costs_of(job)->earned, took / 4);
    earn(&budget_of(job)->earned, took / SHARE);
    return true;
}

void budget_exempt(const struct job *job) {
    if (!costs_of(job)->must_move) costs_of(job)->must_move = true;
}
