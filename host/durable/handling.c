/* queue:handle. A handler is `concurrency` ordinary tasks that last as long as the scheduler. Each
 * is placed once, and fed one stored job for each run from its seat at the queue. */
#include "durable/depot.h"

#include "api/options.h"
#include "base/utf8.h"
#include "runtime/activation.h"
#include "runtime/feed.h"
#include "runtime/host.h"

#include <stdlib.h>
#include <string.h>

/* How long a scheduler's end may wait for its last runs to be recorded. */
#define RECORDING_GRACE (2 * LSCHED_SECOND)

enum { DEFAULT_ATTEMPTS = 10, MAX_CONCURRENCY = 10000, ERROR_MAX_BYTES = 4000 };

struct slot {
    struct feed feed;
    struct seat seat;
    struct stall *stall;
    struct job *job;            /* from its first run on */
    _Atomic(struct job *) kept; /* the same, counted, once it is scheduled */
};

struct stall {
    struct stall *next;
    struct depot *queue;
    struct text *name;
    int64_t attempts;
    size_t count;
    struct slot slots[];
};

bool stalls_are_in_use(const struct stall *stalls) {
    for (const struct stall *stall = stalls; stall; stall = stall->next)
        for (size_t i = 0; i < stall->count; i++)
            if (stall->slots[i].kept && !stall->slots[i].kept->ended) return true;
    return false;
}

void stalls_free(struct stall *stalls) {
    for (struct stall *stall = stalls, *next; stall; stall = next) {
        next = stall->next;
        for (struct slot *slot = stall->slots; slot < stall->slots + stall->count; slot++) {
            text_release(slot->feed.error);
            if (slot->kept) shareable_release(&slot->kept->base);
        }
        text_release(stall->name);
        free(stall);
    }
}

/* ---- Feeding ---- */

static void look_again(struct slot *slot) {
    struct job *job = slot->job;
    lsched_reschedule(job->scheduler->pool, job->id, 0);
    if (job->pauses > 0) seat_step_out(&slot->seat);
}

static void wake(struct seat *seat) {
    look_again((struct slot *)((char *)seat - offsetof(struct slot, seat)));
}

static bool begin_run(struct feed *feed, struct job *job) {
    struct slot *slot = (struct slot *)feed;
    if (!slot->job) slot->job = job;
    const struct claim *claim = seat_take(&slot->seat, false);
    if (!claim) {
        /* Before it can be woken, or this would undo that. */
        lsched_reschedule(job->scheduler->pool, job->id, LSCHED_NEVER);
        if (!(claim = seat_take(&slot->seat, true))) return false;
    }
    feed->item = claim->id;
    job->policy->attempt = (uint32_t)claim->attempt;
    job->policy->attempts = (uint32_t)(slot->stall->attempts + claim->lapses);
    return true;
}

/* PostgreSQL takes only well-formed text. */
static const char *clean_error(const struct text *error, char text[ERROR_MAX_BYTES]) {
    if (!error) return "it failed, and its error could not be kept";
    size_t at = 0;
    while (at < error->length && at + sizeof "four" < ERROR_MAX_BYTES) {
        size_t size =
            error->bytes[at] ? utf8_character_size(error->bytes + at, error->length - at) : 0;
        memcpy(text + at, size ? error->bytes + at : "?", size ? size : 1);
        at += size ? size : 1;
    }
    text[at] = '\0';
    return text;
}

static void end_run(struct feed *feed, struct job *job, struct lsched_run *run) {
    struct slot *slot = (struct slot *)feed;
    if (run->outcome == LSCHED_COMPLETED) {
        bool interrupted = job->interruption == INTERRUPTION_CANCEL;
        seat_finish(&slot->seat, interrupted ? VERDICT_RELEASE : VERDICT_DONE, 0, NULL);
    } else {
        char text[ERROR_MAX_BYTES];
        bool retries = run->outcome == LSCHED_RETRY;
        seat_finish(&slot->seat, retries ? VERDICT_RETRY : VERDICT_DEAD,
                    retries ? run->resume_at - lsched_now(run->pool) : 0,
                    clean_error(feed->error, text));
        text_release(feed->error);
        feed->error = NULL;
        run->outcome = LSCHED_FAILED;
    }
    look_again(slot);
}

/* ---- Ending. A chore keeps the scheduler from ending until its runs are recorded. ---- */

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

static void await_recording(struct depot *queue) {
    lsched *pool = queue->scheduler->pool;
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
    request_notify(recording->request, on_recorded, recording);
    durable_submit(queue->durable, recording->request);
    if (lsched_move(pool, recording->chore, LSCHED_HOME) != LSCHED_OK)
        lsched_cancel(pool, recording->chore);
}

static void close_feed(struct feed *feed, struct job *job) {
    struct slot *slot = (struct slot *)feed;
    if (!slot->job) return;
    if (slot->seat.claim) seat_finish(&slot->seat, VERDICT_RELEASE, 0, NULL);
    seat_step_out(&slot->seat);
    if (!job->scheduler->host->closing && !job->scheduler->virtual_clock)
        await_recording(slot->stall->queue);
}

/* ---- The handler's arguments ---- */

static void set_integer(lua_State *L, const char *key, int64_t value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, key);
}

static int push_arguments(lua_State *L) {
    const struct activation *current = state_of(L)->current;
    const struct slot *slot = current ? (struct slot *)feed_of(current->job) : NULL;
    if (!slot) return luaL_error(L, "a queue's handler can be called only by its own task");
    const struct claim *claim = slot->seat.claim;
    struct policy *policy = current->job->policy;

    /* Data that cannot be read now never will be, so there is no retry. */
    uint32_t attempts = policy->attempts;
    policy->attempts = 1;
    if (claim->data && *claim->data)
        slot->stall->queue->json->decode(L, claim->data);
    else
        lua_pushnil(L);
    policy->attempts = attempts;

    lua_createtable(L, 0, claim->key ? 5 : 4);
    set_integer(L, "id", claim->id);
    set_integer(L, "attempt", claim->attempt);
    set_integer(L, "fence", claim->fence);
    lua_pushnumber(L, (lua_Number)claim->slot / CIVIL_MICROS);
    lua_setfield(L, -2, "due");
    if (!claim->key) return 2;
    lua_pushstring(L, claim->key);
    lua_setfield(L, -2, "key");
    return 2;
}

/* In Lua, so that placement sees the handler called as any job's function is. */
static void push_job_function(lua_State *L, struct depot *queue, int handler) {
    static const char SOURCE[] = "local handler, arguments = ... "
                                 "return function() return handler(arguments()) end";
    if (luaL_loadbuffer(L, SOURCE, sizeof SOURCE - 1, "=queue") != LUA_OK) lua_error(L);
    lua_pushvalue(L, handler);
    shareable_push(L, &queue->scheduler->base);
    lua_pushinteger(L, CALL_PLAIN);
    lua_pushcclosure(L, push_arguments, 2);
    lua_call(L, 2, 1);
}

/* ---- queue:handle ---- */

enum { NAME = 2, HANDLER, OPTIONS };

struct handler_options {
    int retry, timeout, on, group; /* stack indexes, or 0 */
    lua_Integer concurrency;
};

#define PASSED_ON(name)                                                                            \
    { #name, FIELD_ANY, .offset = offsetof(struct handler_options, name) }

static const struct field FIELDS[] = {
    {"concurrency", FIELD_COUNT, offsetof(struct handler_options, concurrency), .minimum = 1,
     .maximum = MAX_CONCURRENCY},
    PASSED_ON(retry),
    PASSED_ON(timeout),
    PASSED_ON(on),
    PASSED_ON(group),
    {0},
};

static void pass_on(lua_State *L, const char *key, int index) {
    if (!index) return;
    lua_pushvalue(L, index);
    lua_setfield(L, -2, key);
}

/* Replaces the handler's options with those of its tasks, and returns how many there are to be. */
static size_t read_options(struct call call) {
    lua_State *L = call.L;
    struct handler_options options = {.concurrency = 1};
    read_fields(call, OPTIONS, "option", FIELDS, &options);
    lua_newtable(L);
    set_integer(L, "retry", DEFAULT_ATTEMPTS);
    lua_pushliteral(L, "continue");
    lua_setfield(L, -2, "on_error");
    pass_on(L, "name", NAME);
    pass_on(L, "retry", options.retry);
    pass_on(L, "timeout", options.timeout);
    pass_on(L, "on", options.on);
    pass_on(L, "group", options.group);
    lua_replace(L, OPTIONS);
    return (size_t)options.concurrency;
}

/* False if the name is taken. */
static bool list_stall(struct depot *queue, struct stall *stall) {
    pthread_mutex_lock(&queue->host->lock);
    const struct stall *same = queue->stalls;
    while (same && strcmp(same->name->bytes, stall->name->bytes) != 0) same = same->next;
    if (!same) stall->next = queue->stalls, queue->stalls = stall;
    pthread_mutex_unlock(&queue->host->lock);
    return !same;
}

static struct stall *new_stall(struct call call, struct depot *queue, size_t count,
                               int64_t attempts) {
    struct text *name = text_new(call.L, NAME);
    struct stall *stall = calloc(1, sizeof *stall + count * sizeof *stall->slots);
    if (stall) *stall = (struct stall){NULL, queue, name, attempts, count};
    if (stall && list_stall(queue, stall)) return stall;
    bool is_taken = stall;
    text_release(name);
    free(stall);
    if (!is_taken) raise_no_memory(call.L);
    call_error(call, "\"%s\" already has a handler", lua_tostring(call.L, NAME));
}

int depot_handle(lua_State *L) {
    struct call call = {L, "queue:handle"};
    struct depot *queue = depot_check(call);
    lua_settop(L, OPTIONS);
    const char *name = depot_check_name(call, NAME, "the name");
    check_callable(call, HANDLER, "the handler");
    size_t count = read_options(call);
    struct options options;
    options_read(call, OPTIONS, LSCHED_FIXED_DELAY, false, queue->scheduler, &options);
    int64_t attempts = options.attempts;
    depot_load_calendar(L, queue); /* another host may have declared a cron job */
    lua_settop(L, OPTIONS);
    push_job_function(L, queue, HANDLER);
    lua_replace(L, HANDLER);

    struct stall *stall = new_stall(call, queue, count, attempts);
    struct handler *handler =
        queue->durable ? durable_handle(queue->durable, name, attempts) : NULL;
    if (queue->durable && !handler) raise_no_memory(L);
    for (struct slot *slot = stall->slots; slot < stall->slots + count; slot++) {
        slot->feed = (struct feed){begin_run, end_run, close_feed, .error = NULL};
        slot->seat = (struct seat){handler, wake, .state = SEAT_ABSENT};
        slot->stall = stall;
        shareable_push(L, &queue->scheduler->base);
        lua_pushcclosure(L, api_schedule_fed, 1);
        lua_pushlightuserdata(L, &slot->feed);
        lua_pushvalue(L, HANDLER);
        lua_pushvalue(L, OPTIONS);
        lua_call(L, 3, 1);
        struct job *job = shareable_check(L, -1, &JOB_TYPE);
        shareable_retain(&job->base);
        slot->kept = job;
        lua_pop(L, 1);
    }
    return 0;
}
