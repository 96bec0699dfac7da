#include "core/process/child.h"

#include "core/base/nanos.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_POLL LSCHED_MILLISECOND
#define SLOWEST_POLL (64 * LSCHED_MILLISECOND)

/* ---- Watchers ---- */

static void start_watching(struct child *child, ev_io *watcher, int fd, int events) {
    ev_io_set(watcher, fd, events);
    ev_io_start(child->loop, watcher);
}

static void set_timer(struct child *child, ev_timer *timer, lsched_nanos deadline) {
    ev_timer_stop(child->loop, timer);
    if (deadline == LSCHED_NEVER) return;
    /* In this order, the loop's clock is no earlier than ours, so the timer cannot be early. */
    lsched_nanos delay = deadline - nanos_now();
    ev_now_update(child->loop);
    ev_timer_set(timer, nanos_to_seconds(delay), 0);
    ev_timer_start(child->loop, timer);
}

/* On a common grid, so that many children share one wake-up. */
static void poll_after(struct child *child, lsched_nanos interval) {
    interval = child->poll_interval = nanos_min(interval, SLOWEST_POLL);
    set_timer(child, &child->poll, (nanos_now() / interval + 1) * interval);
}

static bool has_output_open(const struct child *child) {
    return ev_is_active(&child->pipes[STDOUT_FILENO]) || ev_is_active(&child->pipes[STDERR_FILENO]);
}

static void watch_exit(struct child *child) {
    if (child->reaped || ev_is_active(&child->pidfd)) return;
    int fd = platform_open_process(child->pid);
    if (fd >= 0 && fd < launch_descriptor_ceiling()) {
        ev_timer_stop(child->loop, &child->poll);
        start_watching(child, &child->pidfd, fd, EV_READ);
        return;
    }
    if (fd >= 0) close(fd);
    poll_after(child, has_output_open(child) ? SLOWEST_POLL : FIRST_POLL);
}

/* The end of its output will show the exit, unless a descendant holds the pipes. */
bool child_spare_descriptor(struct child *child) {
    if (!ev_is_active(&child->pidfd) || !has_output_open(child)) return false;
    io_close(child->loop, &child->pidfd);
    poll_after(child, SLOWEST_POLL);
    return true;
}

void child_throttle(struct child *child) {
    int events = !child->reaped && lines_is_full(child->lines) ? 0 : EV_READ;
    for (int i = STDOUT_FILENO; i < STREAM_COUNT; i++) {
        ev_io *pipe = &child->pipes[i];
        if (!ev_is_active(pipe) || (pipe->events & EV_READ) == events) continue;
        ev_io_stop(child->loop, pipe);
        start_watching(child, pipe, pipe->fd, events);
    }
}

void child_abandon(struct child *child) {
    for (int i = 0; i < STREAM_COUNT; i++) io_close(child->loop, &child->pipes[i]);
    io_close(child->loop, &child->pidfd);
    ev_timer_stop(child->loop, &child->signal_timer);
    ev_timer_stop(child->loop, &child->poll);
    child->on_gone(child);
}

/* ---- Ending ---- */

static void finish_capture(struct capture *capture, const ev_io *pipe) {
    if (ev_is_active(pipe)) stream_capture_rest(capture, pipe->fd);
    capture->output = NULL;
}

static void try_to_reap(struct child *child) {
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG) != 0) {
        child->result.failure = PROCESS_STATUS_LOST;
        child->result.error = errno;
    } else if (info.si_pid == 0) {
        return;
    } else if (info.si_code == CLD_EXITED) {
        child->result.code = info.si_status;
    } else {
        child->result.signal = info.si_status;
    }
    child->reaped = true;
    child->poll_interval = FIRST_POLL;
    io_close(child->loop, &child->pidfd);
    io_close(child->loop, &child->pipes[STDIN_FILENO]);
    finish_capture(&child->out, &child->pipes[STDOUT_FILENO]);
    finish_capture(&child->err, &child->pipes[STDERR_FILENO]);
    if (child->out.lines_lost || child->err.lines_lost) child->result.failure = PROCESS_OUTPUT_LOST;
    if (child->lines) child_throttle(child);
}

/* After TERM, the rest of the group has until KILL to clean up, with its pipes still drained. Its
 * number cannot be reused while it has a member. */
static bool group_lingers(const struct child *child) {
    return child->phase == CHILD_TERMINATED && kill(-child->pid, 0) == 0;
}

/* False if the child is gone, and may have been freed. */
static bool check_exit(struct child *child) {
    bool was_reaped = child->reaped;
    if (!was_reaped) try_to_reap(child);
    bool gone = child->reaped && !group_lingers(child);
    /* First, so that whoever hears of the exit finds no descriptor left. */
    for (int i = 0; gone && i < STREAM_COUNT; i++) io_close(child->loop, &child->pipes[i]);
    if (child->reaped && !was_reaped) child->on_exit(child);
    if (gone)
        child_abandon(child);
    else if (!ev_is_active(&child->pidfd))
        poll_after(child, child->poll_interval * 2);
    return !gone;
}

/* ---- Stopping ---- */

static void signal_group(const struct child *child, int number) {
    kill(-child->pid, number);
    if (!child->reaped && getpgid(child->pid) != child->pid) kill(child->pid, number);
}

static void set_deadline(struct child *child, lsched_nanos deadline) {
    child->deadline = deadline;
    set_timer(child, &child->signal_timer, deadline);
}

void child_stop(struct child *child) {
    if (child->phase != CHILD_RUNNING) return;
    child->phase = CHILD_TERMINATED;
    signal_group(child, SIGTERM);
    signal_group(child, SIGCONT); /* a stopped process would not act on it */
    set_deadline(child, nanos_after(nanos_now(), child->kill_after));
}

void child_cap_grace(struct child *child, lsched_nanos kill_after) {
    if (kill_after >= child->kill_after) return;
    child->kill_after = kill_after;
    if (child->phase == CHILD_TERMINATED)
        set_deadline(child, nanos_min(child->deadline, nanos_after(nanos_now(), kill_after)));
}

/* ---- Events ---- */

static void on_signal_timer(struct ev_loop *loop, ev_timer *signal_timer, int events) {
    (void)loop, (void)events;
    struct child *child = signal_timer->data;
    if (!check_exit(child)) return;
    if (child->phase == CHILD_RUNNING) {
        child->result.timed_out = true;
        child_stop(child);
        return;
    }
    child->phase = CHILD_KILLED;
    signal_group(child, SIGKILL);
    check_exit(child);
}

static void on_poll(struct ev_loop *loop, ev_timer *poll, int events) {
    (void)loop, (void)events;
    check_exit(poll->data);
}

static void on_pidfd(struct ev_loop *loop, ev_io *pidfd, int events) {
    (void)loop, (void)events;
    struct child *child = pidfd->data;
    /* It stays readable, and a debugger can keep the status from us for a long time. */
    io_close(child->loop, pidfd);
    check_exit(child);
}

static void on_input(struct ev_loop *loop, ev_io *pipe, int events) {
    (void)loop, (void)events;
    struct child *child = pipe->data;
    if (!stream_write_input(&child->input, pipe->fd)) io_close(child->loop, pipe);
}

static void on_output(struct ev_loop *loop, ev_io *pipe, int events) {
    (void)loop, (void)events;
    struct child *child = pipe->data;
    bool is_stdout = pipe == &child->pipes[STDOUT_FILENO];
    if (!stream_capture(is_stdout ? &child->out : &child->err, pipe->fd)) {
        io_close(child->loop, pipe);
        if (!has_output_open(child)) watch_exit(child);
    } else if (child->lines && !child->reaped) {
        child_throttle(child);
        child->on_lines(child);
    }
}

void child_watch(struct child *child, struct ev_loop *loop, const struct launch *launch) {
    child->loop = loop;
    child->pid = launch->pid;
    child->poll_interval = FIRST_POLL;
    child->out = child->err = (struct capture){.limit = child->max_output, .lines = child->lines};
    child->out.output = &child->result.out, child->out.stream = STDOUT_FILENO;
    child->err.output = &child->result.err, child->err.stream = STDERR_FILENO;
    ev_init(&child->pidfd, on_pidfd);
    ev_init(&child->signal_timer, on_signal_timer);
    ev_init(&child->poll, on_poll);
    child->pidfd.data = child->signal_timer.data = child->poll.data = child;
    for (int i = 0; i < STREAM_COUNT; i++) {
        ev_io *pipe = &child->pipes[i];
        bool is_input = i == STDIN_FILENO;
        ev_init(pipe, is_input ? on_input : on_output);
        pipe->data = child;
        if (launch->pipes[i] != NO_DESCRIPTOR)
            start_watching(child, pipe, launch->pipes[i], is_input ? EV_WRITE : EV_READ);
    }
    watch_exit(child);
    set_deadline(child, child->deadline);
}
