#include "host/api/channel_buffer.h"

void channel_buffer_init(struct channel_buffer *buffer, int64_t capacity) {
    buffer->capacity = capacity;
    STAILQ_INIT(&buffer->items);
    for (int side = 0; side < CHANNEL_SIDES; side++) TAILQ_INIT(&buffer->waiters[side]);
}

/* ---- Under the lock ---- */

static void add_to_count(struct channel_buffer *buffer, int change) {
    atomic_store_explicit(&buffer->count, buffer->count + change, memory_order_relaxed);
}

/* The status for a caller that has no turn. Pops go on until a closed buffer is empty. */
static enum channel_status status_of(const struct channel_buffer *buffer, enum channel_side side) {
    if (buffer->closed && (side == CHANNEL_PUSH || buffer->count == 0)) return CHANNEL_CLOSED;
    int64_t possible = side == CHANNEL_POP ? buffer->count : buffer->capacity - buffer->count;
    return possible > buffer->granted[side] ? CHANNEL_DONE : CHANNEL_MUST_WAIT;
}

static void grant_turns_and_unlock(struct channel_buffer *buffer) {
    for (enum channel_side side = 0; side < CHANNEL_SIDES; side++) {
        for (struct channel_waiter *first; (first = TAILQ_FIRST(&buffer->waiters[side])) &&
                                           status_of(buffer, side) != CHANNEL_MUST_WAIT;) {
            TAILQ_REMOVE(&buffer->waiters[side], first, link);
            buffer->granted[side]++;
            first->turn = TURN_GRANTED;
            waker_wake(first->waker);
        }
    }
    spinlock_release(&buffer->lock);
}

static void end_turn(struct channel_buffer *buffer, struct channel_waiter *waiter) {
    if (waiter->turn == TURN_AWAITED) TAILQ_REMOVE(&buffer->waiters[waiter->side], waiter, link);
    if (waiter->turn == TURN_GRANTED) buffer->granted[waiter->side]--;
    waiter->turn = TURN_NONE;
}

/* ---- Taking the lock ---- */

enum channel_status channel_buffer_push(struct channel_buffer *buffer, struct channel_item *item,
                                        struct channel_waiter *waiter) {
    spinlock_acquire(&buffer->lock);
    if (waiter) end_turn(buffer, waiter);
    /* A turn holds even if an item that was put back has taken its room. */
    enum channel_status status =
        waiter && !buffer->closed ? CHANNEL_DONE : status_of(buffer, CHANNEL_PUSH);
    if (status == CHANNEL_DONE) {
        STAILQ_INSERT_TAIL(&buffer->items, item, link);
        add_to_count(buffer, 1);
    }
    grant_turns_and_unlock(buffer);
    return status;
}

enum channel_status channel_buffer_pop(struct channel_buffer *buffer, struct channel_item **item,
                                       struct channel_waiter *waiter) {
    spinlock_acquire(&buffer->lock);
    if (waiter) end_turn(buffer, waiter);
    enum channel_status status =
        waiter && buffer->count > 0 ? CHANNEL_DONE : status_of(buffer, CHANNEL_POP);
    if (status == CHANNEL_DONE) {
        *item = STAILQ_FIRST(&buffer->items);
        STAILQ_REMOVE_HEAD(&buffer->items, link);
        add_to_count(buffer, -1);
    }
    grant_turns_and_unlock(buffer);
    return status;
}

void channel_buffer_put_back(struct channel_buffer *buffer, struct channel_item *item) {
    spinlock_acquire(&buffer->lock);
    STAILQ_INSERT_HEAD(&buffer->items, item, link);
    add_to_count(buffer, 1);
    grant_turns_and_unlock(buffer);
}

void channel_buffer_join(struct channel_buffer *buffer, struct channel_waiter *waiter) {
    spinlock_acquire(&buffer->lock);
    waiter->turn = TURN_AWAITED;
    TAILQ_INSERT_TAIL(&buffer->waiters[waiter->side], waiter, link);
    grant_turns_and_unlock(buffer);
}

void channel_buffer_leave(struct channel_buffer *buffer, struct channel_waiter *waiter) {
    if (waiter->turn == TURN_NONE) return;
    spinlock_acquire(&buffer->lock);
    end_turn(buffer, waiter);
    grant_turns_and_unlock(buffer);
}

bool channel_buffer_close(struct channel_buffer *buffer) {
    spinlock_acquire(&buffer->lock);
    bool was_open = !buffer->closed;
    buffer->closed = true;
    grant_turns_and_unlock(buffer);
    return was_open;
}
