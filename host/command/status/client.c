#include "host/command/status/client.h"

#include "host/command/layout.h"
#include "host/command/load.h"
#include "host/command/log/logger.h"
#include "host/command/status/report.h"
#include "host/command/status/unix_socket.h"
#include "host/json/convert.h"

#include <errno.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 10, LONGEST_NAME = 1000 };

static const unsigned char WORDING[] = {
#include "lua/sched/status.inc"
};

/* ---- Asking. These return NULL, or a phrase that says what is wrong. ---- */

static const char *send_request(int connection, const struct control_request *order) {
    if (order->name && strlen(order->name) > LONGEST_NAME) return "the name is too long; use --id";
    bool is_status = strcmp(order->verb, "status") == 0;
    json_t *request = json_pack("{ss sb sb sI sI}", "verb", order->verb, "all", order->all,
                                "interrupt", order->interrupt, "offset", (json_int_t)order->offset,
                                "limit", (json_int_t)order->limit);
    const char *key = order->id ? "id" : is_status ? "search" : "name";
    const char *subject = order->id ? order->id : order->name;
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
    problem = send_request(connection, &invocation->order);
    if (!problem && !(*reply = json_load_callback(receive, &connection, 0, NULL)))
        problem = "the host did not answer";
    close(connection);
    return problem ? problem : json_string_value(json_object_get(*reply, "error"));
}

/* ---- Telling ---- */

struct answer {
    const struct control_request *order;
    json_t *reply;
};

static int put_in_words(lua_State *L) {
    const struct answer *answer = lua_touserdata(L, 1);
    luaL_openlibs(L);
    layout_load(L, WORDING, sizeof WORDING, "=status");
    convert_to_lua(L, json_incref(answer->reply), false);
    lua_pushstring(L, answer->order->verb);
    lua_pushstring(L, answer->order->name);
    lua_pushstring(L, answer->order->id);
    lua_pushboolean(L, answer->order->interrupt);
    lua_call(L, 5, 0);
    lua_pushboolean(L, true);
    return 1;
}

static bool tell(const struct control_request *order, json_t *reply) {
    if (!order->json) return load_in_new_state(put_in_words, &(struct answer){order, reply}, NULL);
    return json_dumpf(reply, stdout, JSON_INDENT(2) | REPORT_PRECISION) == 0 && puts("") >= 0;
}

enum exit_status client_run(const struct invocation *invocation) {
    json_t *reply = NULL;
    const char *problem = ask(invocation, &reply);
    if (problem) logger_complain("%s: %s", invocation->control, problem);
    bool succeeded = !problem && tell(&invocation->order, reply);
    json_decref(reply);
    if (fflush(stdout) == 0 && !ferror(stdout)) return succeeded ? STATUS_SUCCESS : STATUS_FAILURE;
    logger_complain("cannot write the answer");
    return STATUS_FAILURE;
}
