/* A thousand lives of each kind of scheduler leave nothing behind. Threads and descriptors are
 * counted here, and LeakSanitizer checks the memory. */
#include "embedding.h"

#include <glob.h>
#include <unistd.h>

enum { WARM_UP = 1, CYCLES = 1000, SETTLING_TURNS = 60000 };

static const char JOBS[] =
    "local runs, store = 0, sched.shared 'store'\n"
    "sched.every_rate(0, 1e-6, function() runs = runs + 1 end, { times = 2 })\n"
    "sched.submit(function() store:set('list', { 1 }); return {} end)\n"
    "sched.submit(function() add_at_home(1) end, { timeout = '1m' })\n"
    "sched.fd()\n"
    "assert(sched.run() and runs == 2)\n"
    "sched.after('1h', function() return runs end)\n"
    "sched.shutdown_now()";

static size_t count_paths(const char *pattern) {
    glob_t paths;
    assert_int_equal(glob(pattern, 0, NULL, &paths), 0);
    size_t count = paths.gl_pathc;
    globfree(&paths);
    return count;
}

static void expect_no_leak(void (*cycle)(struct application *)) {
    struct application app;
    application_init(&app);
    for (int i = 0; i < WARM_UP; i++) cycle(&app);
    size_t threads = count_paths("/proc/self/task/*"), files = count_paths("/proc/self/fd/*");
    for (int i = 0; i < CYCLES; i++) cycle(&app);

    assert_int_equal(app.total, WARM_UP + CYCLES);
    assert_int_equal(count_paths("/proc/self/fd/*"), files);
    /* A thread is listed for a moment after it has been joined. */
    for (int turn = 0; turn < SETTLING_TURNS && count_paths("/proc/self/task/*") > threads; turn++)
        usleep(1000);
    assert_in_range(count_paths("/proc/self/task/*"), 1, threads);
}

static void count(void *data, struct lsched_run *run) {
    (void)run;
    ((struct application *)data)->total++;
}

static void pool_cycle(struct application *app) {
    lsched *pool;
    assert_int_equal(lsched_create(NULL, &pool), LSCHED_OK);
    assert_true(lsched_wait(pool, lsched_after(pool, 0, count, app), HANG_GUARD));
    lsched_every_rate(pool, HANG_GUARD, HANG_GUARD, count, app);
    lsched_destroy(pool);
}

static void background_cycle(struct application *app) {
    assert_int_equal(run_to_end(app, JOBS), LSCHED_SCRIPT_OK);
}

static void attached_cycle(struct application *app) {
    lua_close(attach_and_run(app, JOBS));
}

static void pools_leak_nothing(void **unused) {
    (void)unused;
    expect_no_leak(pool_cycle);
}

static void background_scripts_leak_nothing(void **unused) {
    (void)unused;
    expect_no_leak(background_cycle);
}

static void attached_states_leak_nothing(void **unused) {
    (void)unused;
    expect_no_leak(attached_cycle);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pools_leak_nothing),
        cmocka_unit_test(background_scripts_leak_nothing),
        cmocka_unit_test(attached_states_leak_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
