#include "host/api/exec_result.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum { LINES_SHOWN = 10 }; /* of each stream */

static _Noreturn void raise_failure(lua_State *L, const struct process_request *request,
                                    enum process_failure failure, int error) {
    struct call call = {L, "sched.exec"};
    const char *program = request->argv[0];
    if (failure == PROCESS_OUTPUT_LOST) raise_no_memory(L);
    if (failure == PROCESS_BAD_USER)
        call_error(call, "cannot run \"%s\" as \"%s\": %s", program, request->user,
                   error == ENOENT  ? "there is no such user"
                   : error == EPERM ? "only root may run a program as another user"
                                    : strerror(error));
    if (failure == PROCESS_BAD_CWD)
        call_error(call, "cannot use \"%s\" as cwd: %s", request->cwd, strerror(error));
    if (failure == PROCESS_STATUS_LOST)
        call_error(call,
                   "the exit status of \"%s\" was lost: this process ignores SIGCHLD, or "
                   "something in it waits for every child",
                   program);
    if (error == ENOEXEC)
        call_error(
            call,
            "cannot run \"%s\": it is not a program for this system. A script must begin with #! "
            "and an interpreter that exists, with no BOM or CRLF",
            program);
    bool looks_like_a_line = error == ENOENT && !request->argv[1] && strchr(program, ' ');
    call_error(call, "cannot run \"%s\": %s%s", program,
               failure == PROCESS_NOT_ON_PATH ? "no such program on PATH" : strerror(error),
               looks_like_a_line ? " (there is no shell; make each argument an entry of the list)"
               : error == EMFILE ? " (raise the limit with ulimit -n)"
                                 : "");
}

/* ---- check ---- */

/* Pushes a newline and the stream's last lines; or "" if it is blank, or is not text. */
static void push_last_lines(lua_State *L, const struct process_output *output) {
    const char *tail = output->tail, *end = tail + output->tail_size;
    while (end > tail && isspace((unsigned char)end[-1])) end--;
    const char *start = end;
    for (int lines = 0; start > tail; start--)
        if (start[-1] == '\n' && ++lines == LINES_SHOWN) break;
    bool is_text = start < end && !memchr(tail, '\0', output->tail_size);
    bool is_cut = start == tail && output->tail_size == PROCESS_TAIL_SIZE;
    lua_pushstring(L, !is_text ? "" : is_cut ? "\n..." : "\n");
    lua_pushlstring(L, start, is_text ? (size_t)(end - start) : 0);
    lua_concat(L, 2);
}

static int raise_status(lua_State *L, const char *program, const struct process_result *result) {
    const char *status = result->timed_out ? "took longer than its timeout"
                         : result->signal
                             ? lua_pushfstring(L, "was killed by signal %d", result->signal)
                             : lua_pushfstring(L, "exited with status %d", result->code);
    push_last_lines(L, &result->out);
    push_last_lines(L, &result->err);
    lua_concat(L, 2);
    const char *lines = lua_tostring(L, -1);
    if (!*lines) return luaL_error(L, "\"%s\" %s", program, status);
    return luaL_error(L, "\"%s\" %s:%c%s", program, status, strchr(lines + 1, '\n') ? '\n' : ' ',
                      lines + 1);
}

int exec_result_push(lua_State *L, const struct exec_request *request,
                     const struct process_result *result) {
    if (result->failure) raise_failure(L, &request->process, result->failure, result->error);
    bool ok = !result->signal && result->code == 0 && !result->timed_out;
    if (request->check && !ok) return raise_status(L, request->process.argv[0], result);
    lua_createtable(L, 0, 6);
    set_boolean(L, "ok", ok);
    set_integer(L, result->signal ? "signal" : "code",
                result->signal ? result->signal : result->code);
    set_boolean(L, "timed_out", result->timed_out);
    set_boolean(L, "truncated", result->out.truncated || result->err.truncated);
    set_bytes(L, "stdout", result->out.bytes, result->out.size);
    set_bytes(L, "stderr", result->err.bytes, result->err.size);
    return 1;
}
