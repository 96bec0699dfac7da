#include "core/io/io.h"

#include "core/base/platform.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct io {
    pthread_mutex_t lock; /* held while the thread is started */
    pid_t started_in;     /* 0 until then */
    struct service_thread service;
    struct ev_loop *loop;
    ev_io wakeup;
};

#ifdef PLATFORM_LINUX
#include <sys/epoll.h>

/* libev leaves it to close() to take a descriptor out of epoll, which fails while a child that is
 * starting has a copy. libev then opens a new epoll descriptor, and aborts if there is none to be
 * had. So we take it out ourselves. Only an ev_embed reveals libev's epoll descriptor. */
static void leave_epoll(struct ev_loop *loop, int fd) {
    if (ev_backend(loop) != EVBACKEND_EPOLL) return;
    ev_embed embed;
    ev_embed_init(&embed, NULL, loop);
    ev_embed_start(loop, &embed);
    ev_embed_stop(loop, &embed);
    epoll_ctl(embed.io.fd, EPOLL_CTL_DEL, fd, NULL);
}

enum { BACKENDS = EVBACKEND_EPOLL | EVBACKEND_POLL };
#else
#define leave_epoll(loop, fd)
enum { BACKENDS = EVBACKEND_POLL };
#endif

void io_stop(struct ev_loop *loop, ev_io *watcher) {
    ev_io_stop(loop, watcher);
    leave_epoll(loop, watcher->fd);
}

void io_close(struct ev_loop *loop, ev_io *watcher) {
    if (!ev_is_active(watcher)) return;
    io_stop(loop, watcher);
    close(watcher->fd);
}

struct ev_loop *io_loop(const struct io *io) {
    return io->loop;
}

/* ---- Work ---- */

void io_post(struct io *io, struct io_work *work) {
    if (!atomic_exchange(&work->posted, true)) service_thread_post(&io->service, &work->message);
}

static void run_posted(struct ev_loop *loop, ev_io *wakeup, int events) {
    (void)loop, (void)events;
    struct service_thread *service = wakeup->data;
    wakeup_fd_clear(&service->wakeup);
    for (struct message *each = service_thread_take(service), *next; each; each = next) {
        struct io_work *work = (struct io_work *)each;
        next = each->next;
        work->posted = false;
        work->run(work->context);
    }
}

static void end_call(void *done) {
    sem_post(done);
}

void io_call(struct io *io, void (*run)(void *context), void *context) {
    sem_t done;
    sem_init(&done, 0, 0);
    struct io_work call = {.run = run, .context = context}, end = {.run = end_call, &done};
    io_post(io, &call);
    io_post(io, &end);
    while (sem_wait(&done) != 0) continue;
    sem_destroy(&done);
}

/* ---- The thread ---- */

static void run_loop(void *context) {
    struct io *io = context;
    ev_io_init(&io->wakeup, run_posted, io->service.wakeup.read_end, EV_READ);
    io->wakeup.data = &io->service;
    ev_io_start(io->loop, &io->wakeup);
    ev_run(io->loop, 0);
}

static void break_loop(void *loop) {
    ev_break(loop, EVBREAK_ALL);
}

static int start(struct io *io) {
    if (!(io->loop = ev_loop_new(BACKENDS | EVFLAG_NOENV | EVFLAG_NOSIGMASK))) return ENOMEM;
    io->service = (struct service_thread){"sched-io", run_loop, .context = io};
    int error = service_thread_start(&io->service) ? 0 : errno;
    if (error)
        ev_loop_destroy(io->loop);
    else
        io->started_in = getpid();
    return error;
}

int io_start(struct io *io) {
    pthread_mutex_lock(&io->lock);
    int error = io->started_in == getpid() ? 0 : start(io);
    pthread_mutex_unlock(&io->lock);
    return error;
}

struct io *io_new(void) {
    struct io *io = calloc(1, sizeof *io);
    if (io) pthread_mutex_init(&io->lock, NULL);
    return io;
}

void io_free(struct io *io) {
    if (!io) return;
    if (io->started_in == getpid()) {
        struct io_work last = {.run = break_loop, io->loop};
        io_post(io, &last);
        service_thread_join(&io->service);
        ev_loop_destroy(io->loop);
    }
    pthread_mutex_destroy(&io->lock);
    free(io);
}
