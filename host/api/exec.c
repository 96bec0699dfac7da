/* sched.exec: runs a program and waits for it. */
#include "host/api/api.h"

#include "core/base/nanos.h"
#include "core/process/process.h"
#include "host/job/async_op.h"
#include "host/job/host.h"
#include "host/vm/interrupt.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_KILL_AFTER (5 * LSCHED_SECOND)

enum { DEFAULT_MAX_OUTPUT = 16 * 1024 * 1024 };
enum { ARGV = 1, OPTIONS, STRINGS /* keeps alive what the request points to */ };

static const char NAME[] = "sched.exec";

struct exec_options {
    int input, env, cwd;
    lsched_nanos timeout, kill_after;
    lua_Integer max_output;
};

#define AT(member) offsetof(struct exec_options, member)
static const struct field FIELDS[] = {
    {.name = "stdin", .type = FIELD_STRING, .offset = AT(input)},
    {.name = "env", .type = FIELD_ANY, .offset = AT(env)},
    {.name = "cwd", .type = FIELD_STRING, .offset = AT(cwd)},
    {.name = "timeout", .type = FIELD_DURATION, .offset = AT(timeout), .minimum = 1},
    {.name = "kill_after", .type = FIELD_DURATION, .offset = AT(kill_after)},
    {.name = "max_output",
     .type = FIELD_COUNT,
     .offset = AT(max_output),
     .maximum = LUA_MAXINTEGER},
    {0},
};

struct execution {
    struct async_op op;
    struct process_request request;
    struct process *process;
};

/* ---- Arguments ---- */

static void anchor(lua_State *L) {
    lua_rawseti(L, STRINGS, (lua_Integer)lua_rawlen(L, STRINGS) + 1);
}

static bool has_nul(lua_State *L, int index) {
    size_t length;
    const char *text = lua_tolstring(L, index, &length);
    return strlen(text) != length;
}

static size_t count_entries(lua_State *L, int table) {
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) count++;
    return count;
}

static const char **new_list(lua_State *L, size_t count) {
    size_t size = (count + 1) * sizeof(char *);
    const char **list = memset(lua_newuserdatauv(L, size, 0), 0, size);
    anchor(L);
    return list;
}

static const char **check_argv(struct call call) {
    lua_State *L = call.L;
    if (lua_type(L, ARGV) == LUA_TSTRING)
        call_error(call, "the command must be a list such as { \"ls\", \"-l\" }, not a string; "
                         "for a shell, use { \"sh\", \"-c\", command }");
    if (!lua_istable(L, ARGV))
        call_error(call, "the command must be a list of strings, not %s", luaL_typename(L, ARGV));
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, ARGV); lua_pop(L, 1), count++)
        if (lua_type(L, -2) == LUA_TSTRING)
            call_error(call, "the command has the key \"%s\"; options go in a second table",
                       lua_tostring(L, -2));
    if (count == 0) call_error(call, "the command is empty");

    const char **argv = new_list(L, count);
    for (lua_Integer i = 1; i <= (lua_Integer)count; i++) {
        lua_rawgeti(L, ARGV, i);
        if (!lua_isstring(L, -1))
            call_error(call, "entry %I of the command must be a string or a number, not %s", i,
                       luaL_typename(L, -1));
        if (has_nul(L, -1)) call_error(call, "entry %I of the command contains a NUL byte", i);
        argv[i - 1] = lua_tostring(L, -1);
        anchor(L);
    }
    return argv;
}

/* Replaces the value on top, whose name is below it, with the change that the two ask for. */
static const char *check_variable(struct call call) {
    lua_State *L = call.L;
    if (lua_type(L, -2) != LUA_TSTRING)
        call_error(call, "env must map names to values, as in { LANG = \"C\" }");
    const char *name = lua_tostring(L, -2);
    if (has_nul(L, -2)) call_error(call, "a name in env contains a NUL byte");
    if (!*name || strchr(name, '=')) call_error(call, "\"%s\" cannot be a name in env", name);
    if (!lua_toboolean(L, -1)) {
        lua_copy(L, -2, -1);
        return name;
    }
    if (!lua_isstring(L, -1))
        call_error(call, "env.%s must be a string, a number or false, not %s", name,
                   lua_isboolean(L, -1) ? "true" : luaL_typename(L, -1));
    if (has_nul(L, -1)) call_error(call, "env.%s contains a NUL byte", name);
    const char *change = lua_pushfstring(L, "%s=%s", name, lua_tostring(L, -1));
    lua_remove(L, -2);
    return change;
}

static const char **check_env(struct call call, int env) {
    lua_State *L = call.L;
    if (!lua_istable(L, env))
        call_error(call, "env must be a table, not %s", luaL_typename(L, env));
    size_t count = count_entries(L, env);
    const char **changes = new_list(L, count);
    lua_pushnil(L);
    /* Bounded, since a finaliser could add to the table meanwhile. */
    for (size_t i = 0; i < count && lua_next(L, env); i++) {
        changes[i] = check_variable(call);
        anchor(L);
    }
    return changes;
}

static struct process_request check_request(struct call call) {
    lua_State *L = call.L;
    lua_settop(L, OPTIONS);
    lua_newtable(L);
    struct process_request request = {.argv = check_argv(call)};
    struct exec_options options = {.timeout = LSCHED_NEVER,
                                   .kill_after = DEFAULT_KILL_AFTER,
                                   .max_output = DEFAULT_MAX_OUTPUT};
    read_fields(call, OPTIONS, "option", FIELDS, &options);
    if (options.input) request.input = lua_tolstring(L, options.input, &request.input_size);
    if (options.env) request.env = check_env(call, options.env);
    if (options.cwd && has_nul(L, options.cwd)) call_error(call, "cwd contains a NUL byte");
    if (options.cwd) request.cwd = lua_tostring(L, options.cwd);
    request.timeout = options.timeout;
    request.kill_after = options.kill_after;
    request.max_output = (size_t)options.max_output;
    return request;
}

/* ---- Results ---- */

static _Noreturn void raise_failure(lua_State *L, const struct process_request *request,
                                    enum process_failure failure, int error) {
    struct call call = {L, NAME};
    const char *program = request->argv[0];
    if (failure == PROCESS_BAD_CWD)
        call_error(call, "cannot use \"%s\" as cwd: %s", request->cwd, strerror(error));
    if (failure == PROCESS_STATUS_LOST)
        call_error(call,
                   "the exit status of \"%s\" was lost: this process ignores SIGCHLD, or "
                   "something in it waits for every child",
                   program);
    bool looks_like_a_line = error == ENOENT && !request->argv[1] && strchr(program, ' ');
    call_error(call, "cannot run \"%s\": %s%s", program,
               failure == PROCESS_NOT_ON_PATH ? "no such program on PATH" : strerror(error),
               looks_like_a_line ? " (there is no shell; make each argument an entry of the list)"
               : error == EMFILE ? " (raise the limit with ulimit -n)"
                                 : "");
}

static int push_result(lua_State *L, struct async_op *op) {
    const struct execution *execution = (struct execution *)op;
    const struct process_result *result = process_result(execution->process);
    if (result->failure) raise_failure(L, &execution->request, result->failure, result->error);
    lua_createtable(L, 0, 6);
    set_boolean(L, "ok", !result->signal && result->code == 0 && !result->timed_out);
    set_integer(L, result->signal ? "signal" : "code",
                result->signal ? result->signal : result->code);
    set_boolean(L, "timed_out", result->timed_out);
    set_boolean(L, "truncated", result->out.truncated || result->err.truncated);
    set_bytes(L, "stdout", result->out.bytes, result->out.size);
    set_bytes(L, "stderr", result->err.bytes, result->err.size);
    return 1;
}

/* ---- Waiting ---- */

static void start(lua_State *L, struct async_op *op) {
    struct execution *execution = (struct execution *)op;
    struct process_request *request = &execution->request;
    if (op->is_clean_up) request->timeout = nanos_min(request->timeout, CLEAN_UP_TIME);
    request->on_done = async_op_complete;
    request->context = op;
    int error = process_start(state_of(L)->host->processes, request, &execution->process);
    if (error) raise_failure(L, request, PROCESS_CANNOT_START, error);
}

static bool cancel(struct async_op *op) {
    process_stop(((struct execution *)op)->process);
    return false;
}

static void close_execution(struct async_op *op) {
    struct process *process = ((struct execution *)op)->process;
    if (process) process_release(process);
}

int api_exec(lua_State *L) {
    static const struct async_op_type EXECUTION = {sizeof(struct execution), start, cancel,
                                                   push_result, close_execution};
    struct process_request request = check_request((struct call){L, NAME});
    struct execution *execution = async_op_new(L, &EXECUTION);
    execution->request = request;
    return async_op_await(L, &execution->op, api_scheduler(L));
}
