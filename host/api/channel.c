/* sched.channel: values that pass between jobs, first in and first out. */
#include "host/api/api.h"

#include "host/api/channel_buffer.h"
#include "host/job/wait.h"
#include "host/vm/interrupt.h"

#include <math.h>
#include <stdlib.h>

struct channel {
    struct shareable base;
    struct channel_buffer buffer;
    const struct scheduler *maker; /* only compared, as it may be gone */
    _Atomic bool listed;           /* in `tied` */
    LIST_ENTRY(channel) link;
    _Atomic(struct snapshot *) spent; /* linked by `next_unused` */
    _Atomic unsigned spent_count;
};

/* What a wait for a channel keeps. */
struct turn {
    struct channel_waiter waiter;
    struct channel *channel;
    struct channel_item *item; /* to push */
};

static const struct shareable_type CHANNEL_TYPE;

static void free_item(struct channel_item *item) {
    if (item) shared_value_release(&item->value);
    free(item);
}

/* ---- Copies that have been popped. A copy is many blocks, and a thread that frees them fights
 * their maker for malloc's lock. So small ones are left for the next push to free. ---- */

enum { MAX_SPENT = 32, MAX_SPENT_SIZE = 4096 };

static bool can_linger(const struct snapshot *snapshot) {
    if (snapshot_size(snapshot) > MAX_SPENT_SIZE) return false;
    for (uint32_t i = 1; i < snapshot->nodes.count; i++) {
        enum node_kind kind = snapshot_node(snapshot, i)->kind;
        if (kind == N_SHAREABLE || kind == N_CONSTANT) return false;
    }
    return true;
}

static void keep_spent(struct channel *channel, struct shared_value *value) {
    struct snapshot *snapshot = value->snapshot;
    if (!snapshot || channel->spent_count >= MAX_SPENT || !can_linger(snapshot)) return;
    value->snapshot = NULL;
    channel->spent_count++;
    snapshot->next_unused = channel->spent;
    while (!atomic_compare_exchange_weak(&channel->spent, &snapshot->next_unused, snapshot))
        continue;
}

static void release_list(struct snapshot *first) {
    for (struct snapshot *each; (each = first); snapshot_release(each)) first = each->next_unused;
}

static void free_spent(struct channel *channel) {
    if (!channel->spent_count) return;
    channel->spent_count = 0;
    release_list(atomic_exchange(&channel->spent, NULL));
}

/* ---- Values that must end with their host, as their channel may not ---- */

static struct {
    pthread_mutex_t lock; /* taken before a buffer's */
    LIST_HEAD(, channel) channels;
} tied = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Releasing a value can destroy a channel, so that waits until the locks are free. */
static void drop_tied_values(struct extension *extension) {
    struct snapshot *dropped = NULL;
    struct channel *channel;
    struct channel_item *item;
    pthread_mutex_lock(&tied.lock);
    LIST_FOREACH(channel, &tied.channels, link) {
        spinlock_acquire(&channel->buffer.lock);
        STAILQ_FOREACH(item, &channel->buffer.items, link) {
            if (item->value.host != extension->host) continue;
            item->value.snapshot->next_unused = dropped;
            dropped = item->value.snapshot;
            item->value = (struct shared_value){0};
        }
        spinlock_release(&channel->buffer.lock);
    }
    pthread_mutex_unlock(&tied.lock);
    release_list(dropped);
}

/* False if out of memory. */
static bool note_tied_value(struct channel *channel, struct host *host) {
    static const struct extension_type TIED = {sizeof(struct extension), .stop = drop_tied_values};
    if (!channel->listed) {
        pthread_mutex_lock(&tied.lock);
        if (!channel->listed) LIST_INSERT_HEAD(&tied.channels, channel, link);
        channel->listed = true;
        pthread_mutex_unlock(&tied.lock);
    }
    return host_extension(host, &TIED);
}

/* ---- Waiting for a turn ---- */

/* The script waits on the clock of the scheduler that made the channel. */
static struct scheduler *scheduler_for(lua_State *L, const struct channel *channel) {
    const struct state *state = state_of(L);
    if (state->scheduler) return state->scheduler;
    for (struct scheduler *each = state->host->schedulers; each; each = each->next)
        if (each == channel->maker) return each;
    return state->host->default_scheduler;
}

static bool has_turn(struct wait *wait) {
    return ((struct turn *)wait->data)->waiter.turn == TURN_GRANTED;
}

static void leave(struct wait *wait) {
    struct turn *turn = wait->data;
    channel_buffer_leave(&turn->channel->buffer, &turn->waiter);
    free_item(turn->item);
    shareable_release(&turn->channel->base);
}

static struct wait *begin_turn(lua_State *L, struct channel *channel, enum channel_side side,
                               lsched_nanos timeout) {
    struct wait *wait = wait_begin_with(L, scheduler_for(L, channel), timeout, sizeof(struct turn));
    *(struct turn *)wait->data =
        (struct turn){{.side = side, .waker = &wait->waker}, channel, NULL};
    shareable_retain(&channel->base);
    wait->awaits = AWAITS_CHANNEL;
    wait->is_over = has_turn;
    wait->close = leave;
    return wait;
}

static int await_turn(lua_State *L, struct wait *wait) {
    struct turn *turn = wait->data;
    channel_buffer_join(&turn->channel->buffer, &turn->waiter);
    return wait_run(L, wait);
}

static int push_failure(lua_State *L, const char *why) {
    lua_pushnil(L);
    lua_pushstring(L, why);
    return 2;
}

/* ---- Pushing ---- */

static struct channel_item *new_item(struct call call, struct channel *channel) {
    free_spent(channel);
    struct shared_value value = shared_value_of(call, 2);
    bool noted = !value.host || note_tied_value(channel, (struct host *)value.host);
    struct channel_item *item = noted ? malloc(sizeof *item) : NULL;
    if (!item) {
        shared_value_release(&value);
        raise_no_memory(call.L);
    }
    item->value = value;
    return item;
}

static int push_outcome(lua_State *L, enum channel_status status) {
    if (status == CHANNEL_CLOSED)
        call_error((struct call){L, "channel:push"},
                   "the channel is closed; close it only after the last push");
    lua_pushboolean(L, true);
    return 1;
}

static int finish_push(lua_State *L, struct wait *wait, bool over) {
    if (!over) return push_failure(L, "timeout");
    struct turn *turn = wait->data;
    enum channel_status status =
        channel_buffer_push(&turn->channel->buffer, turn->item, &turn->waiter);
    if (status == CHANNEL_DONE) turn->item = NULL;
    return push_outcome(L, status);
}

static int push(lua_State *L) {
    struct call call = {L, "channel:push"};
    struct channel *channel = shareable_check(L, 1, &CHANNEL_TYPE);
    if (lua_isnoneornil(L, 2))
        call_error(call, "the value must not be nil; to say that no more will come, close it");
    lsched_nanos timeout = optional_timeout(call, 3);
    if (channel->buffer.count < channel->buffer.capacity) {
        struct channel_item *item = new_item(call, channel);
        enum channel_status status = channel_buffer_push(&channel->buffer, item, NULL);
        if (status != CHANNEL_DONE) free_item(item);
        if (status != CHANNEL_MUST_WAIT) return push_outcome(L, status);
        box_unwind(L, 2);
    }
    struct wait *wait = begin_turn(L, channel, CHANNEL_PUSH, timeout);
    int top = lua_gettop(L);
    ((struct turn *)wait->data)->item = new_item(call, channel);
    box_unwind(L, top);
    wait->finish = finish_push;
    return await_turn(L, wait);
}

/* ---- Popping ---- */

static int build_value(lua_State *L) {
    shared_value_push(L, lua_touserdata(L, 1));
    return 1;
}

/* Pushes the item's value and frees it; or, if there is no memory for that, puts it back. */
static void deliver(lua_State *L, struct channel *channel, struct channel_item *item) {
    if (shared_value_is_scalar(&item->value)) {
        shared_value_push(L, &item->value);
    } else {
        lua_pushcfunction(L, build_value);
        lua_pushlightuserdata(L, &item->value);
        if (lua_pcall(L, 1, 1, 0) != LUA_OK) {
            channel_buffer_put_back(&channel->buffer, item);
            lua_error(L);
        }
    }
    keep_spent(channel, &item->value);
    free_item(item);
}

/* Returns how many results it has pushed: none if it must wait. Another host's values are nil. */
static int try_pop(lua_State *L, struct channel *channel, struct channel_waiter *waiter) {
    for (struct channel_item *item;; waiter = NULL, lua_pop(L, 1)) {
        enum channel_status status = channel_buffer_pop(&channel->buffer, &item, waiter);
        if (status != CHANNEL_DONE) return status == CHANNEL_CLOSED ? push_failure(L, "closed") : 0;
        deliver(L, channel, item);
        if (!lua_isnil(L, -1)) return 1;
    }
}

static int finish_pop(lua_State *L, struct wait *wait, bool over) {
    if (!over) return push_failure(L, "timeout");
    struct turn *turn = wait->data;
    int results = try_pop(L, turn->channel, &turn->waiter);
    return results ? results : await_turn(L, wait);
}

static int pop_within(lua_State *L, struct channel *channel, lsched_nanos timeout) {
    int results = try_pop(L, channel, NULL);
    if (results) return results;
    struct wait *wait = begin_turn(L, channel, CHANNEL_POP, timeout);
    wait->finish = finish_pop;
    return await_turn(L, wait);
}

static int pop(lua_State *L) {
    struct channel *channel = shareable_check(L, 1, &CHANNEL_TYPE);
    return pop_within(L, channel, optional_timeout((struct call){L, "channel:pop"}, 2));
}

static int pop_next(lua_State *L) {
    return pop_within(L, shareable_check(L, lua_upvalueindex(1), &CHANNEL_TYPE), LSCHED_NEVER);
}

static int each(lua_State *L) {
    shareable_check(L, 1, &CHANNEL_TYPE);
    lua_settop(L, 1);
    shareable_bind(L, pop_next, CALL_POPS);
    return 1;
}

/* ---- The rest ---- */

static struct channel_buffer *check_buffer(lua_State *L) {
    return &((struct channel *)shareable_check(L, 1, &CHANNEL_TYPE))->buffer;
}

static int close_channel(lua_State *L) {
    lua_pushboolean(L, channel_buffer_close(check_buffer(L)));
    return 1;
}

/* A reload that interrupts the old script must not tell its consumers that their work is done, as
 * the new script's would then count as finished. */
static int close_with_scope(lua_State *L) {
    struct state *state = state_find(L);
    bool reloading =
        state && state->host->reload_state == RELOAD_STATE_RETIRED && interrupt_pending(&state->vm);
    return reloading ? 0 : close_channel(L);
}

static int length(lua_State *L) {
    lua_pushinteger(L, check_buffer(L)->count);
    return 1;
}

static void destroy(struct shareable *object) {
    struct channel *channel = (struct channel *)object;
    if (channel->listed) {
        pthread_mutex_lock(&tied.lock);
        LIST_REMOVE(channel, link);
        pthread_mutex_unlock(&tied.lock);
    }
    for (struct channel_item *item; (item = STAILQ_FIRST(&channel->buffer.items)); free_item(item))
        STAILQ_REMOVE_HEAD(&channel->buffer.items, link);
    release_list(channel->spent);
    free(channel);
}

static const luaL_Reg METHODS[] = {
    {"push", push}, {"pop", pop}, {"each", each}, {"close", close_channel}, {NULL, NULL},
};

static const luaL_Reg METAMETHODS[] = {
    {"__len", length}, {"__close", close_with_scope}, {NULL, NULL}};

static const struct shareable_type CHANNEL_TYPE = {.name = "channel",
                                                   .methods = METHODS,
                                                   .metamethods = METAMETHODS,
                                                   .survives_reload = true,
                                                   .destroy = destroy};

static lua_Integer check_capacity(lua_State *L) {
    if (lua_isnoneornil(L, 1) || lua_tonumber(L, 1) == HUGE_VAL) return LUA_MAXINTEGER;
    if (lua_tointeger(L, 1) < 1)
        call_error((struct call){L, "sched.channel"},
                   "the capacity must be a whole number from 1 up, or nil for no limit, not %s",
                   luaL_tolstring(L, 1, NULL));
    return lua_tointeger(L, 1);
}

int api_channel(lua_State *L) {
    lua_Integer capacity = check_capacity(L);
    const struct scheduler *maker = api_scheduler(L);
    struct channel *channel = shareable_new(L, &CHANNEL_TYPE, sizeof *channel);
    channel_buffer_init(&channel->buffer, capacity);
    channel->maker = maker;
    shareable_remember(L, -1);
    return 1;
}
