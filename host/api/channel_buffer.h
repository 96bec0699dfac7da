/* The values of a channel, and those who wait to push or pop one. Any thread may call.
 *
 * A waiter is never handed a value. It is granted a turn, in the order of arrival, and a turn that
 * it does not use passes to the next. So a wait that is broken off loses and reorders nothing. */
#ifndef HOST_API_CHANNEL_BUFFER_H
#define HOST_API_CHANNEL_BUFFER_H

#include "host/api/shared_value.h"
#include "host/job/job_control.h"

#include <sys/queue.h>

struct channel_item {
    STAILQ_ENTRY(channel_item) link;
    struct shared_value value; /* nil once the host that it was tied to has ended */
};

enum channel_side { CHANNEL_PUSH, CHANNEL_POP, CHANNEL_SIDES };

enum channel_turn { TURN_NONE, TURN_AWAITED, TURN_GRANTED };

struct channel_waiter {
    TAILQ_ENTRY(channel_waiter) link;
    enum channel_side side;
    const struct waker *waker;
    _Atomic enum channel_turn turn;
};

struct channel_buffer {
    struct spinlock lock; /* guards the rest; held while a waiter is woken */
    bool closed;
    int64_t capacity;
    _Atomic int64_t count; /* may be read without the lock */
    STAILQ_HEAD(, channel_item) items;
    TAILQ_HEAD(, channel_waiter) waiters[CHANNEL_SIDES];
    int64_t granted[CHANNEL_SIDES]; /* turns that have not been used yet */
};

enum channel_status { CHANNEL_DONE, CHANNEL_MUST_WAIT, CHANNEL_CLOSED };

/* The buffer must be zeroed. */
void channel_buffer_init(struct channel_buffer *buffer, int64_t capacity);

/* Never blocks. `waiter` is NULL, or has been granted its turn. With CHANNEL_DONE, the buffer owns
 * the item. */
enum channel_status channel_buffer_push(struct channel_buffer *buffer, struct channel_item *item,
                                        struct channel_waiter *waiter);

/* Never blocks. `waiter` is as for a push. With CHANNEL_DONE, the caller owns the item. */
enum channel_status channel_buffer_pop(struct channel_buffer *buffer, struct channel_item **item,
                                       struct channel_waiter *waiter);

/* Puts back an item that was popped, even if the buffer is full or closed. */
void channel_buffer_put_back(struct channel_buffer *buffer, struct channel_item *item);

/* Lists the waiter, which is woken once it has been granted its turn. */
void channel_buffer_join(struct channel_buffer *buffer, struct channel_waiter *waiter);

/* Unlists the waiter. A turn that it has not used passes to the next. */
void channel_buffer_leave(struct channel_buffer *buffer, struct channel_waiter *waiter);

/* False if it was closed already. */
bool channel_buffer_close(struct channel_buffer *buffer);

#endif
