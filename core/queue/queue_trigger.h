/* The trigger that runs a task once for each stored job of one handler, and records how it went. */
#ifndef CORE_QUEUE_QUEUE_TRIGGER_H
#define CORE_QUEUE_QUEUE_TRIGGER_H

#include "core/pool/trigger.h"
#include "core/queue/claim.h"
#include "core/queue/queue.h"

struct queue_trigger_config {
    const char *handler;
    int64_t attempts;
    /* Another host has taken the job of the run in progress. `data` is the task's. It is called
     * under a lock that keeps that run from ending, and must not call the queue. */
    void (*interrupt)(void *data);
};

/* With one reference. NULL if out of memory. Its task must end before the queue is closed. */
struct trigger *queue_trigger_new(lsched *pool, struct queue *queue,
                                  const struct queue_trigger_config *config);

/* The job of the run in progress, on that run's thread. NULL for any other trigger, or for none. */
const struct claim *queue_trigger_claim(const struct trigger *trigger);

#endif
