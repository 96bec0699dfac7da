#include "worker.h"

#include "crew.h"
#include "tasks.h"
#include "waiter.h"

/* A busy worker looks this often at the others' loose queues, and takes from one that is this
 * far behind its own. Without the margin two saturated workers would trade tasks all the time. */
#define SURVEY_INTERVAL (100 * LSCHED_MICROSECOND)
#define STEAL_MARGIN LSCHED_MILLISECOND

/* Called before a worker is lost to a callback, which may block for any length of time. */
static void hand_over(struct worker *worker, bool surveyed) {
    lsched *pool = worker->pool;
    lsched_nanos watched = pool->watched;
    if (watched == WATCHED_ALWAYS) return;
    lsched_nanos due = surveyed
                           ? crew_first_free_queue(pool)->earliest
                           : nanos_min(pool->queues[QUEUE_SHARED].earliest, worker->loose.earliest);
    if (due < watched) crew_appoint_leader(pool);
}

static struct queue *choose_queue(struct worker *worker, lsched_nanos now, bool *surveyed) {
    lsched *pool = worker->pool;
    struct queue *choice = &worker->pinned, *shared = &pool->queues[QUEUE_SHARED];
    *surveyed = now >= worker->next_survey;
    if (*surveyed) worker->next_survey = now + SURVEY_INTERVAL;
    if (worker->number > pool->limit || (queue_members(choice) && pool->has_spare))
        return choice->earliest <= now ? choice : NULL;

    if (worker->loose.earliest < choice->earliest) choice = &worker->loose;
    if (shared->earliest < choice->earliest) choice = shared;
    lsched_nanos own = choice->earliest;
    if (own <= now && !*surveyed) return choice;

    struct queue *other = crew_first_free_queue(pool);
    if (other->earliest <= (own <= now ? own - STEAL_MARGIN : now)) {
        worker->next_survey = now;
        return other;
    }
    return own <= now ? choice : NULL;
}

/* `worker` is NULL on a thread that serves one queue and has no part in leading. */
static bool run_first(lsched *pool, struct queue *queue, lsched_nanos now, lsched_place place,
                      struct worker *worker, bool surveyed) {
    struct lsched_run run;
    pthread_mutex_lock(&queue->lock);
    struct task *task = queue_begin(queue, now, &run);
    queue_publish(queue);
    pthread_mutex_unlock(&queue->lock);
    if (!task) return false;

    if (worker) hand_over(worker, surveyed);
    run.pool = pool;
    run.place = place;
    task->fn(task->data, &run);
    tasks_finish(pool, task, &run, worker);
    return true;
}

bool worker_step(struct worker *worker) {
    if (worker->pool->phase >= PHASE_DRAINED) return false;
    lsched_nanos now = nanos_now();
    bool surveyed;
    struct queue *queue = choose_queue(worker, now, &surveyed);
    if (!queue) return false;
    /* Another worker was quicker, so the survey is still owed. */
    if (!run_first(worker->pool, queue, now, worker->number, worker, surveyed))
        worker->next_survey = now;
    return true;
}

bool lsched_serve(lsched *pool, lsched_place place, lsched_nanos limit) {
    struct queue *queue =
        place == LSCHED_HOME ? &pool->queues[QUEUE_HOME] : &pool_worker(pool, place)->pinned;
    lsched_nanos earliest = queue->earliest;
    if (earliest > limit || earliest == LSCHED_NEVER) return false;
    return run_first(pool, queue, pool_now(pool), place, NULL, false);
}

void lsched_help(lsched *pool, int worker, lsched_nanos deadline) {
    struct worker *helper = pool_worker(pool, worker);
    if (!worker_step(helper)) crew_rest(helper, deadline);
    hand_over(helper, true);
}

void lsched_nudge(lsched *pool, int worker) {
    waiter_ring(pool_worker(pool, worker)->waiter);
}

lsched_nanos lsched_home_due(lsched *pool) {
    return pool->queues[QUEUE_HOME].earliest;
}

size_t lsched_home_count(lsched *pool) {
    return queue_members(&pool->queues[QUEUE_HOME]);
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
