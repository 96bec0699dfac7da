/* sched.exec: runs a program and waits for it. */
#include "host/api/api.h"

#include "core/base/nanos.h"
#include "core/process/process.h"
#include "host/api/exec_result.h"
#include "host/job/async_op.h"
#include "host/job/host.h"
#include "host/vm/interrupt.h"

#include <unistd.h>

struct execution {
    struct async_op op;
    struct exec_request request;
    struct process *process;

    /* With `output`. */
    struct scheduler *scheduler;
    int deliver, error; /* stack indexes: deliver_lines, and the first error that it raised */
    bool is_last;       /* no output follows what has been taken */
    bool is_clean_up;   /* the lines are being delivered after an interrupt */
    bool failed;        /* `error` is set */
    bool discards;      /* the function gets no more lines */
};

/* ---- The operation ---- */

static void start(lua_State *L, struct async_op *op) {
    struct execution *execution = (struct execution *)op;
    struct process_request *request = &execution->request.process;
    if (op->is_clean_up) request->timeout = nanos_min(request->timeout, CLEAN_UP_TIME);
    /* With `output`, the operation is done only once the last line has been delivered. */
    request->on_output = execution->request.output ? async_op_progress : NULL;
    request->on_done = execution->request.output ? async_op_progress : async_op_complete;
    request->context = op;
    int error = process_start(state_of(L)->host->processes, request, &execution->process);
    if (error)
        exec_result_push(L, &execution->request,
                         &(struct process_result){PROCESS_CANNOT_START, .error = error});
}

static bool cancel(struct async_op *op) {
    process_stop(((struct execution *)op)->process);
    return false;
}

static int push_result(lua_State *L, struct async_op *op) {
    const struct execution *execution = (struct execution *)op;
    if (!op->done) return 0;
    if (!execution->failed)
        return exec_result_push(L, &execution->request, process_result(execution->process));
    lua_pushvalue(L, execution->error);
    return lua_error(L);
}

static void close_execution(struct async_op *op) {
    struct process *process = ((struct execution *)op)->process;
    if (process) process_release(process);
}

/* ---- Output. Any call here may yield, since the function that takes the lines may wait. ---- */

/* Upvalues: the execution, and that function. */
static int deliver_rest(lua_State *L, int status, lua_KContext unused) {
    (void)status;
    const struct execution *execution = lua_touserdata(L, lua_upvalueindex(1));
    for (struct process_line line; process_next_line(execution->process, &line);) {
        if (execution->discards) continue;
        lua_pushvalue(L, lua_upvalueindex(2));
        lua_pushlstring(L, line.bytes, line.size);
        lua_pushstring(L, line.stream == STDOUT_FILENO ? "stdout" : "stderr");
        lua_callk(L, 2, 0, unused, deliver_rest);
    }
    return 0;
}

static int deliver_lines(lua_State *L) {
    return deliver_rest(L, LUA_OK, 0);
}

/* Calls its argument as a <close> handler, which is the only code that an interrupt lets run. */
static int call_as_clean_up(lua_State *L) {
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushvalue(L, 1);
    lua_setfield(L, -2, "__close");
    lua_setmetatable(L, -2);
    lua_toclose(L, -1);
    return 0;
}

static int await_output(lua_State *L) {
    struct execution *execution = lua_touserdata(L, 1);
    return async_op_await(L, &execution->op, execution->scheduler);
}

static bool is_interrupted(lua_State *L) {
    return interrupt_pending(&state_of(L)->vm) != INTERRUPTION_NONE;
}

/* The error is on top. It is raised once the program has exited, so that no retry overlaps it. */
static void keep_error(lua_State *L, struct execution *execution) {
    execution->discards = execution->is_clean_up || !is_interrupted(L);
    if (execution->failed)
        lua_pop(L, 1);
    else
        lua_replace(L, execution->error);
    execution->failed = true;
    process_stop(execution->process);
}

enum step { AWAITED, DELIVERED }; /* what follow_output has just done */

/* The execution is on top. */
static int follow_output(lua_State *L, int status, lua_KContext step) {
    for (;; step = step == AWAITED ? DELIVERED : AWAITED) {
        bool raised = status != LUA_OK && status != LUA_YIELD;
        struct execution *execution = lua_touserdata(L, raised ? -2 : -1);
        if (raised) {
            keep_error(L, execution);
            step = AWAITED; /* for the lines that are left */
        }
        if (step == AWAITED) {
            if (!raised) execution->is_last = process_take_output(execution->process);
            execution->is_clean_up = is_interrupted(L);
            if (execution->is_clean_up) lua_pushcfunction(L, call_as_clean_up);
            lua_pushvalue(L, execution->deliver);
            status = lua_pcallk(L, execution->is_clean_up, 0, 0, DELIVERED, follow_output);
        } else if (execution->is_last) {
            execution->op.done = true;
            return async_op_await(L, &execution->op, execution->scheduler);
        } else {
            lua_pushcfunction(L, await_output);
            lua_pushvalue(L, -2);
            lua_callk(L, 1, 0, AWAITED, follow_output);
        }
    }
}

int api_exec(lua_State *L) {
    static const struct async_op_type EXECUTION = {sizeof(struct execution), start, cancel,
                                                   push_result, close_execution};
    struct exec_request request = exec_request_check((struct call){L, "sched.exec"});
    struct execution *execution = async_op_new(L, &EXECUTION);
    execution->request = request;
    execution->scheduler = api_scheduler(L);
    if (!request.output) return async_op_await(L, &execution->op, execution->scheduler);

    int box = lua_gettop(L);
    lua_pushvalue(L, box);
    lua_pushvalue(L, request.output);
    lua_pushcclosure(L, deliver_lines, 2);
    execution->deliver = lua_gettop(L);
    lua_pushnil(L);
    execution->error = lua_gettop(L);
    lua_pushvalue(L, box);
    return follow_output(L, LUA_OK, DELIVERED);
}
