#include "host/command/status/stored_trigger.h"

#include "core/queue/request.h"
#include "host/api/queue/open_queues.h"
#include "host/base/excerpt.h"
#include "host/json/convert.h"

#include <stdlib.h>

#define TIMEOUT (5 * LSCHED_SECOND)

struct asked_queue {
    struct asked_queue *next;
    struct request *request; /* NULL if the queue closed first */
    char label[DB_TEXT_SIZE];
};

struct stored_trigger {
    struct asked_queue *queues;
    size_t handlers;
    lsched_nanos deadline;
    bool lacks_memory;
};

static void add_queue(void *context, const struct queue_status *status) {
    struct stored_trigger *trigger = context;
    struct asked_queue *queue = malloc(sizeof *queue);
    trigger->lacks_memory |= !queue;
    if (!queue) return;
    *queue = (struct asked_queue){.next = trigger->queues};
    snprintf(queue->label, sizeof queue->label, "%s", status->label);
    trigger->queues = queue;
}

struct stored_trigger *stored_trigger_start(const struct script_stats *script_stats,
                                            const char *name, size_t handlers) {
    struct stored_trigger *trigger = malloc(sizeof *trigger);
    if (!trigger) return NULL;
    *trigger = (struct stored_trigger){.handlers = handlers, .deadline = nanos_now() + TIMEOUT};
    struct host *host = script_stats_current_host(script_stats);
    if (host) open_queues_each(host, add_queue, trigger);
    for (struct asked_queue *queue = trigger->queues; queue; queue = queue->next) {
        struct request *request = request_new(REQUEST_WRITE);
        if (!request || !request_add(request, (struct write){WRITE_TRIGGER, .key = name}))
            trigger->lacks_memory = true;
        else if (open_queues_submit(host, queue->label, request))
            queue->request = request;
        if (!queue->request) request_release(request);
    }
    return trigger;
}

bool stored_trigger_is_over(const struct stored_trigger *trigger) {
    for (const struct asked_queue *queue = trigger->queues; queue; queue = queue->next)
        if (queue->request && !queue->request->done) return nanos_now() >= trigger->deadline;
    return true;
}

static json_t *describe(const struct stored_trigger *trigger) {
    json_int_t jobs = 0;
    for (const struct asked_queue *queue = trigger->queues; queue; queue = queue->next) {
        const struct request *request = queue->request;
        if (!request) continue;
        const char *error = request->done ? request->error : "the queue's database does not answer";
        if (*error) return json_pack("{so}", "error", convert_text(error, EXCERPT_ERROR));
        jobs += request->writes->result;
    }
    return json_pack("{sI sI}", "stored", jobs, "matched", (json_int_t)trigger->handlers);
}

json_t *stored_trigger_finish(struct stored_trigger *trigger) {
    json_t *reply = trigger->lacks_memory ? NULL : describe(trigger);
    for (struct asked_queue *queue; (queue = trigger->queues); free(queue)) {
        trigger->queues = queue->next;
        request_release(queue->request);
    }
    free(trigger);
    return reply;
}
