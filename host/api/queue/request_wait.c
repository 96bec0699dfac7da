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

void asking_open_batch(lua_State *L, struct asking *asking) {
    const struct state *state = state_of(L);
    struct depot *queue = asking->queue;
    lua_pushthread(L);
    lua_setiuservalue(L, -2, 1);
    asking->thread = L;
    asking->owner = owner_in(state);
    asking->nesting = state->nesting;
    pthread_mutex_lock(queue->lock);
    asking->next = queue->batches;
    queue->batches = asking;
    pthread_mutex_unlock(queue->lock);
}

void asking_close_batch(struct asking *asking) {
    struct depot *queue = asking->queue;
    if (!asking->owner) return;
    pthread_mutex_lock(queue->lock);
    struct asking **link = &queue->batches;
    while (*link != asking) link = &(*link)->next;
    *link = asking->next;
    pthread_mutex_unlock(queue->lock);
    asking->owner = NULL;
}

/* Not a hook that runs while the script waits, nor the code around a coroutine that has yielded. */
static bool collects(const struct asking *batch, const struct state *state) {
    return batch->owner == owner_in(state) &&
           (state->current || batch->nesting == state->nesting) &&
           lua_status(batch->thread) == LUA_OK;
}

struct asking *asking_find_batch(lua_State *L, struct depot *queue) {
    const struct state *state = state_of(L);
    pthread_mutex_lock(queue->lock);
    struct asking *batch = queue->batches;
    while (batch && !collects(batch, state)) batch = batch->next;
    pthread_mutex_unlock(queue->lock);
    return batch;
}

/* ---- Waiting ---- */

static int end_asking(lua_State *L) {
    struct asking *asking = lua_touserdata(L, 1);
    if (!asking->queue) return 0;
    asking_close_batch(asking);
    request_release(asking->request);
    shareable_release(&asking->queue->base);
    asking->queue = NULL;
    return 0;
}

static const struct box_type ASKING_BOX = {end_asking, 1};

struct asking *asking_begin(struct call call, struct depot *queue, enum request_kind kind,
                            int (*answer)(lua_State *L, const struct request *request)) {
    luaL_checkstack(call.L, LUA_MINSTACK, NULL);
    struct asking *asking = box_scoped(call.L, sizeof *asking, &ASKING_BOX);
    shareable_retain(&queue->base);
    *asking = (struct asking){queue, request_new(kind), call.name, answer, .is_opening = false};
    if (!asking->request) raise_no_memory(call.L);
    return asking;
}

static int conclude(lua_State *L, const struct asking *asking) {
    struct depot *queue = asking->queue;
    const char *error = asking->request->error;
    if (!*error) return asking->answer(L, asking->request);
    pthread_mutex_lock(queue->lock);
    queue->refused |= asking->is_opening;
    pthread_mutex_unlock(queue->lock);
    call_error((struct call){L, asking->call}, "cannot use \"%s\": %s", queue->label, error);
}

static void wake(void *context) {
    const struct asking *asking = context;
    if (asking->sleeper)
        lsched_wake(asking->pool, asking->sleeper);
    else
        state_ring(asking->state);
}

static void start(lua_State *L, struct wait *wait) {
    (void)L;
    struct asking *asking = wait->context;
    asking->state = wait->state;
    asking->pool = wait->clock->pool;
    asking->sleeper = wait->sleeper ? wait->sleeper->id : 0;
    asking->is_clean_up = interrupt_pending(wait->state) != INTERRUPTION_NONE;
    request_notify(asking->request, wake, asking);
    durable_submit(asking->queue->durable, asking->request);
}

/* The request goes on without its caller. */
static void stop(struct wait *wait) {
    struct asking *asking = wait->context;
    if (asking->is_clean_up) return;
    asking->abandoned = true;
    wake(asking);
}

static bool is_over(struct wait *wait) {
    const struct asking *asking = wait->context;
    return asking->abandoned || asking->request->done;
}

static int finish(lua_State *L, struct wait *wait, bool over) {
    (void)over;
    const struct asking *asking = wait->context;
    if (!asking->request->done) call_error((struct call){L, asking->call}, "interrupted");
    return conclude(L, asking);
}

/* Being a call, this also lets the stock interpreter's hook raise for Ctrl-C. */
static int check_interrupt(lua_State *L) {
    interrupt_check(L, state_of(L));
    return 0;
}

int asking_run(lua_State *L, struct asking *asking) {
    static const struct errand REQUEST = {start, stop};
    const struct state *state = state_of(L);
    if (state->host->rehearsal) {
        state->host->rehearsal->request(L, asking->queue->label, asking->request);
        return conclude(L, asking);
    }
    /* A script that has not waited yet is still loading, and its jobs must not start. */
    if (!state->scheduler && !state->current && state->waits == 0 && !state->updating) {
        durable_submit(asking->queue->durable, asking->request);
        while (!request_await(asking->request, nanos_now() + INTERRUPT_POLL)) {
            lua_pushcfunction(L, check_interrupt);
            lua_call(L, 0, 0);
        }
        return conclude(L, asking);
    }
    struct wait *wait = wait_begin(L, asking->queue->scheduler, LSCHED_NEVER, 0);
    wait->is_over = is_over;
    wait->finish = finish;
    wait->errand = &REQUEST;
    wait->context = asking;
    return wait_run(L, wait);
}
