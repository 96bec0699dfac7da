#include "core/queue/queue_trigger.h"

#include "core/base/utf8.h"
#include "core/queue/prefetch.h"

#include <stdlib.h>
#include <string.h>

/* How long a pool's end may wait for its last runs to be recorded. */
#define RECORDING_GRACE (2 * LSCHED_SECOND)

enum { ERROR_MAX_BYTES = 4000 };

struct queue_trigger {
    struct consumer consumer;
    struct queue *queue;
    lsched_place place; /* of its task's last call, or LSCHED_HELD if there was none */
};

/* ---- Runs ---- */

static enum trigger_verdict begin(struct trigger *trigger, const struct lsched_run *run) {
    struct queue_trigger *self = (struct queue_trigger *)trigger;
    self->place = run->place == LSCHED_HOME ? LSCHED_HOME : LSCHED_ANY;
    const struct claim *claim = consumer_take(&self->consumer, false);
    if (!claim) {
        /* Before it can be woken, or this would undo that. */
        trigger_set_due(trigger, LSCHED_NEVER);
        if (!(claim = consumer_take(&self->consumer, true))) return TRIGGER_WAIT;
    }
    int64_t attempts = self->consumer.handler->attempts + claim->lapses;
    trigger->item = (struct trigger_item){claim->id, (uint32_t)claim->attempt,
                                          attempts < INT32_MAX ? (uint32_t)attempts : INT32_MAX};
    return TRIGGER_RUN;
}

/* PostgreSQL takes only well-formed text. */
static const char *clean_error(const char *error, size_t length, char text[ERROR_MAX_BYTES]) {
    size_t at = 0;
    while (at < length && at + sizeof "four" < ERROR_MAX_BYTES) {
        size_t size = error[at] ? utf8_character_size(error + at, length - at) : 0;
        memcpy(text + at, size ? error + at : "?", size ? size : 1);
        at += size ? size : 1;
    }
    text[at] = '\0';
    return text;
}

static void end(struct trigger *trigger, struct lsched_run *run, const char *error, size_t length) {
    struct consumer *consumer = (struct consumer *)trigger;
    if (run->outcome == LSCHED_COMPLETED || run->outcome == LSCHED_INTERRUPTED) {
        consumer_finish(consumer, run->outcome == LSCHED_COMPLETED ? ACK_DONE : ACK_RELEASE, 0,
                        NULL);
    } else {
        char text[ERROR_MAX_BYTES];
        bool retries = run->outcome == LSCHED_RETRY;
        consumer_finish(consumer, retries ? ACK_RETRY : ACK_DEAD,
                        retries ? run->resume_at - lsched_now(run->pool) : 0,
                        clean_error(error, length, text));
        run->outcome = LSCHED_FAILED;
    }
    if (!trigger_set_due(trigger, 0)) consumer_leave(consumer);
}

/* ---- Ending. A chore keeps the pool from ending until its runs are recorded. ---- */

struct recording {
    struct request *request;
    lsched *pool;
    lsched_id chore;
};

static void do_nothing(void *data, struct lsched_run *run) {
    (void)data, (void)run;
}

static void on_recorded(void *context) {
    const struct recording *recording = context;
    lsched_reschedule(recording->pool, recording->chore, 0);
}

static void free_recording(void *data) {
    request_release(((struct recording *)data)->request);
    free(data);
}

static void await_recording(const struct queue_trigger *self) {
    lsched *pool = self->consumer.trigger.pool;
    struct recording *recording = malloc(sizeof *recording);
    if (!recording) return;
    *recording = (struct recording){request_new(REQUEST_WRITE), pool, 0};
    struct lsched_task chore = {do_nothing,           recording,
                                free_recording,       .delay = RECORDING_GRACE,
                                .place = LSCHED_HELD, .chore = true};
    if (!recording->request || lsched_schedule(pool, &chore, &recording->chore) != LSCHED_OK) {
        free_recording(recording);
        return;
    }
    lsched_id id = recording->chore;
    request_notify(recording->request, on_recorded, recording);
    queue_submit(self->queue, recording->request);
    if (lsched_move(pool, id, self->place) != LSCHED_OK) lsched_cancel(pool, id);
}

static void close_trigger(struct trigger *trigger) {
    struct queue_trigger *self = (struct queue_trigger *)trigger;
    if (self->consumer.claim) consumer_finish(&self->consumer, ACK_RELEASE, 0, NULL);
    consumer_leave(&self->consumer);
    if (self->place != LSCHED_HELD && !lsched_get_config(trigger->pool).virtual_clock)
        await_recording(self);
    consumer_remove(&self->consumer);
}

/* ---- Describing, creating and destroying ---- */

static void describe(struct trigger *trigger, struct trigger_description *description) {
    (void)trigger;
    description->kind = "handler";
}

static void destroy(struct trigger *trigger) {
    free(trigger);
}

static const struct trigger_type TYPE = {begin, end, describe, destroy, .close = close_trigger};

struct trigger *queue_trigger_new(lsched *pool, struct queue *queue,
                                  const struct queue_trigger_config *config) {
    struct handler *handler = queue_handler(queue, config->handler, config->attempts);
    struct queue_trigger *self = handler ? malloc(sizeof *self) : NULL;
    if (!self) return NULL;
    *self = (struct queue_trigger){
        {{&TYPE, 1, .pool = pool}, handler, .interrupt = config->interrupt}, queue, LSCHED_HELD};
    consumer_add(&self->consumer);
    return &self->consumer.trigger;
}

const struct claim *queue_trigger_claim(const struct trigger *trigger) {
    return trigger && trigger->type == &TYPE ? ((const struct consumer *)trigger)->claim : NULL;
}
