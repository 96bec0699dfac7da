#include "host/command/status/status.h"

#include "host/api/plugin.h"
#include "host/command/load.h"
#include "host/command/log/logger.h"
#include "host/command/status/control_socket.h"
#include "host/command/status/routes.h"
#include "host/command/status/unix_socket.h"

#include <lualib.h>
#include <signal.h>
#include <stdlib.h>

static const char NO_RESOURCES[] = "there are not enough threads, descriptors or memory";

/* An atexit handler can reach nothing else. */
static struct {
    struct monitor *monitor;

    struct unix_socket unix_socket;
    _Atomic bool claimed;
    struct control *control;

    struct listen_address listen_address;
    struct routes routes;
    const struct http_module *http;
    void *server;
} status;

static bool cannot(const char *verb, const char *object, const char *why) {
    logger_complain("cannot %s %s: %s", verb, object, why);
    return false;
}

/* The state is there only for its package.cpath. */
static int load_http(lua_State *L) {
    static const struct plugin HTTP = {HTTP_MODULE_NAME, HTTP_MODULE_SYMBOL, "HTTP",
                                       "libmicrohttpd", "libmicrohttpd-dev"};
    luaL_requiref(L, LUA_LOADLIBNAME, luaopen_package, false);
    if (!(status.http = plugin_load(L, &HTTP)))
        return luaL_error(L, "cannot listen on %s: %s", (const char *)lua_touserdata(L, 1),
                          lua_tostring(L, -1));
    lua_pushboolean(L, true);
    return 1;
}

static bool start_routes(const char *address) {
    if (!load_in_new_state(load_http, (void *)address, NULL)) return false;
    int listener = -1;
    const char *problem = listen_address_parse(&status.listen_address, address);
    if (problem || (problem = listen_address_listen(&status.listen_address, &listener)))
        return cannot("listen on", address, problem);
    status.monitor->url = status.listen_address.url;
    routes_init(&status.routes, status.monitor, &status.listen_address);
    status.server = status.http->start(listener, &status.routes.handler);
    return status.server || cannot("listen on", address, NO_RESOURCES);
}

static bool start_control(const char *path) {
    const char *problem = unix_socket_claim(&status.unix_socket, path);
    if (problem) return cannot("make the control socket", path, problem);
    status.claimed = true;
    atexit(status_abandon);
    status.control = control_socket_start(status.unix_socket.listener, status.monitor);
    return status.control || cannot("serve", path, NO_RESOURCES);
}

bool status_start(struct invocation *invocation) {
    if (!invocation->control && !invocation->listen) return true;
    const char *script = invocation->script ? invocation->argv[invocation->script] : "-e";
    if (!(status.monitor = monitor_new(script)))
        return cannot("watch", script, lsched_strerror(LSCHED_NO_MEMORY));
    invocation->observer = &status.monitor->observer;

    /* The threads inherit this, and leave signals to those that expect them. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = (!invocation->listen || start_routes(invocation->listen)) &&
                   (!invocation->control || start_control(invocation->control));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started) status_stop(invocation);
    return started;
}

void status_note_reload(const char *error) {
    if (status.monitor) monitor_note_reload(status.monitor, error);
}

void status_stop(struct invocation *invocation) {
    if (!invocation->observer) return;
    invocation->observer = NULL;
    if (status.server) status.http->stop(status.server);
    if (status.control) control_socket_stop(status.control);
    if (atomic_exchange(&status.claimed, false)) unix_socket_close(&status.unix_socket);
    monitor_free(status.monitor);
}

void status_abandon(void) {
    if (atomic_exchange(&status.claimed, false)) unix_socket_remove(&status.unix_socket);
}
