/* A script that the library runs on a thread of its own. */
#include "embedding.h"

#include <signal.h>

static void registered_functions_run_on_workers_and_home_ones_at_home(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    assert_int_equal(run_to_end(&app,
                                "sched.submit(function() assert(sched.worker()); add(1) end)\n"
                                "sched.submit(function()\n"
                                "  assert(not sched.worker()); add_at_home(10)\n"
                                "end)"),
                     LSCHED_SCRIPT_OK);
    assert_int_equal(app.total, 11);
    assert_string_equal(app.log, "");
}

static void a_script_that_cannot_start_says_why(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    assert_null(lsched_script_start_text("x =", "jobs", &app.config));
    assert_non_null(strstr(app.log, "3||jobs:1: unexpected symbol"));
    assert_null(lsched_script_start("/no/such/jobs.lua", &app.config));
    assert_non_null(strstr(app.log, "cannot open /no/such/jobs.lua"));
    app.config.workers = -1;
    assert_null(lsched_script_start_text("", "jobs", &app.config));
}

static void failures_reach_the_log_and_the_result(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    assert_int_equal(run_to_end(&app, "sched.submit(function() error 'boom' end, { name = 'x' })"),
                     LSCHED_SCRIPT_FAILED);
    assert_non_null(strstr(app.log, "3|x|failed: jobs:1: boom"));
    assert_int_equal(run_to_end(&app, "sched.after('1h', print); error 'early'"),
                     LSCHED_SCRIPT_FAILED);
    assert_non_null(strstr(app.log, "jobs:1: early"));
}

static void a_script_cannot_end_the_process(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    assert_int_equal(run_to_end(&app, "assert(not pcall(os.exit, 3))\n"
                                      "sched.submit(function() assert(not pcall(os.exit, 3)) end)"),
                     LSCHED_SCRIPT_OK);
}

static void omitted_libraries_are_in_no_state(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    app.config.omitted_libraries = ~(unsigned)LSCHED_LUA_STRING;
    assert_int_equal(run_to_end(&app, "assert(not (io or os or require or dofile or debug))\n"
                                      "local word = 'four'\n"
                                      "sched.submit(function()\n"
                                      "  assert(sched.worker() and not io); add(word:len())\n"
                                      "end)"),
                     LSCHED_SCRIPT_OK);
    assert_int_equal(app.total, 4);
}

static enum lsched_script_result stop_on_arrival(struct application *app, const char *text,
                                                 lsched_nanos grace) {
    lsched_script *script = lsched_script_start_text(text, "jobs", &app->config);
    sem_wait(&app->arrived);
    return lsched_script_stop(script, grace);
}

static void stopping_lets_a_run_finish_and_starts_no_other(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    assert_int_equal(
        stop_on_arrival(&app,
                        "sched.after('1h', function() add(10) end)\n"
                        "sched.submit(function()\n"
                        "  arrive()\n"
                        "  while sched.state() == 'running' do sched.sleep(0.001) end\n"
                        "  add(1)\n"
                        "end)\n"
                        "while true do sched.sleep(1) end",
                        HANG_GUARD),
        LSCHED_SCRIPT_OK);
    assert_int_equal(app.total, 1);
}

static void no_signal_is_taken_unless_one_is_allowed(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    assert_int_equal(
        stop_on_arrival(&app, "sched.submit(function() arrive(); sched.sleep(1e6) end)", 0),
        LSCHED_SCRIPT_FAILED);
    struct sigaction action;
    sigaction(SIGURG, NULL, &action);
    assert_true(action.sa_handler == SIG_DFL);

    app.config.interrupt_signal = SIGUSR2;
    assert_int_equal(
        stop_on_arrival(&app,
                        "sched.submit(function() arrive(); while true do sched.now() end end)", 0),
        LSCHED_SCRIPT_FAILED);
}

static void several_scripts_share_nothing(void **unused) {
    (void)unused;
    struct application apps[3];
    lsched_script *scripts[3];
    for (int i = 0; i < 3; i++) {
        application_init(&apps[i]);
        scripts[i] = lsched_script_start_text(
            "sched.submit(function() add(sched.shared('s'):incr('n')) end)", "jobs",
            &apps[i].config);
    }
    for (int i = 0; i < 3; i++) {
        assert_true(lsched_script_wait(scripts[i], HANG_GUARD));
        assert_int_equal(lsched_script_stop(scripts[i], 0), LSCHED_SCRIPT_OK);
        assert_int_equal(apps[i].total, 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registered_functions_run_on_workers_and_home_ones_at_home),
        cmocka_unit_test(a_script_that_cannot_start_says_why),
        cmocka_unit_test(failures_reach_the_log_and_the_result),
        cmocka_unit_test(a_script_cannot_end_the_process),
        cmocka_unit_test(omitted_libraries_are_in_no_state),
        cmocka_unit_test(stopping_lets_a_run_finish_and_starts_no_other),
        cmocka_unit_test(no_signal_is_taken_unless_one_is_allowed),
        cmocka_unit_test(several_scripts_share_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
