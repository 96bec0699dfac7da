/* A thread wakes some tens of microseconds after its timer fires. The waiter learns that lag,
 * sets the timer that much early, and spins through whatever is left. */
#include "core/base/waiter.h"

#include "core/base/nanos.h"
#include "core/base/spin_wait.h"
#include "core/base/wakeup_fd.h"

#include <errno.h>
#include <ev.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_LEAD (100 * LSCHED_MICROSECOND)
#define LEAD_STEP (2 * LSCHED_MICROSECOND)
#define LONG_SLEEP (4 * LSCHED_MILLISECOND)
#define LAST_STRETCH (500 * LSCHED_MICROSECOND)

/* The share of wake-ups, in percent, that should come before the deadline. */
enum { EARLY_SHARE = 40, PRECISE_EARLY_SHARE = 95 };

/* Ample, even where malloc gives each of libev's arrays a page of its own. */
enum { LOOP_BYTES = 96 * 1024 };

enum wakeup { AWAKE, ASLEEP, WOKEN };

struct waiter {
    _Atomic enum wakeup wakeup;
    lsched_nanos lead;
    struct spin_wait spin;
    struct ev_loop *loop;
    ev_timer timer;
    struct wakeup_fd wakeup_fd;
    ev_io listener;
    pid_t process; /* that opened the wakeup descriptor */
};

/* Every wait asks, and getpid is a system call. */
static pid_t process_id;

static void note_process(void) {
    process_id = getpid();
}

static void follow_forks(void) {
    note_process();
    pthread_atfork(NULL, NULL, note_process);
}

static pid_t this_process(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, follow_forks);
    return process_id;
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)loop, (void)timer, (void)events;
}

static void on_wakeup_fd(struct ev_loop *loop, ev_io *listener, int events) {
    (void)loop, (void)events;
    wakeup_fd_clear(listener->data);
}

static void listen_to_wakeup_fd(struct waiter *waiter) {
    waiter->process = getpid();
    ev_io_init(&waiter->listener, on_wakeup_fd, waiter->wakeup_fd.read_end, EV_READ);
    waiter->listener.data = &waiter->wakeup_fd;
    ev_io_start(waiter->loop, &waiter->listener);
}

/* libev aborts if it cannot allocate. So we see that there is room, and have it take all that it
 * will ever need at once. */
static bool has_room_for_loop(void) {
    void *volatile room = malloc(LOOP_BYTES);
    bool found = room;
    free(room);
    return found;
}

static void warm_up(struct waiter *waiter) {
    wakeup_fd_signal(&waiter->wakeup_fd);
    ev_timer_init(&waiter->timer, on_timer, -1, 0);
    ev_timer_start(waiter->loop, &waiter->timer);
    ev_run(waiter->loop, EVRUN_NOWAIT);
}

struct waiter *waiter_new(void) {
    struct waiter *waiter = calloc(1, sizeof *waiter);
    if (!waiter) return NULL;
    bool opened = wakeup_fd_open(&waiter->wakeup_fd);
    /* select, because the epoll backend rounds every wait up to a millisecond. */
    if (opened && has_room_for_loop())
        waiter->loop = ev_loop_new(EVBACKEND_SELECT | EVFLAG_NOENV | EVFLAG_NOSIGMASK);
    if (!waiter->loop) {
        if (opened) wakeup_fd_close(&waiter->wakeup_fd);
        free(waiter);
        return NULL;
    }
    listen_to_wakeup_fd(waiter);
    warm_up(waiter);
    return waiter;
}

bool waiter_is_inherited(const struct waiter *waiter) {
    return waiter && waiter->process != this_process();
}

bool waiter_renew(struct waiter *waiter) {
    struct wakeup_fd own;
    if (!wakeup_fd_open(&own)) return false;
    ev_io_stop(waiter->loop, &waiter->listener);
    wakeup_fd_close(&waiter->wakeup_fd);
    waiter->wakeup_fd = own;
    listen_to_wakeup_fd(waiter);
    return true;
}

void waiter_free(struct waiter *waiter) {
    if (!waiter) return;
    ev_loop_destroy(waiter->loop);
    wakeup_fd_close(&waiter->wakeup_fd);
    free(waiter);
}

void waiter_wake(struct waiter *waiter) {
    if (atomic_exchange(&waiter->wakeup, WOKEN) == ASLEEP) wakeup_fd_signal(&waiter->wakeup_fd);
}

static bool is_woken(struct waiter *waiter) {
    return atomic_load_explicit(&waiter->wakeup, memory_order_relaxed) == WOKEN;
}

/* libev has no event for a signal that it does not handle, but leaves select's errno. */
static void run_loop(struct waiter *waiter) {
    errno = 0;
    ev_run(waiter->loop, EVRUN_ONCE);
    if (errno == EINTR) waiter->wakeup = WOKEN;
}

static void run_loop_until(struct waiter *waiter, lsched_nanos wake_at) {
    if (wake_at == LSCHED_NEVER) {
        run_loop(waiter);
        return;
    }
    /* Only for this wait, because child processes inherit the slack. */
    unsigned long slack = platform_swap_timer_slack(1);
    ev_now_update(waiter->loop);
    ev_timer_set(&waiter->timer, nanos_to_seconds(wake_at - nanos_now()), 0);
    ev_timer_start(waiter->loop, &waiter->timer);
    run_loop(waiter);
    ev_timer_stop(waiter->loop, &waiter->timer);
    platform_swap_timer_slack(slack);
}

static void block_until(struct waiter *waiter, lsched_nanos wake_at) {
    enum wakeup expected = AWAKE;
    if (!atomic_compare_exchange_strong(&waiter->wakeup, &expected, ASLEEP)) return;
    run_loop_until(waiter, wake_at);
    expected = ASLEEP;
    atomic_compare_exchange_strong(&waiter->wakeup, &expected, AWAKE);
}

/* Steps up and down in the ratio that settles where the wanted share of wake-ups is early. */
static void learn_lead(struct waiter *waiter, bool early, bool precise) {
    int share = precise ? PRECISE_EARLY_SHARE : EARLY_SHARE;
    lsched_nanos lead = waiter->lead + LEAD_STEP * (early ? share - 100 : share) / 100;
    waiter->lead = lead < 0 ? 0 : nanos_min(lead, MAX_LEAD);
}

static bool ends_spin(void *waiter, lsched_nanos now) {
    (void)now;
    return is_woken(waiter);
}

void waiter_sleep(struct waiter *waiter, lsched_nanos deadline, bool precise) {
    if (!is_woken(waiter) && spin_wait_is_due(&waiter->spin))
        spin_wait_until(&waiter->spin, ends_spin, waiter, deadline);
    for (lsched_nanos now = nanos_now(); now < deadline && !is_woken(waiter); now = nanos_now()) {
        lsched_nanos left = deadline - now;
        if (deadline == LSCHED_NEVER) {
            block_until(waiter, LSCHED_NEVER);
        } else if (left > LONG_SLEEP) {
            /* The kernel lets select run up to 0.5% over, so a long sleep stops short. */
            block_until(waiter, deadline - left / 128 - LAST_STRETCH);
        } else if (left > waiter->lead) {
            block_until(waiter, deadline - waiter->lead);
            if (!is_woken(waiter)) learn_lead(waiter, nanos_now() < deadline, precise);
        }
    }
    atomic_exchange(&waiter->wakeup, AWAKE);
}
