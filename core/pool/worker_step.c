#include "core/pool/worker_step.h"

#include "core/base/waiter.h"
#include "core/pool/task_ops.h"
#include "core/pool/workers.h"

/* A worker with due tasks of its own looks this often at the others' local queues. It takes from
 * one that has not moved since, or is far behind; if it took more readily, saturated workers would
 * trade tasks all the time. */
#define SURVEY_INTERVAL LSCHED_MILLISECOND
#define FAR_BEHIND (100 * LSCHED_MILLISECOND)

/* A busy worker also takes new tasks that are due this soon, which keeps the shared heap small. */
#define HORIZON (50 * LSCHED_MILLISECOND)
enum { BATCH = 128 };

/* Called before a worker is lost to a callback, which may block for any length of time. */
static void hand_over_lead(struct worker *worker, bool surveyed) {
    lsched *pool = worker->pool;
    lsched_nanos watched = pool->watched;
    if (watched == WATCHED_ALWAYS) return;
    lsched_nanos due = surveyed
                           ? workers_first_free_queue(pool)->earliest
                           : nanos_min(pool->queues[QUEUE_SHARED].earliest, worker->local.earliest);
    if (due < watched) workers_appoint_leader(pool);
}

static struct run_queue *first_own_queue(struct worker *worker) {
    struct run_queue *first = &worker->pinned, *shared = &worker->pool->queues[QUEUE_SHARED];
    if (worker->local.earliest < first->earliest) first = &worker->local;
    return shared->earliest < first->earliest ? shared : first;
}

/* The queue to take from in place of `own`, which may have nothing due. */
static struct run_queue *survey(struct worker *worker, struct run_queue *own, lsched_nanos now) {
    struct run_queue *other = workers_first_free_queue(worker->pool);
    lsched_nanos theirs = other->earliest, ours = own->earliest, before = worker->last_seen;
    worker->last_seen = theirs;
    if (ours > now) return other;
    return theirs < ours && (theirs == before || theirs < ours - FAR_BEHIND) ? other : own;
}

/* Moves tasks to the worker's local queue, where they stay. Workers then rarely share a lock, and
 * tasks that are neighbours in memory do not share a cache line between two of them. One that has
 * just woken takes a single task, which is then not kept waiting. Returns where to take from. */
static struct run_queue *steal_batch(struct worker *worker, struct run_queue *from,
                                     lsched_nanos now) {
    struct run_queue *to = &worker->local;
    bool busy = worker->idle_since == LSCHED_NEVER, fresh = from->index == QUEUE_SHARED;
    spinlock_acquire(&(from->index < to->index ? from : to)->lock);
    spinlock_acquire(&(from->index < to->index ? to : from)->lock);
    run_queue_transfer_batch(from, to, busy ? BATCH : 1, now, busy && fresh ? now + HORIZON : 0);
    run_queue_publish(to);
    run_queue_publish(from);
    spinlock_release(&from->lock);
    spinlock_release(&to->lock);
    return to->earliest <= now ? to : from;
}

/* `worker` is NULL on a thread that serves one queue and has no part in leading. */
static bool run_first(lsched *pool, struct run_queue *queue, lsched_nanos now, lsched_place place,
                      struct worker *worker, bool surveyed) {
    struct lsched_run run;
    spinlock_acquire(&queue->lock);
    struct task *task = run_queue_begin(queue, now, &run);
    run_queue_publish(queue);
    spinlock_release(&queue->lock);
    if (!task) return false;

    if (worker) hand_over_lead(worker, surveyed);
    run.pool = pool;
    run.place = place;
    task->fn(task->data, &run);
    task_finish(pool, task, &run, worker);
    return true;
}

/* Runs one due task. False if there is none. */
static bool worker_step(struct worker *worker) {
    if (worker->pool->phase >= PHASE_DRAINED) return false;
    bool takes_free = worker_takes_free_tasks(worker);
    struct run_queue *queue = takes_free ? first_own_queue(worker) : &worker->pinned;
    lsched_nanos due = queue->earliest, now = nanos_coarse();
    if (due > now - PLAINLY_LATE) now = nanos_now();

    bool surveyed = due > now || now >= worker->next_survey;
    if (surveyed) worker->next_survey = now + SURVEY_INTERVAL;
    if (surveyed && takes_free) queue = survey(worker, queue, now);
    if (queue->earliest > now) return false;
    if (queue != &worker->pinned && queue != &worker->local)
        queue = steal_batch(worker, queue, now);
    /* If another worker was quicker, the survey is still owed. */
    if (!run_first(worker->pool, queue, now, worker->number, worker, surveyed))
        worker->next_survey = 0;
    return true;
}

void worker_run_due_tasks(struct worker *worker) {
    while (worker_step(worker)) worker->idle_since = LSCHED_NEVER;
}

bool lsched_serve(lsched *pool, lsched_place place, lsched_nanos limit) {
    struct run_queue *queue =
        place == LSCHED_HOME ? &pool->queues[QUEUE_HOME] : &pool_worker(pool, place)->pinned;
    lsched_nanos earliest = queue->earliest;
    if (earliest > limit || earliest == LSCHED_NEVER) return false;
    /* A run that is skipped changes the queue too, and the caller should look again. */
    return run_first(pool, queue, pool_now(pool), place, NULL, false) ||
           queue->earliest != earliest;
}

void lsched_help(lsched *pool, int worker, lsched_nanos deadline) {
    struct worker *helper = pool_worker(pool, worker);
    if (!worker_step(helper)) workers_sleep(helper, deadline);
    hand_over_lead(helper, true);
}

void lsched_nudge(lsched *pool, int worker) {
    waiter_wake(pool_worker(pool, worker)->waiter);
}

lsched_nanos lsched_home_due(lsched *pool) {
    return pool->queues[QUEUE_HOME].earliest;
}

size_t lsched_home_count(lsched *pool) {
    return run_queue_members(&pool->queues[QUEUE_HOME]);
}

size_t lsched_list_home(lsched *pool, void **data, size_t capacity) {
    struct run_queue *home = &pool->queues[QUEUE_HOME];
    spinlock_acquire(&home->lock);
    size_t count = run_queue_list(home, data, capacity);
    spinlock_release(&home->lock);
    return count;
}

static void move_clock_to(lsched *pool, lsched_nanos instant) {
    if (instant > pool->virtual_now) pool->virtual_now = instant;
}

enum lsched_status lsched_advance(lsched *pool, lsched_nanos duration) {
    lsched_nanos until = nanos_after(pool->virtual_now, duration);
    if (!pool->virtual_clock || until == LSCHED_NEVER) return LSCHED_INVALID;
    for (lsched_nanos due; (due = lsched_home_due(pool)) <= until;) {
        move_clock_to(pool, due);
        lsched_serve(pool, LSCHED_HOME, until);
    }
    move_clock_to(pool, until);
    return LSCHED_OK;
}
