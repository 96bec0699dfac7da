#include "core/io/readiness.h"

#include "core/base/platform.h"
#include "core/base/spinlock.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum ready ready_now(int fd, short events) {
    struct pollfd asked = {fd, events, 0};
    while (poll(&asked, 1, 0) < 0 && errno == EINTR) continue;
    if (fd < 0 || asked.revents & POLLNVAL) return READY_CLOSED;
    return asked.revents ? READY_NOW : READY_NOT_YET;
}

#ifdef PLATFORM_LINUX
#include <sys/epoll.h>
#include <sys/syscall.h>

/* Seconds before a search for closed descriptors, and more for each watcher that it must check. */
#define SEARCH_DELAY 0.02
#define SEARCH_DELAY_EACH 0.0002

/* While this many woken watchers have not had their turn, the I/O thread pauses between its looks.
 * To wake for each event would cost more than the jobs do, and would start none of them sooner. */
enum { BACKLOG_TO_PAUSE = 4 };
#define PAUSE 0.001

enum { BATCH = 256 };

struct descriptor {
    LIST_HEAD(, ready_watcher) watchers;
    /* 0 until it is first added. A closed file's event can still come, if it has a duplicate. */
    uint32_t generation;
};

struct readiness {
    struct io *io;
    ev_io epoll;
    ev_timer search, pause;
    struct io_work resume, plan_search;
    _Atomic bool search_planned, paused;
    _Atomic size_t watched, backlog;
    pthread_mutex_t dispatching; /* held while events are on their way; taken before `lock` */

    struct spinlock lock; /* guards the rest */
    struct descriptor *descriptors;
    size_t capacity;
};

/* ---- Under the lock ---- */

static void unlist(struct readiness *readiness, struct ready_watcher *watcher) {
    LIST_REMOVE(watcher, link);
    readiness->watched--;
}

/* Its owner may free a watcher as soon as it is not listed. */
static void tell(struct readiness *readiness, int fd, uint32_t events, enum ready ready) {
    for (struct ready_watcher *each = LIST_FIRST(&readiness->descriptors[fd].watchers), *next; each;
         each = next) {
        next = LIST_NEXT(each, link);
        if (!(events & (each->events | EPOLLERR | EPOLLHUP))) continue;
        unlist(readiness, each);
        readiness->backlog++;
        each->ready = ready;
        each->wake(each->context);
        atomic_store_explicit(&each->listed, false, memory_order_release);
    }
}

/* Asks epoll to report once, for `events` or for any event that the descriptor's watchers want. */
static bool arm(struct readiness *readiness, int operation, int fd, uint32_t events) {
    const struct descriptor *descriptor = &readiness->descriptors[fd];
    const struct ready_watcher *each;
    LIST_FOREACH(each, &descriptor->watchers, link) events |= each->events;
    struct epoll_event event = {events | EPOLLONESHOT,
                                {.u64 = (uint64_t)descriptor->generation << 32 | (uint32_t)fd}};
    /* Not through libc: this may well meet a close, which ThreadSanitizer would call a race. */
    return syscall(SYS_epoll_ctl, readiness->epoll.fd, operation, fd, &event) == 0;
}

/* False if the file that was added under this number has been closed. */
static bool rearm(struct readiness *readiness, int fd, uint32_t events) {
    if (arm(readiness, EPOLL_CTL_MOD, fd, events)) return true;
    tell(readiness, fd, EPOLLERR, READY_CLOSED);
    return false;
}

static void rearm_if_watched(struct readiness *readiness, int fd) {
    if (!LIST_EMPTY(&readiness->descriptors[fd].watchers)) rearm(readiness, fd, 0);
}

static bool make_room(struct readiness *readiness, int fd) {
    size_t old = readiness->capacity, capacity = 2 * (size_t)fd + 1;
    if ((size_t)fd < old) return true;
    if (ready_now(fd, 0) == READY_CLOSED) return false;
    struct descriptor *all = realloc(readiness->descriptors, capacity * sizeof *all);
    if (!all) return false;
    memset(all + old, 0, (capacity - old) * sizeof *all);
    for (size_t i = 0; i < old; i++) /* a list's first member points back at its head */
        if (!LIST_EMPTY(&all[i].watchers))
            LIST_FIRST(&all[i].watchers)->link.le_prev = &LIST_FIRST(&all[i].watchers);
    readiness->descriptors = all;
    readiness->capacity = capacity;
    return true;
}

static bool add(struct readiness *readiness, struct ready_watcher *watcher) {
    if (!make_room(readiness, watcher->fd)) return false;
    struct descriptor *descriptor = &readiness->descriptors[watcher->fd];
    if (!descriptor->generation || !rearm(readiness, watcher->fd, watcher->events)) {
        descriptor->generation++;
        if (!arm(readiness, EPOLL_CTL_ADD, watcher->fd, watcher->events)) return false;
    }
    LIST_INSERT_HEAD(&descriptor->watchers, watcher, link);
    readiness->watched++;
    atomic_store_explicit(&watcher->listed, true, memory_order_relaxed);
    return true;
}

/* ---- Any thread ---- */

bool readiness_watch(struct readiness *readiness, struct ready_watcher *watcher) {
    spinlock_acquire(&readiness->lock);
    bool added = add(readiness, watcher);
    spinlock_release(&readiness->lock);
    return added;
}

/* The descriptor stays armed: an event that nobody wants costs less than disarming each time. */
void readiness_unwatch(struct readiness *readiness, struct ready_watcher *watcher) {
    if (watcher->listed) {
        spinlock_acquire(&readiness->lock);
        if (watcher->listed) unlist(readiness, watcher);
        spinlock_release(&readiness->lock);
    }
    if (watcher->ready == READY_NOT_YET || --readiness->backlog > 0 || !readiness->paused) return;
    readiness_dispatch(readiness);
    if (readiness->backlog == 0) io_post(readiness->io, &readiness->resume);
}

static void deliver(struct readiness *readiness, struct epoll_event event) {
    int fd = (int)(uint32_t)event.data.u64;
    spinlock_acquire(&readiness->lock);
    if (readiness->descriptors[fd].generation == event.data.u64 >> 32) {
        tell(readiness, fd, event.events, READY_NOW);
        rearm_if_watched(readiness, fd);
    }
    spinlock_release(&readiness->lock);
}

void readiness_dispatch(struct readiness *readiness) {
    struct epoll_event events[BATCH];
    pthread_mutex_lock(&readiness->dispatching);
    for (int count = BATCH; count == BATCH;) {
        count = epoll_wait(readiness->epoll.fd, events, BATCH, 0);
        for (int i = 0; i < count; i++) deliver(readiness, events[i]);
    }
    pthread_mutex_unlock(&readiness->dispatching);
}

void readiness_find_closed(struct readiness *readiness) {
    if (!readiness->search_planned && readiness->watched &&
        !atomic_exchange(&readiness->search_planned, true))
        io_post(readiness->io, &readiness->plan_search);
}

/* ---- On the I/O thread ---- */

static void resume(void *context) {
    struct readiness *readiness = context;
    readiness->paused = false;
    ev_timer_stop(io_loop(readiness->io), &readiness->pause);
    ev_io_start(io_loop(readiness->io), &readiness->epoll);
}

/* `paused` is set before the backlog is read, and a thread that ends the backlog reads `paused`
 * afterwards. So either that thread resumes watching, or this one does. */
static void look(struct readiness *readiness) {
    readiness_dispatch(readiness);
    readiness->paused = true;
    if (readiness->backlog < BACKLOG_TO_PAUSE) {
        resume(readiness);
        return;
    }
    ev_io_stop(io_loop(readiness->io), &readiness->epoll);
    ev_timer_again(io_loop(readiness->io), &readiness->pause);
}

static void on_events(struct ev_loop *loop, ev_io *epoll, int events) {
    (void)loop, (void)events;
    look(epoll->data);
}

static void on_pause_end(struct ev_loop *loop, ev_timer *pause, int events) {
    (void)loop, (void)events;
    look(pause->data);
}

static void search(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)loop, (void)events;
    struct readiness *readiness = timer->data;
    readiness->search_planned = false;
    for (size_t fd = 0, capacity = 1; fd < capacity; fd++) {
        spinlock_acquire(&readiness->lock);
        capacity = readiness->capacity;
        rearm_if_watched(readiness, (int)fd);
        spinlock_release(&readiness->lock);
    }
}

static void plan_search(void *context) {
    struct readiness *readiness = context;
    ev_timer_set(&readiness->search, SEARCH_DELAY + SEARCH_DELAY_EACH * (double)readiness->watched,
                 0);
    ev_timer_start(io_loop(readiness->io), &readiness->search);
}

static void stop(void *context) {
    struct readiness *readiness = context;
    resume(readiness);
    ev_timer_stop(io_loop(readiness->io), &readiness->search);
    io_close(io_loop(readiness->io), &readiness->epoll);
}

/* ---- Life ---- */

struct readiness *readiness_new(struct io *io) {
    struct readiness *readiness = io_start(io) ? NULL : malloc(sizeof *readiness);
    int fd = readiness ? epoll_create1(EPOLL_CLOEXEC) : -1;
    if (fd < 0) {
        free(readiness);
        return NULL;
    }
    *readiness = (struct readiness){io, .resume = {.run = resume, readiness},
                                    .plan_search = {.run = plan_search, readiness},
                                    .dispatching = PTHREAD_MUTEX_INITIALIZER};
    ev_io_init(&readiness->epoll, on_events, fd, EV_READ);
    ev_init(&readiness->search, search);
    ev_timer_init(&readiness->pause, on_pause_end, 0, PAUSE);
    readiness->epoll.data = readiness->pause.data = readiness->search.data = readiness;
    io_post(io, &readiness->resume);
    return readiness;
}

void readiness_free(struct readiness *readiness) {
    if (!readiness) return;
    io_call(readiness->io, stop, readiness);
    pthread_mutex_destroy(&readiness->dispatching);
    free(readiness->descriptors);
    free(readiness);
}
#else
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct readiness *readiness_new(struct io *io) {
    return NULL;
}

void readiness_free(struct readiness *readiness) {}

bool readiness_watch(struct readiness *readiness, struct ready_watcher *watcher) {
    return false;
}

void readiness_unwatch(struct readiness *readiness, struct ready_watcher *watcher) {}
void readiness_dispatch(struct readiness *readiness) {}
void readiness_find_closed(struct readiness *readiness) {}
#endif
