/* The trigger that runs a task once for each stored job of one handler, and records how it went. */
#ifndef CORE_QUEUE_QUEUE_TRIGGER_H
#define CORE_QUEUE_QUEUE_TRIGGER_H

#include "core/pool/trigger.h"
#include "core/queue/prefetch.h"
#include "core/queue/queue.h"

struct queue_trigger_config {
    const char *handler;
    struct handler_options options;
    /* Another host has taken the job of the run in progress. `data` is the task's. It is called
     * under a lock that keeps that run from ending, and must not call the queue. */
    void (*interrupt)(void *data);
};

/* With one reference. NULL if out of memory. Its task must end before the queue is closed. */
struct trigger *queue_trigger_new(lsched *pool, struct queue *queue,
                                  const struct queue_trigger_config *config);

/* The job of the run in progress, on that run's thread. NULL for any other trigger, or for none. */
const struct claim *queue_trigger_claim(const struct trigger *trigger);

/* The rest is called during a run, on its thread. Once a run has snoozed or failed its job, neither
 * its own outcome nor a later call changes that. */

/* The job runs again after `delay`, with no attempt spent. */
void queue_trigger_snooze(struct trigger *trigger, lsched_nanos delay);

/* The job is dead, with that error. */
void queue_trigger_fail(struct trigger *trigger, const char *error, size_t length);

/* What a job that is kept shows if the run succeeds: JSON, or else why there is none. False if out
 * of memory. */
bool queue_trigger_set_result(struct trigger *trigger, const char *json, const char *problem);

#endif
