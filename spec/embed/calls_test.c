/* Calling a background script's functions, reloading it, and looking at what it has done. */
#include "embedding.h"

#include <stdlib.h>
#include <unistd.h>

#define INTEGER(n) ((struct lsched_value){LSCHED_VALUE_INTEGER, .integer = (n)})
#define BRIEF (20 * LSCHED_MILLISECOND)

static struct application app;

static int reset(void **unused) {
    (void)unused;
    application_init(&app);
    return 0;
}

static lsched_script *start(const char *text) {
    lsched_script *script = lsched_script_start_text(text, "jobs", &app.config);
    assert_non_null(script);
    return script;
}

static void stop(lsched_script *script) {
    if (lsched_script_stop(script, HANG_GUARD) != LSCHED_SCRIPT_OK) fail_msg("%s", app.log);
}

static bool has_logged(const char *text) {
    pthread_mutex_lock(&app.lock);
    bool found = strstr(app.log, text) != NULL;
    pthread_mutex_unlock(&app.lock);
    return found;
}

/* -1 if the call fails. */
static lua_Integer ask(lsched_script *script, const char *name, lua_Integer argument) {
    struct lsched_reply reply;
    lsched_script_call(script, name, &INTEGER(argument), 1, HANG_GUARD, &reply);
    lua_Integer result = reply.count == 1 ? reply.values[0].integer : -1;
    lsched_script_free_reply(&reply);
    return result;
}

static void expect_failure(lsched_script *script, const char *name,
                           const struct lsched_value *argument, enum lsched_call_status status,
                           const char *text) {
    struct lsched_reply reply;
    assert_int_equal(
        lsched_script_call(script, name, argument, argument != NULL, HANG_GUARD, &reply), status);
    if (!strstr(reply.error, text)) fail_msg("%s", reply.error);
    assert_int_equal(reply.count, 0);
    lsched_script_free_reply(&reply);
}

static void expect_metric(char *metrics, const char *line) {
    if (!strstr(metrics, line)) fail_msg("%s", metrics);
    free(metrics);
}

/* ---- Calls ---- */

static void values_pass_both_ways(void **unused) {
    (void)unused;
    app.config.omitted_libraries = ~0U;
    lsched_script *script = start("return { echo = function(...) return ... end }");
    struct lsched_value list[] = {INTEGER(1), INTEGER(2)};
    struct lsched_value map[] = {lsched_string("key"), {LSCHED_VALUE_LIST, 2, .items = list}};
    struct lsched_value arguments[] = {{LSCHED_VALUE_BOOLEAN, .boolean = true},
                                       INTEGER(LUA_MININTEGER),
                                       {LSCHED_VALUE_FLOAT, .number = 2},
                                       {LSCHED_VALUE_STRING, 3, .string = "a\0b"},
                                       {LSCHED_VALUE_MAP, 1, .items = map},
                                       {.type = LSCHED_VALUE_LIST},
                                       {.type = LSCHED_VALUE_NIL}};
    struct lsched_reply reply;
    assert_int_equal(lsched_script_call(script, "echo", arguments, 7, LSCHED_NEVER, &reply),
                     LSCHED_CALL_OK);
    assert_int_equal(lsched_script_call(script, "echo", NULL, 0, LSCHED_NEVER, NULL),
                     LSCHED_CALL_OK);
    stop(script);

    const struct lsched_value *values = reply.values;
    assert_null(reply.error);
    assert_int_equal(reply.count, 7);
    for (size_t i = 0; i < reply.count; i++) {
        assert_int_equal(values[i].type, arguments[i].type);
        assert_int_equal(values[i].length, arguments[i].length);
    }
    assert_true(values[0].boolean && values[1].integer == LUA_MININTEGER && values[2].number == 2);
    assert_memory_equal(values[3].string, "a\0b", 4);
    assert_string_equal(values[4].items[0].string, "key");
    assert_int_equal(values[4].items[1].items[1].integer, 2);
    lsched_script_free_reply(&reply);
}

static void a_call_that_fails_says_why_and_the_next_works(void **unused) {
    (void)unused;
    app.config.memory_limit = 4 << 20;
    lsched_script *script = start(
        "return { raise = function() error 'boom' end, coded = function() error { code = 7 } end,\n"
        "  closure = function() return { print } end, number = 1,\n"
        "  cycle = function() local t = {}; t[1] = t; return t end,\n"
        "  doubling = function() local t = {}; for _ = 1, 60 do t = { t, t } end return t end,\n"
        "  hog = function() local t = {}; while true do t[#t + 1] = {} end end,\n"
        "  twice = function(n) return 2 * n end }");
    struct lsched_value cycle = {LSCHED_VALUE_LIST, 1, .items = &cycle};
    expect_failure(script, "raise", NULL, LSCHED_CALL_FAILED, "jobs:1: boom");
    expect_failure(script, "coded", NULL, LSCHED_CALL_FAILED, "code=7");
    expect_failure(script, "closure", NULL, LSCHED_CALL_FAILED, "holds a function");
    expect_failure(script, "cycle", NULL, LSCHED_CALL_FAILED, "contains itself");
    expect_failure(script, "doubling", NULL, LSCHED_CALL_FAILED, "more than 4194304 bytes");
    expect_failure(script, "hog", NULL, LSCHED_CALL_FAILED, "not enough memory");
    expect_failure(script, "number", NULL, LSCHED_CALL_NOT_FOUND, "no function 'number'");
    expect_failure(script, "print", NULL, LSCHED_CALL_NOT_FOUND, "no function 'print'");
    expect_failure(script, NULL, NULL, LSCHED_CALL_FAILED, "needs a name");
    expect_failure(script, "twice", &cycle, LSCHED_CALL_FAILED, "contains itself");
    expect_failure(script, "twice",
                   &(struct lsched_value){.type = LSCHED_VALUE_STRING, .length = 1},
                   LSCHED_CALL_FAILED, "NULL");
    assert_int_equal(ask(script, "twice", 21), 42);
    assert_true(has_logged("3|raise|failed: jobs:1: boom"));
    stop(script);
}

static void a_script_that_offers_no_functions_says_so(void **unused) {
    (void)unused;
    lsched_script *script = start("function f() end; sched.every_rate('1h', f)");
    expect_failure(script, "f", NULL, LSCHED_CALL_NOT_FOUND, "end it with return {");
    stop(script);
    script = start("error 'early'");
    expect_failure(script, "f", NULL, LSCHED_CALL_NOT_FOUND, "has failed");
    assert_int_equal(lsched_script_stop(script, 0), LSCHED_SCRIPT_FAILED);
}

static void a_call_that_loops_is_stopped(void **unused) {
    (void)unused;
    const char *text = "local calls = 0\n"
                       "return { count = function() calls = calls + 1; return calls end,\n"
                       "  loop = function() calls = calls + 0; while true do end end }";
    lsched_script *script = start(text);
    assert_int_equal(lsched_script_call(script, "loop", NULL, 0, BRIEF, NULL),
                     LSCHED_CALL_TIMED_OUT);
    assert_int_equal(lsched_script_call(script, "count", NULL, 0, 0, NULL), LSCHED_CALL_TIMED_OUT);
    assert_int_equal(ask(script, "count", 0), 1);
    stop(script);

    app.config.max_timeout = BRIEF;
    script = start(text);
    expect_failure(script, "loop", NULL, LSCHED_CALL_TIMED_OUT, "longer than its timeout");
    stop(script);
}

static void calls_and_tasks_see_each_others_changes(void **unused) {
    (void)unused;
    lsched_script *script = start("local ticks, step, inbox = 0, 0, sched.channel()\n"
                                  "sched.every_rate('1ms', function() ticks = ticks + step end)\n"
                                  "sched.submit(function() add(inbox:pop()); arrive() end)\n"
                                  "return { send = function(n) inbox:push(n) end,\n"
                                  "  ticks = function(n) step = n; return ticks end }");
    while (ask(script, "ticks", 1) < 3) continue;
    ask(script, "send", 5);
    sem_wait(&app.arrived);
    assert_int_equal(app.total, 5);
    stop(script);
}

static void a_script_is_idle_between_calls(void **unused) {
    (void)unused;
    lsched_script *script =
        start("return { later = function(n) sched.after('2ms', function() add(n) end) end }");
    assert_true(lsched_script_wait(script, HANG_GUARD));
    ask(script, "later", 3);
    assert_true(lsched_script_wait(script, HANG_GUARD));
    assert_int_equal(app.total, 3);
    stop(script);
}

/* ---- Reloading ---- */

enum { THREADS = 4, CALLS = 150 };

static void *count_up(void *script) {
    for (int i = 0; i < CALLS; i++) app.total += ask(script, "count", 1) > 0;
    return NULL;
}

static void no_call_is_lost_or_repeated_by_reloads(void **unused) {
    (void)unused;
    const char *text =
        "local counts = sched.shared 'counts'\n"
        "return { count = function(n) sched.sleep(0); return counts:incr('n', n) end }";
    lsched_script *script = start(text);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, count_up, script);
    for (int i = 0; i < 10; i++) {
        assert_true(lsched_script_reload_text(script, text, HANG_GUARD));
        free(lsched_script_metrics(script));
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    assert_int_equal(app.total, THREADS * CALLS);
    assert_int_equal(ask(script, "count", 0), THREADS * CALLS);
    stop(script);
}

#define VERSION(n) "return { version = function() return " #n " end }"

static void a_bad_version_leaves_the_old_one_running(void **unused) {
    (void)unused;
    app.config.memory_limit = 4 << 20;
    lsched_script *script = start(VERSION(1));
    assert_int_equal(ask(script, "version", 0), 1);
    assert_false(lsched_script_reload_text(script, "x =", HANG_GUARD));
    assert_false(lsched_script_reload_text(
        script, "sched.submit(function() add(1) end); error 'boom'", HANG_GUARD));
    assert_false(lsched_script_reload_text(script, "local t = {} while true do t[#t + 1] = {} end",
                                           HANG_GUARD));
    assert_false(lsched_script_reload_text(
        script, "coroutine.wrap(function() while true do end end)()", BRIEF));
    assert_false(lsched_script_reload(script, HANG_GUARD));
    assert_true(has_logged("stay as they were: jobs:1: boom") && has_logged("not enough memory") &&
                has_logged("reload's timeout") && has_logged("has no file"));
    expect_metric(lsched_script_metrics(script), "\nsched_last_reload_successful 0\n");
    assert_int_equal(ask(script, "version", 0), 1);
    assert_true(lsched_script_reload_text(script, VERSION(2), HANG_GUARD));
    assert_int_equal(ask(script, "version", 0), 2);
    stop(script);
    assert_int_equal(app.total, 0);
}

static void a_reload_mends_a_script_that_failed(void **unused) {
    (void)unused;
    static const char *const BROKEN[] = {"error 'early'", "while true do end",
                                         "sched.sleep(0); error 'late'"};
    app.config.max_timeout = HANG_GUARD;
    for (size_t i = 0; i < sizeof BROKEN / sizeof *BROKEN; i++) {
        char text[256];
        snprintf(text, sizeof text, "sched.every_rate('1h', print, { name = 'tick' }); %s",
                 BROKEN[i]);
        lsched_script *script = start(text);
        if (i != 1) assert_true(lsched_script_wait(script, HANG_GUARD));
        while (!lsched_script_reload_text(
            script, "sched.every_rate('1h', print, { name = 'tick' })" VERSION(2), BRIEF))
            continue;
        assert_int_equal(ask(script, "version", 0), 2);
        expect_metric(lsched_script_metrics(script), "\nsched_tasks_pending 1\n");
        assert_int_equal(lsched_script_stop(script, HANG_GUARD), LSCHED_SCRIPT_FAILED);
    }
}

static void a_reload_runs_the_one_shots_that_a_failure_cancelled(void **unused) {
    (void)unused;
#define ONE_SHOTS                                                                                  \
    "local ran = sched.after('1ms', function() add(1) end)\n"                                      \
    "local cancelled = sched.after('1h', function() add(10) end)\n"                                \
    "ran:wait() "
    lsched_script *script = start(ONE_SHOTS "error 'late'");
    assert_true(lsched_script_wait(script, HANG_GUARD));
    assert_true(lsched_script_reload_text(script, ONE_SHOTS "cancelled:trigger()", HANG_GUARD));
    assert_true(lsched_script_wait(script, HANG_GUARD));
    assert_int_equal(app.total, 11);
    assert_int_equal(lsched_script_stop(script, HANG_GUARD), LSCHED_SCRIPT_FAILED);
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    fputs(text, file);
    fclose(file);
}

static void a_task_goes_on_with_the_new_code_after_its_run(void **unused) {
    (void)unused;
    char path[] = "/tmp/sched-reload-XXXXXX";
    close(mkstemp(path));
    write_file(path, "local gate = sched.shared 'gate'\n"
                     "sched.every_rate('1ms', function()\n"
                     "  arrive()\n"
                     "  repeat sched.sleep '1ms' until gate:get 'open'\n"
                     "  gate:set('left', true); add(1)\n"
                     "end, { name = 'tick', times = 3 })");
    lsched_script *script = lsched_script_start(path, &app.config);
    sem_wait(&app.arrived);
    write_file(path, "local gate = sched.shared 'gate'\n"
                     "sched.every_rate('1ms', function() assert(gate:get 'left'); add(10) end,\n"
                     "  { name = 'tick', times = 3 })\n"
                     "return { open = function() gate:set('open', true) end }");
    assert_true(lsched_script_reload(script, HANG_GUARD));
    unlink(path);
    ask(script, "open", 0);
    assert_true(lsched_script_wait(script, HANG_GUARD));
    assert_int_equal(app.total, 21);
    assert_true(has_logged("reloaded: 1 kept"));
    expect_metric(lsched_script_metrics(script), "\nsched_task_runs_total{task=\"tick\"} 3\n");
    stop(script);
}

/* ---- Looking ---- */

static void each_script_and_state_has_its_own_pool_and_metrics(void **unused) {
#ifdef WITHOUT_OPTIONAL_MODULES
    skip(); /* it opens a queue */
#endif
    (void)unused;
    lsched_script *script = start("for _ = 1, 3 do sched.submit(function() end) end");
    lua_State *L = attach_and_run(
        &app, "sched.every_rate(0, 1e-4, function() end, { name = 'a\"b', times = 2 })\n"
              "sched.run(); queue = sched.queue ':memory:'");
    assert_true(lsched_script_wait(script, HANG_GUARD));
    assert_int_equal(lsched_stats(lsched_script_pool(script)).completed, 3);
    assert_int_equal(lsched_stats(lsched_lua_pool(L)).completed, 2);
    expect_metric(lsched_script_metrics(script), "\nsched_runs_total 3\n");
    expect_metric(lsched_lua_metrics(L), "\nsched_task_runs_total{task=\"a\\\"b\"} 2\n");
    expect_metric(lsched_lua_metrics(L), "\nsched_queue_up{queue=\":memory:\"} 1\n");
    lua_close(L);
    stop(script);

    L = luaL_newstate();
    assert_true(!lsched_lua_pool(L) && !lsched_lua_metrics(L));
    lua_close(L);
}

#define TEST(name) cmocka_unit_test_setup(name, reset)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(values_pass_both_ways),
        TEST(a_call_that_fails_says_why_and_the_next_works),
        TEST(a_script_that_offers_no_functions_says_so),
        TEST(a_call_that_loops_is_stopped),
        TEST(calls_and_tasks_see_each_others_changes),
        TEST(a_script_is_idle_between_calls),
        TEST(no_call_is_lost_or_repeated_by_reloads),
        TEST(a_bad_version_leaves_the_old_one_running),
        TEST(a_reload_mends_a_script_that_failed),
        TEST(a_reload_runs_the_one_shots_that_a_failure_cancelled),
        TEST(a_task_goes_on_with_the_new_code_after_its_run),
        TEST(each_script_and_state_has_its_own_pool_and_metrics),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
