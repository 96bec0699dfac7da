#include "host/job/async_op.h"

static int close_op(lua_State *L) {
    struct async_op *op = lua_touserdata(L, 1);
    if (op->type) op->type->close(op);
    op->type = NULL;
    return 0;
}

void *async_op_new(lua_State *L, const struct async_op_type *type) {
    static const struct box_type BOX = {close_op, 1};
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    struct async_op *op = box_scoped(L, type->size, &BOX);
    op->type = type;
    return op;
}

static bool is_done(struct wait *wait) {
    return wait->async_op->done;
}

static int push_results(lua_State *L, struct wait *wait, bool over) {
    (void)over;
    wait->async_op->progressed = false;
    return wait->async_op->type->push_results(L, wait->async_op);
}

int async_op_await(lua_State *L, struct async_op *op, struct scheduler *scheduler) {
    bool has_timeout = op->timeout && !scheduler->virtual_clock;
    struct wait *wait = wait_begin(L, scheduler, has_timeout ? op->timeout : LSCHED_NEVER, 0);
    wait->is_over = is_done;
    wait->finish = push_results;
    wait->async_op = op;
    return wait_run(L, wait);
}

void async_op_complete(void *op) {
    ((struct async_op *)op)->done = true;
    waker_wake(&((struct async_op *)op)->waker);
}

void async_op_progress(void *op) {
    if (!atomic_exchange(&((struct async_op *)op)->progressed, true))
        waker_wake(&((struct async_op *)op)->waker);
}
