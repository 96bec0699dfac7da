/* A call that waits for its queue's database. */
#ifndef HOST_QUEUE_REQUEST_WAIT_H
#define HOST_QUEUE_REQUEST_WAIT_H

#include "host/api/queue/lua_queue.h"
#include "host/job/async_op.h"

struct request_wait {
    struct async_op op;
    struct lua_queue *queue;
    struct request *request;
    const char *call;
    int (*answer)(lua_State *L, const struct request *request); /* pushes the call's results */
    bool is_opening;

    /* As an open batch: the queue's list, and whose calls it collects. */
    struct request_wait *next;
    const void *owner;
    int nesting;
    lua_State *thread;
};

/* Pushes a new request_wait, which is closed when the calling C function ends. */
struct request_wait *request_wait_begin(struct call call, struct lua_queue *queue,
                                        enum request_kind kind,
                                        int (*answer)(lua_State *L, const struct request *request));

/* Submits the request. Must be the calling C function's return expression. */
int request_wait_run(lua_State *L, struct request_wait *request_wait);

/* Makes it the batch of the code that is running now, and of no other. It is on top of the stack.
 */
void request_wait_open_batch(lua_State *L, struct request_wait *request_wait);
void request_wait_close_batch(struct request_wait *request_wait);

/* The batch that the running code has open on that queue, or NULL. */
struct request_wait *request_wait_find_batch(lua_State *L, struct lua_queue *queue);

#endif
