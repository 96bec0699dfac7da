/* A call that waits for its queue's database. */
#ifndef HOST_QUEUE_REQUEST_WAIT_H
#define HOST_QUEUE_REQUEST_WAIT_H

#include "host/api/queue/lua_queue.h"

struct asking {
    struct depot *queue;
    struct request *request;
    const char *call;
    int (*answer)(lua_State *L, const struct request *request); /* pushes the call's results */
    bool is_opening;

    /* As an open batch: the queue's list, and whose calls it collects. */
    struct asking *next;
    const void *owner;
    int nesting;
    lua_State *thread;

    /* Whom to wake: the suspended job if there is one, or else the state's thread. */
    lsched *pool;
    lsched_id sleeper;
    struct state *state;
    bool is_clean_up, abandoned;
};

/* Pushes it, closed with the calling C function. */
struct asking *asking_begin(struct call call, struct depot *queue, enum request_kind kind,
                            int (*answer)(lua_State *L, const struct request *request));

/* Submits the request. Must be the calling C function's return expression. */
int asking_run(lua_State *L, struct asking *asking);

/* Between these, asking_find_batch gives it to the code that is running now, and to no other.
 * It is on top of the stack. */
void asking_open_batch(lua_State *L, struct asking *asking);
void asking_close_batch(struct asking *asking);
struct asking *asking_find_batch(lua_State *L, struct depot *queue);

#endif
