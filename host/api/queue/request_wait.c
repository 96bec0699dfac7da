#include "host/api/queue/request_wait.h"

#include "core/base/nanos.h"
#include "host/job/host.h"
#include "host/job/wait.h"
#include "host/vm/interrupt.h"

#define INTERRUPT_POLL (10 * LSCHED_MILLISECOND)

/* ---- Batches ---- */

static const void *owner_in(const struct state *state) {
    return state->current ? (const void *)state->current : state;
}

void request_wait_open_batch(lua_State *L, struct request_wait *request_wait) {
    const struct state *state = state_of(L);
    struct lua_queue *queue = request_wait->queue;
    lua_pushthread(L);
    lua_setiuservalue(L, -2, 1);
    request_wait->thread = L;
    request_wait->owner = owner_in(state);
    request_wait->nesting = state->nesting;
    pthread_mutex_lock(queue->lock);
    request_wait->next = queue->batches;
    queue->batches = request_wait;
    pthread_mutex_unlock(queue->lock);
}

void request_wait_close_batch(struct request_wait *request_wait) {
    struct lua_queue *queue = request_wait->queue;
    if (!request_wait->owner) return;
    pthread_mutex_lock(queue->lock);
    struct request_wait **link = &queue->batches;
    while (*link != request_wait) link = &(*link)->next;
    *link = request_wait->next;
    pthread_mutex_unlock(queue->lock);
    request_wait->owner = NULL;
}

/* Not a hook that runs while the script waits, nor the code around a coroutine that has yielded. */
static bool collects(const struct request_wait *batch, const struct state *state) {
    return batch->owner == owner_in(state) &&
           (state->current || batch->nesting == state->nesting) &&
           lua_status(batch->thread) == LUA_OK;
}

struct request_wait *request_wait_find_batch(lua_State *L, struct lua_queue *queue) {
    const struct state *state = state_of(L);
    pthread_mutex_lock(queue->lock);
    struct request_wait *batch = queue->batches;
    while (batch && !collects(batch, state)) batch = batch->next;
    pthread_mutex_unlock(queue->lock);
    return batch;
}

/* ---- Waiting ---- */

static int end_request_wait(lua_State *L) {
    struct request_wait *request_wait = lua_touserdata(L, 1);
    if (!request_wait->queue) return 0;
    request_wait_close_batch(request_wait);
    request_release(request_wait->request);
    shareable_release(&request_wait->queue->base);
    request_wait->queue = NULL;
    return 0;
}

static const struct box_type REQUEST_WAIT_BOX = {end_request_wait, 1};

struct request_wait *
request_wait_begin(struct call call, struct lua_queue *queue, enum request_kind kind,
                   int (*answer)(lua_State *L, const struct request *request)) {
    luaL_checkstack(call.L, LUA_MINSTACK, NULL);
    struct request_wait *request_wait = box_scoped(call.L, sizeof *request_wait, &REQUEST_WAIT_BOX);
    shareable_retain(&queue->base);
    *request_wait =
        (struct request_wait){queue, request_new(kind), call.name, answer, .is_opening = false};
    if (!request_wait->request) raise_no_memory(call.L);
    return request_wait;
}

static int conclude(lua_State *L, const struct request_wait *request_wait) {
    struct lua_queue *queue = request_wait->queue;
    const char *error = request_wait->request->error;
    if (!*error) return request_wait->answer(L, request_wait->request);
    pthread_mutex_lock(queue->lock);
    queue->refused |= request_wait->is_opening;
    pthread_mutex_unlock(queue->lock);
    call_error((struct call){L, request_wait->call}, "cannot use \"%s\": %s", queue->label, error);
}

static void wake(void *context) {
    const struct request_wait *request_wait = context;
    if (request_wait->sleeper)
        lsched_wake(request_wait->pool, request_wait->sleeper);
    else
        state_wake(request_wait->state);
}

static void start(lua_State *L, struct wait *wait) {
    (void)L;
    struct request_wait *request_wait = wait->context;
    request_wait->state = wait->state;
    request_wait->pool = wait->clock->pool;
    request_wait->sleeper = wait->sleeper ? wait->sleeper->id : 0;
    request_wait->is_clean_up = interrupt_pending(wait->state) != INTERRUPTION_NONE;
    request_notify(request_wait->request, wake, request_wait);
    queue_submit(request_wait->queue->core, request_wait->request);
}

/* The request goes on without its caller. */
static void stop(struct wait *wait) {
    struct request_wait *request_wait = wait->context;
    if (request_wait->is_clean_up) return;
    request_wait->abandoned = true;
    wake(request_wait);
}

static bool is_over(struct wait *wait) {
    const struct request_wait *request_wait = wait->context;
    return request_wait->abandoned || request_wait->request->done;
}

static int finish(lua_State *L, struct wait *wait, bool over) {
    (void)over;
    const struct request_wait *request_wait = wait->context;
    if (!request_wait->request->done)
        call_error((struct call){L, request_wait->call}, "interrupted");
    return conclude(L, request_wait);
}

/* Being a call, this also lets the stock interpreter's hook raise for Ctrl-C. */
static int check_interrupt(lua_State *L) {
    interrupt_check(L, state_of(L));
    return 0;
}

int request_wait_run(lua_State *L, struct request_wait *request_wait) {
    static const struct async_op REQUEST = {start, stop};
    const struct state *state = state_of(L);
    if (state->host->dry_run) {
        state->host->dry_run->request(L, request_wait->queue->label, request_wait->request);
        return conclude(L, request_wait);
    }
    /* A script that has not waited yet is still loading, and its jobs must not start. */
    if (!state->scheduler && !state->current && state->waits == 0 && !state->updating) {
        queue_submit(request_wait->queue->core, request_wait->request);
        while (!request_await(request_wait->request, nanos_now() + INTERRUPT_POLL)) {
            lua_pushcfunction(L, check_interrupt);
            lua_call(L, 0, 0);
        }
        return conclude(L, request_wait);
    }
    struct wait *wait = wait_begin(L, request_wait->queue->scheduler, LSCHED_NEVER, 0);
    wait->is_over = is_over;
    wait->finish = finish;
    wait->async_op = &REQUEST;
    wait->context = request_wait;
    return wait_run(L, wait);
}
