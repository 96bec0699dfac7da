#include "host/api/queue/request_wait.h"

#include "core/base/nanos.h"
#include "host/job/host.h"
#include "host/vm/interrupt.h"

#define INTERRUPT_POLL (10 * LSCHED_MILLISECOND)

/* ---- Batches ---- */

static const void *owner_in(const struct state *state) {
    return state_current(state) ? (const void *)state_current(state) : state;
}

void request_wait_open_batch(lua_State *L, struct request_wait *self) {
    const struct state *state = state_of(L);
    struct lua_queue *queue = self->queue;
    lua_pushthread(L);
    lua_setiuservalue(L, -2, 1);
    self->thread = L;
    self->owner = owner_in(state);
    self->nesting = state->waits.nesting;
    pthread_mutex_lock(queue->lock);
    self->next = queue->batches;
    queue->batches = self;
    pthread_mutex_unlock(queue->lock);
}

void request_wait_close_batch(struct request_wait *self) {
    struct lua_queue *queue = self->queue;
    if (!self->owner) return;
    pthread_mutex_lock(queue->lock);
    struct request_wait **link = &queue->batches;
    while (*link != self) link = &(*link)->next;
    *link = self->next;
    pthread_mutex_unlock(queue->lock);
    self->owner = NULL;
}

/* Whether the batch collects the running code's calls. It takes none from a hook that runs while
 * the script waits, or from the code around a coroutine that has yielded. */
static bool collects(const struct request_wait *batch, const struct state *state) {
    return batch->owner == owner_in(state) &&
           (state_current(state) || batch->nesting == state->waits.nesting) &&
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

static void start(lua_State *L, struct async_op *op) {
    (void)L;
    const struct request_wait *self = (struct request_wait *)op;
    request_notify(self->request, async_op_complete, op);
    queue_submit(self->queue->core, self->request);
}

/* The request goes on without its caller. */
static bool cancel(struct async_op *op) {
    (void)op;
    return true;
}

static int push_results(lua_State *L, struct async_op *op) {
    const struct request_wait *self = (struct request_wait *)op;
    struct lua_queue *queue = self->queue;
    struct call call = {L, self->call};
    if (!op->done) call_error(call, "interrupted");
    if (!*self->request->error) return self->answer(L, self->request);
    if (self->request->was_rejected && !self->is_opening)
        call_error(call, "%s", self->request->error);
    pthread_mutex_lock(queue->lock);
    queue->refused |= self->is_opening;
    pthread_mutex_unlock(queue->lock);
    call_error(call, "cannot use \"%s\": %s", queue->label, self->request->error);
}

static void close_request(struct async_op *op) {
    struct request_wait *self = (struct request_wait *)op;
    request_wait_close_batch(self);
    request_release(self->request);
    shareable_release(&self->queue->base);
}

struct request_wait *
request_wait_begin(struct call call, struct lua_queue *queue, enum request_kind kind,
                   int (*answer)(lua_State *L, const struct request *request)) {
    static const struct async_op_type REQUEST = {sizeof(struct request_wait), start, cancel,
                                                 push_results, close_request};
    struct request_wait *self = async_op_new(call.L, &REQUEST);
    shareable_retain(&queue->base);
    *self = (struct request_wait){
        {.type = &REQUEST}, .queue = queue, request_new(kind), call.name, answer};
    if (!self->request) raise_no_memory(call.L);
    return self;
}

/* Being a call, this also lets the stock interpreter's hook raise for Ctrl-C. */
static int check_interrupt(lua_State *L) {
    interrupt_check(L, &state_of(L)->vm);
    return 0;
}

int request_wait_run(lua_State *L, struct request_wait *self) {
    const struct state *state = state_of(L);
    /* A script that has not waited yet is still loading, and its jobs must not start. On a
     * virtual clock, whether they start must not depend on how long the database takes. */
    bool loading = !state->scheduler && !state_current(state) && state->waits.count == 0 &&
                   !state->waits.updating;
    if (state->host->dry_run) {
        state->host->dry_run->request(L, self->queue->label, self->request);
    } else if (loading || self->queue->scheduler->virtual_clock) {
        queue_submit(self->queue->core, self->request);
        while (!request_await(self->request, nanos_now() + INTERRUPT_POLL)) {
            lua_pushcfunction(L, check_interrupt);
            lua_call(L, 0, 0);
        }
    } else {
        return async_op_await(L, &self->op, self->queue->scheduler);
    }
    self->op.done = true;
    return push_results(L, &self->op);
}
