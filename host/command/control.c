#include "host/command/layout.h"
#include "host/command/load.h"
#include "host/command/log/logger.h"
#include "host/command/status/report.h"
#include "host/command/status/unix_socket.h"
#include "host/command/subcommands.h"
#include "host/json/convert.h"

#include <errno.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 10, MAX_NAME = 1000 };

static const unsigned char WORDING[] = {
#include "lua/sched/status.inc"
};

/* These two return NULL, or a phrase that says what is wrong. */
static const char *send_request(int connection, const struct invocation *invocation) {
    if (invocation->operand && strlen(invocation->operand) > MAX_NAME)
        return "the name is too long; use --id";
    bool is_status = strcmp(invocation->verb, "status") == 0;
    json_t *request =
        json_pack("{ss sb sb sb sI sI}", "verb", invocation->verb, "wait", invocation->wait, "all",
                  invocation->all, "interrupt", invocation->interrupt, "offset",
                  (json_int_t)invocation->offset, "limit", (json_int_t)invocation->count);
    const char *key = invocation->id ? "id" : is_status ? "search" : "name";
    const char *subject = invocation->id ? invocation->id : invocation->operand;
    bool is_text = !subject || json_object_set_new(request, key, json_string(subject)) == 0;
    char *text = is_text ? json_dumps(request, JSON_COMPACT) : NULL;
    json_decref(request);
    if (!text) return is_text ? strerror(ENOMEM) : "the name is not UTF-8; use --id";
    size_t length = strlen(text);
    text[length++] = '\n';
    bool sent = send(connection, text, length, MSG_NOSIGNAL) == (ssize_t)length;
    free(text);
    return sent ? NULL : "the host did not take the request";
}

static size_t receive(void *buffer, size_t size, void *connection) {
    return (size_t)read(*(int *)connection, buffer, size);
}

static const char *ask(const struct invocation *invocation, json_t **reply) {
    int connection;
    const char *problem = unix_socket_connect(invocation->control, TIMEOUT_SECONDS, &connection);
    if (problem) return problem;
    if (invocation->wait || strcmp(invocation->verb, "reload") == 0)
        setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0},
                   sizeof(struct timeval));
    problem = send_request(connection, invocation);
    if (!problem && !(*reply = json_load_callback(receive, &connection, 0, NULL)))
        problem = "the host did not answer";
    close(connection);
    return problem ? problem : json_string_value(json_object_get(*reply, "error"));
}

static int control(lua_State *L) {
    const struct invocation *invocation = lua_touserdata(L, 1);
    luaL_openlibs(L);
    layout_load(L, WORDING, sizeof WORDING, "=status");
    json_t *reply = NULL;
    const char *problem = ask(invocation, &reply);
    if (problem) {
        logger_fatal("%s: %s", invocation->control, problem);
        json_decref(reply);
        lua_pushinteger(L, STATUS_FAILURE);
        return 1;
    }
    bool written = true;
    if (invocation->json) {
        written =
            json_dumpf(reply, stdout, JSON_INDENT(2) | REPORT_PRECISION) == 0 && puts("") >= 0;
        json_decref(reply);
    } else {
        convert_to_lua(L, reply);
        lua_pushstring(L, invocation->verb);
        lua_pushstring(L, invocation->operand);
        lua_pushstring(L, invocation->id);
        lua_pushboolean(L, invocation->interrupt);
        lua_call(L, 5, 0);
    }
    return written && fflush(stdout) == 0 && !ferror(stdout)
               ? 0
               : luaL_error(L, "cannot write the answer");
}

enum exit_status control_command(struct invocation *invocation) {
    return load_in_new_state(control, invocation, NULL);
}
