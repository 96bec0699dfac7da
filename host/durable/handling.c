/* queue:handle. A handler is `concurrency` ordinary tasks that last as long as the scheduler. Each
 * is placed once, and fed one stored job for each run from its seat at the queue. */
#include "durable/depot.h"

#include "api/options.h"
#include "base/utf8.h"
#include "durable/fields.h"
#include "runtime/activation.h"
#include "runtime/feed.h"
#include "runtime/host.h"
#include "runtime/interrupt.h"

#include <stdlib.h>
#include <string.h>

/* How long a scheduler's end may wait for its last runs to be recorded. */
#define RECORDING_GRACE (2 * LSCHED_SECOND)

enum { DEFAULT_ATTEMPTS = 10, MAX_CONCURRENCY = 10000, ERROR_MAX_BYTES = 4000 };

/* One of those tasks. */
struct runner {
    struct feed feed;
    struct seat seat;
    struct team *team;
    struct job *job;            /* from its first run on */
    _Atomic(struct job *) kept; /* the same, counted, once it is scheduled */
};

/* All of them. */
struct team {
    struct team *next;
    struct depot *queue;
    struct text *name;
    int64_t attempts;
    size_t count;
    struct runner runners[];
};

static bool is_in_use(const struct team *team) {
    for (size_t i = 0; i < team->count; i++)
        if (team->runners[i].kept && !team->runners[i].kept->ended) return true;
    return false;
}

bool teams_are_in_use(const struct team *teams) {
    while (teams && !is_in_use(teams)) teams = teams->next;
    return teams;
}

void teams_free(struct team *teams) {
    for (struct team *team = teams, *next; team; team = next) {
        next = team->next;
        for (struct runner *runner = team->runners; runner < team->runners + team->count;
             runner++) {
            text_release(runner->feed.error);
            if (runner->kept) shareable_release(&runner->kept->base);
        }
        text_release(team->name);
        free(team);
    }
}

/* ---- Feeding ---- */

static void look_again(struct runner *runner) {
    struct job *job = runner->job;
    lsched_reschedule(job->scheduler->pool, job->id, 0);
    if (job->pauses > 0) seat_step_out(&runner->seat);
}

static struct runner *runner_in(struct seat *seat) {
    return (struct runner *)((char *)seat - offsetof(struct runner, seat));
}

static void wake(struct seat *seat) {
    look_again(runner_in(seat));
}

/* As if the task were cancelled, but for this run alone: end_run takes it back. */
static void interrupt(struct seat *seat) {
    struct job *job = runner_in(seat)->job;
    uint8_t none = INTERRUPTION_NONE;
    if (atomic_compare_exchange_strong(&job->interruption, &none, INTERRUPTION_CANCEL))
        interrupt_deliver(job);
}

static bool begin_run(struct feed *feed, struct job *job) {
    struct runner *runner = (struct runner *)feed;
    if (!runner->job) runner->job = job;
    const struct claim *claim = seat_take(&runner->seat, false);
    if (!claim) {
        /* Before it can be woken, or this would undo that. */
        lsched_reschedule(job->scheduler->pool, job->id, LSCHED_NEVER);
        if (!(claim = seat_take(&runner->seat, true))) return false;
    }
    feed->item = claim->id;
    job->policy->attempt = (uint32_t)claim->attempt;
    int64_t attempts = runner->team->attempts + claim->lapses;
    job->policy->attempts = attempts < INT32_MAX ? (uint32_t)attempts : INT32_MAX;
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
    struct runner *runner = (struct runner *)feed;
    (void)job;
    if (run->outcome == LSCHED_COMPLETED || run->outcome == LSCHED_INTERRUPTED) {
        bool interrupted = run->outcome == LSCHED_INTERRUPTED;
        seat_finish(&runner->seat, interrupted ? VERDICT_RELEASE : VERDICT_DONE, 0, NULL);
    } else {
        char text[ERROR_MAX_BYTES];
        bool retries = run->outcome == LSCHED_RETRY;
        seat_finish(&runner->seat, retries ? VERDICT_RETRY : VERDICT_DEAD,
                    retries ? run->resume_at - lsched_now(run->pool) : 0,
                    clean_error(feed->error, text));
        text_release(feed->error);
        feed->error = NULL;
        run->outcome = LSCHED_FAILED;
    }
    if (job->interruption && job->outcome != OUTCOME_CANCELLED)
        job->interruption = INTERRUPTION_NONE;
    look_again(runner);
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
    struct runner *runner = (struct runner *)feed;
    if (!runner->job) return;
    if (runner->seat.claim) seat_finish(&runner->seat, VERDICT_RELEASE, 0, NULL);
    seat_step_out(&runner->seat);
    if (!job->scheduler->host->closing && !job->scheduler->virtual_clock)
        await_recording(runner->team->queue);
}

/* ---- The handler's arguments ---- */

static int push_arguments(lua_State *L) {
    const struct activation *current = state_of(L)->current;
    const struct runner *runner = current ? (struct runner *)feed_of(current->job) : NULL;
    if (!runner) return luaL_error(L, "a queue's handler can be called only by its own task");
    const struct claim *claim = runner->seat.claim;
    if (!claim->data || !*claim->data) {
        lua_pushnil(L);
    } else if (!runner->team->queue->json->decode(L, claim->data)) {
        current->job->policy->attempts = 1; /* no retry would read it */
        return lua_error(L);
    }

    lua_createtable(L, 0, claim->key ? 5 : 4);
    set_integer(L, "id", claim->id);
    set_integer(L, "attempt", claim->attempt);
    set_integer(L, "fence", claim->fence);
    set_seconds(L, "due", claim->slot);
    if (claim->key) set_text(L, "key", claim->key);
    return 2;
}

/* In Lua, so that placement sees the handler called as any job's function is. */
static void push_job_function(lua_State *L, struct depot *queue, int handler) {
    static const char SOURCE[] = "local handler, arguments = ... "
                                 "return function() return handler(arguments()) end";
    if (luaL_loadbuffer(L, SOURCE, sizeof SOURCE - 1, "=queue") != LUA_OK) lua_error(L);
    lua_pushvalue(L, handler);
    shareable_push(L, &queue->scheduler->base);
    shareable_bind(L, push_arguments, CALL_PLAIN);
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
    set_text(L, "on_error", "continue");
    pass_on(L, "name", NAME);
    pass_on(L, "retry", options.retry);
    pass_on(L, "timeout", options.timeout);
    pass_on(L, "on", options.on);
    pass_on(L, "group", options.group);
    lua_replace(L, OPTIONS);
    return (size_t)options.concurrency;
}

/* False if the name is taken. It is free again once its tasks have ended, or if they were refused.
 */
static bool list_team(struct depot *queue, struct team *team) {
    pthread_mutex_lock(&queue->host->lock);
    const struct team *same = queue->teams;
    while (same && (strcmp(same->name->bytes, team->name->bytes) != 0 || !is_in_use(same)))
        same = same->next;
    if (!same) team->next = queue->teams, queue->teams = team;
    pthread_mutex_unlock(&queue->host->lock);
    return !same;
}

static struct team *new_team(struct call call, struct depot *queue, size_t count,
                             int64_t attempts) {
    struct text *name = text_new(call.L, NAME);
    struct team *team = calloc(1, sizeof *team + count * sizeof *team->runners);
    if (team) *team = (struct team){NULL, queue, name, attempts, count};
    if (team && list_team(queue, team)) return team;
    bool is_taken = team;
    text_release(name);
    free(team);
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

    struct team *team = new_team(call, queue, count, attempts);
    struct handler *handler =
        queue->durable ? durable_handle(queue->durable, name, attempts) : NULL;
    if (queue->durable && !handler) raise_no_memory(L);
    for (struct runner *runner = team->runners; runner < team->runners + count; runner++) {
        runner->feed = (struct feed){begin_run, end_run, close_feed, .error = NULL};
        runner->seat = (struct seat){handler, wake, interrupt, .state = SEAT_ABSENT};
        runner->team = team;
        shareable_push(L, &queue->scheduler->base);
        shareable_bind(L, api_schedule_fed, CALL_SCHEDULES);
        lua_pushlightuserdata(L, &runner->feed);
        lua_pushvalue(L, HANDLER);
        lua_pushvalue(L, OPTIONS);
        lua_call(L, 3, 1);
        struct job *job = shareable_check(L, -1, &JOB_TYPE);
        shareable_retain(&job->base);
        runner->kept = job;
        lua_pop(L, 1);
    }
    return 0;
}
