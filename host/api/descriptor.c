/* sched.readable and sched.writable. */
#include "host/api/api.h"

#include "core/io/readiness.h"
#include "host/job/wait.h"

#include <limits.h>
#include <poll.h>

/* What a wait for a descriptor keeps. */
struct descriptor_wait {
    struct ready_watcher watcher;
    struct readiness *readiness; /* NULL if it has to poll */
    const char *call;            /* NULL if a closed descriptor is no error */
};

/* ---- The host's epoll set ---- */

static void close_readiness(struct extension *extension) {
    readiness_free(atomic_exchange(&extension->host->readiness, NULL));
}

/* NULL if there is none to be had. */
static struct readiness *readiness_of(struct host *host) {
    static const struct extension_type TYPE = {sizeof(struct extension), .stop = close_readiness};
    struct extension *extension = host->readiness ? NULL : host_extension(host, &TYPE);
    if (extension) {
        pthread_mutex_lock(&extension->lock);
        if (!host->readiness) host->readiness = readiness_new(host->io);
        pthread_mutex_unlock(&extension->lock);
    }
    return host->readiness;
}

/* ---- Waiting ---- */

static int push_ready(lua_State *L, const char *call, enum ready ready) {
    if (ready == READY_CLOSED && call)
        call_error((struct call){L, call}, "the descriptor is closed, or not yet open");
    lua_pushboolean(L, ready != READY_NOT_YET);
    return 1;
}

static void wake(void *waker) {
    waker_wake(waker);
}

static bool is_ready(struct wait *wait) {
    struct descriptor_wait *own = wait->data;
    struct ready_watcher *watcher = &own->watcher;
    if (!own->readiness) watcher->ready = ready_now(watcher->fd, watcher->events);
    return watcher->ready != READY_NOT_YET;
}

/* At the timeout, an event may still be on its way from the I/O thread. */
static int finish(lua_State *L, struct wait *wait, bool over) {
    const struct descriptor_wait *own = wait->data;
    const struct ready_watcher *watcher = &own->watcher;
    return push_ready(L, own->call,
                      over ? watcher->ready : ready_now(watcher->fd, watcher->events));
}

static void unwatch(struct wait *wait) {
    struct descriptor_wait *own = wait->data;
    if (own->readiness) readiness_unwatch(own->readiness, &own->watcher);
}

static int await_ready(lua_State *L, const char *call, int fd, short events, lsched_nanos timeout) {
    if (fd < 0) return push_ready(L, call, READY_CLOSED);
    struct wait *wait =
        wait_begin_with(L, api_scheduler(L), timeout, sizeof(struct descriptor_wait));
    struct descriptor_wait *own = wait->data;
    own->watcher = (struct ready_watcher){fd, events, wake, .context = &wait->waker};
    own->call = call;
    struct readiness *readiness = timeout > 0 ? readiness_of(wait->state->host) : NULL;
    if (readiness && readiness_watch(readiness, &own->watcher)) own->readiness = readiness;
    wait->must_poll = !own->readiness;
    wait->awaits = AWAITS_DESCRIPTOR;
    wait->fd = fd;
    wait->is_over = is_ready;
    wait->finish = finish;
    wait->close = unwatch;
    return wait_run(L, wait);
}

/* ---- Arguments ---- */

/* Pushes the first argument's field, or what it returns if it is a method. False if it is nil. */
static bool push_property(lua_State *L, const char *name) {
    int type = lua_getfield(L, 1, name);
    if (type == LUA_TNIL) lua_pop(L, 1);
    if (type == LUA_TFUNCTION) {
        lua_pushvalue(L, 1);
        lua_call(L, 1, 1);
    }
    return type != LUA_TNIL;
}

static bool has_fields(lua_State *L) {
    return lua_istable(L, 1) || (lua_isuserdata(L, 1) && luaL_getmetafield(L, 1, "__index"));
}

/* An object that has been closed gives -1 or nil. */
static int check_descriptor(struct call call, bool is_object) {
    lua_State *L = call.L;
    if (is_object &&
        (push_property(L, "getfd") || push_property(L, "pollfd") || push_property(L, "fileno"))) {
        if (lua_isnil(L, -1)) return -1;
    } else {
        lua_pushvalue(L, 1);
    }
    int is_integer;
    lua_Integer fd = lua_tointegerx(L, -1, &is_integer);
    if (!is_integer)
        call_error(call,
                   "it takes a descriptor's number, or an object with getfd, pollfd or "
                   "fileno, not %s",
                   luaL_tolstring(L, -1, NULL));
    return fd < 0 || fd > INT_MAX ? -1 : (int)fd;
}

static int await_argument(struct call call, short events) {
    lua_State *L = call.L;
    lua_settop(L, 2);
    lsched_nanos timeout = optional_timeout(call, 2);
    bool is_object = has_fields(L);
    int fd = check_descriptor(call, is_object);
    /* LuaSocket and LuaSec read ahead, so they may have data that the system no longer has. */
    if (is_object && events == POLLIN && push_property(L, "dirty") && lua_toboolean(L, -1))
        return push_ready(L, call.name, READY_NOW);
    return await_ready(L, call.name, fd, events, timeout);
}

int api_readable(lua_State *L) {
    return await_argument((struct call){L, "sched.readable"}, POLLIN);
}

int api_writable(lua_State *L) {
    return await_argument((struct call){L, "sched.writable"}, POLLOUT);
}

int api_await_socket(lua_State *L) {
    return await_ready(L, NULL, (int)luaL_checkinteger(L, 1),
                       lua_toboolean(L, 2) ? POLLOUT : POLLIN,
                       optional_timeout((struct call){L, "sched.socket"}, 3));
}
