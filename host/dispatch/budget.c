#include "host/dispatch/budget.h"

#include "core/base/nanos.h"
#include "host/dispatch/dispatch_state.h"

/* Moving may take one part in this many of the time that passes, and this much can be saved up. */
enum { SHARE = 16 };
#define RESERVE (20 * LSCHED_MILLISECOND)

/* What planning does not show: waking a worker and being woken, and each job's way there. Building
 * the copy takes about as long as planning. */
#define HAND_OVER (40 * LSCHED_MICROSECOND)
#define PER_JOB (2 * LSCHED_MICROSECOND)

#define SLOW (200 * LSCHED_MICROSECOND)
#define MOST_EARNED (10 * LSCHED_SECOND)

static struct budget *budget_of(const struct job *job) {
    return &job->home->dispatch->budget;
}

static struct account *account_of(const struct job *job) {
    return &budget_of(job)->accounts[job->name->hash % BUDGET_ACCOUNTS];
}

bool budget_is_exempt(const struct job *job) {
    const struct scheduler *scheduler = job->scheduler;
    return account_of(job)->must_move || scheduler->memory_limit < LUA_MAXINTEGER ||
           hooks_have(&scheduler->hooks, HOOK_ON_WORKER_START);
}

/* Its first verdict may hold for all its runs. */
static bool is_new_and_periodic(const struct job *job) {
    return job->kind != LSCHED_ONCE && job->placement == PLACE_UNDECIDED;
}

bool budget_allows(const struct job *job, lsched_nanos now) {
    const struct budget *budget = budget_of(job);
    const struct account *account = account_of(job);
    return budget->spent_until - now < RESERVE * SHARE ||
           account->earned + budget->earned > account->last_cost || account->last_cost == 0 ||
           budget_is_exempt(job) || is_new_and_periodic(job);
}

uint32_t budget_batch_size(const struct job *job) {
    enum { LEAST = 512 };
    if (is_new_and_periodic(job)) return UINT32_MAX;
    lsched_nanos earned = account_of(job)->earned;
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
    account_of(job)->last_cost = cost;
}

void budget_charge(const struct job *job, lsched_nanos cost) {
    struct budget *budget = budget_of(job);
    lsched_nanos now = nanos_now(),
                 unpaid = draw(&budget->earned, draw(&account_of(job)->earned, cost));
    budget->spent_until = (budget->spent_until > now ? budget->spent_until : now) + unpaid * SHARE;
}

static void earn(_Atomic lsched_nanos *earned, lsched_nanos amount) {
    if (*earned < MOST_EARNED) *earned += amount;
}

bool budget_note_run(const struct job *job, lsched_nanos start) {
    if (job->scheduler->virtual_clock) return false;
    lsched_nanos took = nanos_now() - start;
    if (took < SLOW) return false;
    earn(&account_of(job)->earned, took / 4);
    earn(&budget_of(job)->earned, took / SHARE);
    return true;
}

void budget_exempt(const struct job *job) {
    if (!account_of(job)->must_move) account_of(job)->must_move = true;
}
