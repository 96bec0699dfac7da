#include "host/command/status/status.h"

#include "host/api/plugin.h"
#include "host/command/history/history.h"
#include "host/command/load.h"
#include "host/command/log/logger.h"
#include "host/command/status/control_socket.h"
#include "host/command/status/control_waits.h"
#include "host/command/status/kept_runs.h"
#include "host/command/status/listen_address.h"
#include "host/command/status/process_stats.h"
#include "host/command/status/routes.h"
#include "host/command/status/state_reader.h"
#include "host/command/status/unix_socket.h"

#include <limits.h>
#include <lualib.h>
#include <signal.h>
#include <unistd.h>

static const char NO_RESOURCES[] = "there are not enough threads, descriptors or memory";

static struct listen_address address;
static const struct status_module *http;
static void *server;

static bool cannot(const char *verb, const char *object, const char *why) {
    logger_fatal("cannot %s %s: %s", verb, object, why);
    return false;
}

/* The state is there only for its package.cpath. */
static int load_http(lua_State *L) {
    static const struct plugin SERVER = {STATUS_MODULE_NAME, STATUS_MODULE_SYMBOL, "HTTP server",
                                         "libmicrohttpd", "libmicrohttpd-dev"};
    luaL_requiref(L, LUA_LOADLIBNAME, luaopen_package, false);
    if (!(http = plugin_load(L, &SERVER)))
        cannot("listen on", lua_touserdata(L, 1), lua_tostring(L, -1));
    return 0;
}

static bool start_http(const char *text) {
    load_in_new_state(load_http, (void *)text, NULL);
    if (!http) return false;
    int listener = -1;
    const char *problem = listen_address_parse(&address, text);
    if (problem || (problem = listen_address_listen(&address, &listener)))
        return cannot("listen on", text, problem);
    kept_runs_start();
    server = http->start(listener, routes_answer, &address);
    return server || cannot("listen on", text, NO_RESOURCES);
}

static bool start_control(const char *path) {
    int listener;
    const char *problem = unix_socket_listen(path, &listener);
    if (problem) return cannot("make the control socket", path, problem);
    control_waits_open(history_recorder());
    return control_socket_start(listener) || cannot("serve", path, NO_RESOURCES);
}

/* The page's commands may be run from any folder. */
static const char *from_root(const char *path) {
    static char whole[2 * PATH_MAX];
    if (!path || *path == '/' || !getcwd(whole, PATH_MAX)) return path;
    snprintf(strchr(whole, '\0'), PATH_MAX, "/%s", path);
    return whole;
}

bool status_start(struct invocation *invocation) {
    if (!invocation->control && !invocation->listen) return true;
    const struct state_database *state = history_database();
    process_control = from_root(invocation->control);
    if (state) process_state = state->driver->without_secrets(state->address->where);
    invocation->observer =
        process_stats_start(invocation->script ? invocation->argv[invocation->script] : "-e",
                            invocation->listen ? address.url : NULL);
    if (state && !state_reader_start(state, process_stats.started / LSCHED_MICROSECOND))
        return cannot("read the state", state->label, NO_RESOURCES);

    /* The threads inherit this, and leave signals to those that expect them. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = (!invocation->listen || start_http(invocation->listen)) &&
                   (!invocation->control || start_control(invocation->control));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void status_stop(void) {
    history_stop(HISTORY_EXIT_GRACE); /* first, for a client that waits for its run's record */
    if (server) http->stop(server);
    control_socket_stop();
    state_reader_stop();
}
