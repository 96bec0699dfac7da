/* A program that is compiled against the headers of 0.2.0, and linked to today's shared library. */
#include "0.2.0/lsched_lua.h" /* first, so that its include guards keep today's out */

#include "../embed/embedding.h"
#include "facts.h"

#include <dlfcn.h>

static void no_layout_or_constant_has_changed(void **unused) {
    (void)unused;
    for (size_t i = 0; i < sizeof FACTS / sizeof *FACTS; i++)
        if (memcmp(FACTS[i].values, todays_facts()[i].values, sizeof FACTS[i].values) != 0)
            fail_msg("%s has changed", FACTS[i].name);
}

static void every_function_is_still_there(void **unused) {
    (void)unused;
    // clang-format off
    static const char *const NAMES[] = {
        "lsched_strerror", "lsched_defaults", "lsched_create", "lsched_destroy",
        "lsched_get_config", "lsched_configure", "lsched_prestart", "lsched_lost_to_fork",
        "lsched_now", "lsched_schedule", "lsched_after", "lsched_every_rate", "lsched_every_delay",
        "lsched_cancel", "lsched_wait", "lsched_cancel_first", "lsched_pause", "lsched_resume",
        "lsched_trigger", "lsched_reschedule", "lsched_reschedule_at", "lsched_move",
        "lsched_move_waiting", "lsched_wake", "lsched_due", "lsched_each", "lsched_serve",
        "lsched_home_due", "lsched_home_count", "lsched_list_home", "lsched_help", "lsched_nudge",
        "lsched_advance", "lsched_shutdown", "lsched_shutdown_now", "lsched_state",
        "lsched_is_idle", "lsched_wait_idle", "lsched_stats", "lsched_parse_duration",
        "lsched_lua_context", "lsched_script_start", "lsched_script_start_text",
        "lsched_script_wait", "lsched_script_stop", "lsched_lua_attach", "lsched_lua_poll",
        "lsched_lua_fd", "luaopen_sched",
    };
    // clang-format on
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++)
        if (!dlsym(RTLD_DEFAULT, NAMES[i])) fail_msg("%s is gone", NAMES[i]);
}

static void tick(void *data, struct lsched_run *run) {
    run->last = ++*(int *)data == 3;
}

static void callbacks_run(void **unused) {
    (void)unused;
    struct lsched_config config = lsched_defaults();
    config.virtual_clock = true;
    lsched *pool;
    int ticks = 0;
    struct lsched_task task = {tick, &ticks, .kind = LSCHED_FIXED_RATE, .period = LSCHED_SECOND};
    assert_int_equal(lsched_create(&config, &pool), LSCHED_OK);
    assert_int_equal(lsched_schedule(pool, &task, NULL), LSCHED_OK);
    assert_int_equal(lsched_advance(pool, 60 * LSCHED_SECOND), LSCHED_OK);
    assert_int_equal(ticks, 3);
    assert_int_equal(lsched_stats(pool).completed, 3);
    lsched_destroy(pool);
}

static void scripts_run(void **unused) {
    (void)unused;
    static const char SCRIPT[] = "sched.submit(function() add(1) end, { on = 'worker' })\n"
                                 "sched.submit(function() add_at_home(10) end)\n"
                                 "assert(sched.run() and sched.exec { 'true' }.ok)\n"
                                 "return {}";
    struct application app;
    application_init(&app);
    assert_int_equal(run_to_end(&app, SCRIPT), LSCHED_SCRIPT_OK);
    lua_close(attach_and_run(&app, SCRIPT));
    assert_int_equal(app.total, 22);
    assert_string_equal(app.log, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_layout_or_constant_has_changed),
        cmocka_unit_test(every_function_is_still_there),
        cmocka_unit_test(callbacks_run),
        cmocka_unit_test(scripts_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
