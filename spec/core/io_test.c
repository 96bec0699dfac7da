/* The I/O thread. */
#include "testing.h"

#include "core/io/io.h"

#include <semaphore.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct io *started_io(void) {
    struct io *io = io_new();
    assert_non_null(io);
    assert_int_equal(io_start(io), 0);
    return io;
}

static void double_it(void *number) {
    *(int *)number *= 2;
}

static void add_one(void *number) {
    *(int *)number += 1;
}

static void await(void *semaphore) {
    sem_wait(semaphore);
}

TEST(work_runs_in_order_and_once_if_it_still_waits) {
    struct io *io = started_io();
    sem_t gate;
    sem_init(&gate, 0, 0);
    int number = 1;
    struct io_work block = {.run = await, &gate}, add = {.run = add_one, &number};
    io_post(io, &block);
    io_post(io, &add);
    io_post(io, &add);
    sem_post(&gate);
    io_call(io, double_it, &number);
    assert_int_equal(number, 4);
    io_post(io, &add);
    io_free(io);
    assert_int_equal(number, 5);
}

static struct {
    struct io *io;
    int ends[2];
    ev_io watcher;
} pipe_test;

static void ignore(struct ev_loop *loop, ev_io *watcher, int events) {
    (void)loop, (void)watcher, (void)events;
}

static void watch_pipe(void *unused) {
    (void)unused;
    ev_io_init(&pipe_test.watcher, ignore, pipe_test.ends[0], EV_READ);
    ev_io_start(io_loop(pipe_test.io), &pipe_test.watcher);
}

static void close_pipe(void *unused) {
    (void)unused;
    io_close(io_loop(pipe_test.io), &pipe_test.watcher);
}

/* Each call takes a turn of the loop, or half of one. */
static void turn_loop(struct io *io) {
    for (int turns = 0; turns < 8;) io_call(io, add_one, &turns);
}

TEST(a_closed_descriptor_that_lives_on_needs_no_new_one) {
    struct io *io = pipe_test.io = started_io();
    assert_int_equal(pipe(pipe_test.ends), 0);
    int copy = dup(pipe_test.ends[0]);
    io_call(io, watch_pipe, NULL);
    turn_loop(io);
    io_call(io, close_pipe, NULL);

    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max});
    ssize_t written = write(pipe_test.ends[1], "x", 1);
    turn_loop(io);
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(written, 1);
    close(copy);
    close(pipe_test.ends[1]);
    io_free(io);
}

static void read_mask(void *mask) {
    pthread_sigmask(SIG_SETMASK, NULL, mask);
}

static void read_mask_in_task(void *mask, struct lsched_run *run) {
    (void)run;
    read_mask(mask);
}

static sigset_t worker_mask;

static void schedule(void *pool) {
    lsched_after(pool, 0, read_mask_in_task, &worker_mask);
}

TEST(it_blocks_signals_but_a_worker_that_it_starts_does_not) {
    struct io *io = started_io();
    sigset_t mask;
    io_call(io, read_mask, &mask);
    assert_true(sigismember(&mask, SIGPIPE));

    lsched *pool;
    assert_int_equal(lsched_create(NULL, &pool), LSCHED_OK);
    worker_mask = mask;
    io_call(io, schedule, pool);
    assert_true(lsched_wait_idle(pool, LSCHED_NEVER));
    assert_false(sigismember(&worker_mask, SIGPIPE));
    lsched_destroy(pool);
    io_free(io);
}

TEST(a_forked_child_starts_a_thread_of_its_own) {
#ifdef __SANITIZE_THREAD__
    skip(); /* it allows no thread after such a fork */
#endif
    struct io *io = started_io();
    int number = 20, status;
    turn_loop(io);
    pid_t child = fork();
    if (child == 0) {
        if (io_start(io) == 0) io_call(io, double_it, &number);
        _exit(number);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), 40);
    io_call(io, add_one, &number);
    assert_int_equal(number, 21);
    io_free(io);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_runs_in_order_and_once_if_it_still_waits),
        cmocka_unit_test(a_closed_descriptor_that_lives_on_needs_no_new_one),
        cmocka_unit_test(it_blocks_signals_but_a_worker_that_it_starts_does_not),
        cmocka_unit_test(a_forked_child_starts_a_thread_of_its_own),
    };
    return cmocka_run_group_tests_name("io", tests, NULL, NULL);
}
