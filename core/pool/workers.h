/* Which worker threads exist, which sleep, and which of those leads.
 *
 * Every sleeping worker sleeps until its own first pinned task. One of them, the leader, also
 * wakes for the first free task; it hands that duty on before it runs anything. Workers with no
 * pinned task lead first, so that a free task rarely holds up a pinned one.
 *
 * Call these with no lock held. */
#ifndef CORE_POOL_WORKERS_H
#define CORE_POOL_WORKERS_H

#include "core/pool/pool.h"

/* Starts a worker if there is none. The last one stays while a free queue has a task, so whoever
 * finds `alive` above zero under the shared queue's lock may leave a task there. */
enum lsched_status workers_ensure(lsched *pool);

/* Starts that worker if need be and keeps it from retiring until workers_unhold. */
enum lsched_status workers_hold(lsched *pool, int number);
void workers_unhold(lsched *pool, int number);

/* Wakes or starts a worker if none would be awake in time for the first free task. */
void workers_appoint_leader(lsched *pool);

/* Lets that many extra workers start, until some worker runs out of work. Unlike the others, call
 * this under the pool's lock. */
void workers_allow_extra(lsched *pool, int count);

/* Sleeps until there may be work, or until `deadline`. */
void workers_sleep(struct worker *worker, lsched_nanos deadline);

/* The free queue with the earliest deadline. */
struct run_queue *workers_first_free_queue(lsched *pool);

/* Joins the workers of a drained pool. */
void workers_join(lsched *pool);

#endif
