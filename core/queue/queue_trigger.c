#include "core/queue/queue_trigger.h"

#include "core/base/hash.h"
#include "core/base/utf8.h"
#include "core/pool/timing.h"

#include <stdlib.h>
#include <string.h>

/* How long a pool's end may wait for its last runs to be recorded. */
#define RECORDING_GRACE (2 * LSCHED_SECOND)

enum { ERROR_MAX_BYTES = 4000, JITTER_SHARE = 10 };

struct queue_trigger {
    struct consumer consumer;
    struct queue *queue;
    lsched_place place; /* of its task's last call, or LSCHED_HELD if there was none */
    int64_t attempts;
    bool is_virtual;
};

/* ---- Runs ---- */

static enum trigger_verdict begin(struct trigger *trigger, const struct lsched_run *run) {
    struct queue_trigger *self = (struct queue_trigger *)trigger;
    self->place = run->place == LSCHED_HOME ? LSCHED_HOME : LSCHED_ANY;
    if (run->triggered) consumer_trigger(&self->consumer);
    const struct claim *claim = consumer_take(&self->consumer, false);
    if (!claim) {
        /* This comes before the consumer idles, or it could undo a wake-up. */
        trigger_set_due(trigger, LSCHED_NEVER);
        claim = consumer_take(&self->consumer, true);
        if (!claim && self->is_virtual) queue_settle(self->queue);
        if (!claim) return TRIGGER_WAIT;
    }
    int64_t attempts = claim->dead_job ? 1 : self->attempts + claim->lapses;
    trigger->item =
        (struct trigger_item){claim->id, (uint32_t)claim->attempt,
                              .attempts = attempts < INT32_MAX ? (uint32_t)attempts : INT32_MAX};
    return TRIGGER_RUN;
}

/* PostgreSQL takes only well-formed text. Returns the end of the copy, which is as long. */
static char *copy_as_text(char *text, const char *bytes, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t size = bytes[at] ? utf8_character_size(bytes + at, length - at) : 0;
        text = mempcpy(text, size ? bytes + at : "?", size ? size : 1);
        at += size ? size : 1;
    }
    return text;
}

/* An error that is too long loses its middle, since the cause may be at either end. */
static void set_error(struct claim *claim, const char *error, size_t length) {
    enum { PART = ERROR_MAX_BYTES / 2 - 4 };
    char text[ERROR_MAX_BYTES];
    size_t head = length, tail = length;
    if (length >= ERROR_MAX_BYTES) {
        head = utf8_boundary(error, length, PART);
        tail = utf8_boundary(error, length, length - PART);
    }
    char *end = stpcpy(copy_as_text(text, error, head), head < tail ? "..." : "");
    if (tail < length) end = copy_as_text(end, error + tail, length - tail);
    free(claim->error);
    claim->error = strndup(text, (size_t)(end - text));
}

/* Jobs that failed together do not all come back together. */
static lsched_nanos retry_delay(const struct claim *claim, const struct lsched_run *run) {
    lsched_nanos delay = run->resume_at - lsched_now(run->pool);
    if (delay <= 0) return 0;
    return timing_jittered(delay, delay / JITTER_SHARE,
                           hash_pair((uint64_t)claim->id, (uint64_t)claim->fence));
}

static enum ack judge(struct claim *claim, const struct lsched_run *run, const char *error,
                      size_t length) {
    if (claim->is_decided) return claim->ack;
    if (run->outcome == LSCHED_COMPLETED) return ACK_DONE;
    if (run->outcome == LSCHED_INTERRUPTED) return ACK_RELEASE;
    set_error(claim, error, length);
    if (run->outcome != LSCHED_RETRY) return ACK_DEAD;
    claim->delay = retry_delay(claim, run);
    return ACK_RETRY;
}

static void end(struct trigger *trigger, struct lsched_run *run, const char *error, size_t length) {
    struct queue_trigger *self = (struct queue_trigger *)trigger;
    consumer_finish(&self->consumer, judge(self->consumer.claim, run, error, length));
    if (run->outcome == LSCHED_RETRY) run->outcome = LSCHED_FAILED;
    if (!trigger_set_due(trigger, 0)) consumer_leave(&self->consumer);
    if (self->is_virtual) queue_settle(self->queue);
}

/* On a virtual clock, setting the time may make jobs due. */
static void change(struct trigger *trigger, enum trigger_change change, lsched_nanos instant) {
    trigger_set_due(trigger, change == TRIGGER_RESCHEDULED ? instant : 0);
}

static struct claim *decide(struct trigger *trigger, enum ack ack) {
    struct claim *claim = ((struct consumer *)trigger)->claim;
    if (claim->is_decided) return NULL;
    claim->is_decided = true;
    claim->ack = ack;
    return claim;
}

void queue_trigger_snooze(struct trigger *trigger, lsched_nanos delay) {
    struct claim *claim = decide(trigger, ACK_SNOOZE);
    if (!claim) return;
    claim->delay = delay > 0 ? delay : 0;
    trigger->item.is_snoozed = true;
}

void queue_trigger_fail(struct trigger *trigger, const char *error, size_t length) {
    struct claim *claim = decide(trigger, ACK_DEAD);
    if (claim) set_error(claim, error, length);
}

bool queue_trigger_set_result(struct trigger *trigger, const char *json, const char *problem) {
    struct claim *claim = ((struct consumer *)trigger)->claim;
    if (claim->is_decided) return true;
    if (problem) set_error(claim, problem, strlen(problem));
    free(claim->result);
    claim->result = json ? strdup(json) : NULL;
    return claim->result || !json;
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
    const struct claim *claim = self->consumer.claim;
    if (claim) consumer_finish(&self->consumer, claim->is_decided ? claim->ack : ACK_RELEASE);
    consumer_leave(&self->consumer);
    if (self->place != LSCHED_HELD && self->is_virtual)
        queue_settle(self->queue);
    else if (self->place != LSCHED_HELD)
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

static const struct trigger_type TYPE = {begin,   end,    describe,
                                         destroy, change, .close = close_trigger};

struct trigger *queue_trigger_new(lsched *pool, struct queue *queue,
                                  const struct queue_trigger_config *config) {
    struct handler *handler = queue_handler(queue, config->handler, &config->options);
    struct queue_trigger *self = handler ? malloc(sizeof *self) : NULL;
    if (!self) return NULL;
    *self =
        (struct queue_trigger){{{&TYPE, 1, .pool = pool}, handler, .interrupt = config->interrupt},
                               queue,
                               LSCHED_HELD,
                               config->options.attempts,
                               lsched_get_config(pool).virtual_clock};
    consumer_add(&self->consumer);
    return &self->consumer.trigger;
}

const struct claim *queue_trigger_claim(const struct trigger *trigger) {
    return trigger && trigger->type == &TYPE ? ((const struct consumer *)trigger)->claim : NULL;
}
