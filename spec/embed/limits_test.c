/* Timeouts with and without a signal, and the limits that an application sets. */
#include "embedding.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

/* ThreadSanitizer holds a signal back until the thread calls into the C library again. */
#ifdef __SANITIZE_THREAD__
#define FOR_EVER "while true do sched.now() "
#else
#define FOR_EVER "while true do "
#endif

/* `times_out` tries a job at home and on a worker. */
#define PRELUDE                                                                                    \
    "local function spin() " FOR_EVER "end end "                                                   \
    "local function fails(job, options) "                                                          \
    "  local task = sched.submit(job, options) "                                                   \
    "  local ok, why = pcall(task.get, task, 60) "                                                 \
    "  assert(not ok and task:state() == 'failed', why) "                                          \
    "  return why "                                                                                \
    "end "                                                                                         \
    "local function times_out(job, timeout) "                                                      \
    "  for _, on in ipairs { 'home', 'worker' } do "                                               \
    "    assert(fails(job, { on = on, timeout = timeout }).kind == 'timeout') "                    \
    "  end "                                                                                       \
    "end "

static void holds_attached(struct application *app, const char *text) {
    lua_close(attach_and_run(app, text));
}

static void holds_everywhere(struct application *app, const char *text) {
    holds_attached(app, text);
    if (run_to_end(app, text) != LSCHED_SCRIPT_OK) fail_msg("%s", app->log);
}

static void a_timeout_stops_lua_code_wherever_it_runs(void **unused) {
    (void)unused;
    for (int signal = 0; signal <= SIGURG; signal += SIGURG) {
        struct application app;
        application_init(&app);
        app.config.interrupt_signal = signal;
        holds_everywhere(
            &app,
            PRELUDE "for _, job in ipairs {\n"
                    "  spin,\n"
                    "  function() while true do pcall(spin) end end,\n"
                    "  function() coroutine.wrap(spin)() end,\n"
                    "  function() while true do coroutine.resume(coroutine.create(spin)) end end,\n"
                    "  function() coroutine.wrap(function() coroutine.wrap(spin)() end)() end,\n"
                    "  function() " FOR_EVER "coroutine.wrap(function() end)() end end,\n"
                    "  function() table.sort({ 1, 2 }, spin) end,\n"
                    "  function() sched.sleep(0); spin() end,\n"
                    "  function() debug.sethook(); spin() end,\n"
                    "} do times_out(job, '2ms') end\n"
                    "local older, generator = coroutine.create(spin), coroutine.wrap(spin)\n"
                    "fails(function() coroutine.resume(older) end, { timeout = '2ms' })\n"
                    "fails(generator, { timeout = '2ms' })");
        assert_null(strstr(app.log, "C call"));
    }
}

static void a_timeout_stops_coroutines_from_before_attaching(void **unused) {
    (void)unused;
    for (int signal = 0; signal <= SIGURG; signal += SIGURG) {
        struct application app;
        application_init(&app);
        app.config.interrupt_signal = signal;
        lua_State *L = luaL_newstate();
        luaL_openlibs(L);
        run_text(L, PRELUDE "resume, co, generator = coroutine.resume, coroutine.create(spin), "
                            "coroutine.wrap(spin)");
        assert_int_equal(lsched_lua_attach(L, &app.config), LSCHED_OK);
        run_text(L, PRELUDE "fails(function() resume(co) end, { timeout = '2ms' })\n"
                            "fails(function() generator() end, { timeout = '2ms' })");
        lua_close(L);
    }
}

/* Ends in the next function, with no Lua instruction between. */
static int linger(lua_State *L) {
    nanosleep(&(struct timespec){.tv_sec = 1}, NULL); /* until the signal */
    lua_pushvalue(L, 1);
    lua_call(L, 0, 0);
    return 0;
}

static void a_timeout_that_passes_in_a_c_call_is_not_lost(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    app.config.functions = (const luaL_Reg[]){{"linger", linger}, {NULL, NULL}};
    app.config.interrupt_signal = SIGURG;
    holds_everywhere(&app, PRELUDE
                     "fails(function() linger(debug.sethook); spin() end, { timeout = '2ms' })");
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    run_text(L, PRELUDE "generator = coroutine.wrap(spin)");
    assert_int_equal(lsched_lua_attach(L, &app.config), LSCHED_OK);
    run_text(L, PRELUDE "fails(function() linger(generator) end, { timeout = '2ms' })");
    lua_close(L);
}

static int has_hook(lua_State *L) {
    lua_pushboolean(L, lua_gethook(L) != NULL);
    return 1;
}

static void only_runs_with_a_timeout_pay_for_a_hook(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    app.config.workers = 1;
    app.config.functions = (const luaL_Reg[]){{"has_hook", has_hook}, {NULL, NULL}};
    holds_everywhere(&app, "local function job() for i = 1, 2000 do end return has_hook() end\n"
                           "for _, on in ipairs { 'home', 'worker' } do\n"
                           "  assert(sched.submit(job, { on = on, timeout = 60 }):get())\n"
                           "  assert(not sched.submit(job, { on = on }):get())\n"
                           "end\n"
                           "assert(not has_hook())");
    app.config.interrupt_signal = SIGURG;
    assert_int_equal(run_to_end(&app, "local options = { on = 'home', timeout = 60 }\n"
                                      "assert(not sched.submit(has_hook, options):get())"),
                     LSCHED_SCRIPT_OK);
}

static long events[LUA_HOOKTAILCALL + 1];

static void profile(lua_State *L, lua_Debug *event) {
    (void)L;
    events[event->event]++;
}

static long events_in(lua_State *L, int event, const char *options) {
    lua_pushfstring(L,
                    "sched.submit(coroutine.wrap(function()\n"
                    "  for i = 1, 100000 do\n"
                    "    type(i)\n"
                    "  end\n"
                    "end), { on = 'home', %s }):get()",
                    options);
    memset(events, 0, sizeof events);
    run_text(L, lua_tostring(L, -1));
    return events[event];
}

static void the_applications_hook_keeps_working(void **unused) {
    (void)unused;
    static const struct {
        int event, count;
    } HOOKS[] = {{LUA_HOOKCOUNT, 100}, {LUA_HOOKCOUNT, 2500}, {LUA_HOOKLINE, 0}, {LUA_HOOKCALL, 0}};
    for (size_t i = 0; i < sizeof HOOKS / sizeof *HOOKS; i++) {
        struct application app;
        application_init(&app);
        int event = HOOKS[i].event;
        lua_State *L = luaL_newstate();
        luaL_openlibs(L);
        lua_sethook(L, profile, 1 << event, HOOKS[i].count);
        assert_int_equal(lsched_lua_attach(L, &app.config), LSCHED_OK);
        long before = events_in(L, event, "");
        assert_true(before > 100);
        assert_in_range(events_in(L, event, "timeout = 60"), before * 0.98, before * 1.02);
        assert_int_equal(events[LUA_HOOKCOUNT] + events[LUA_HOOKLINE] + events[LUA_HOOKCALL],
                         events[event]);
        run_text(L, PRELUDE "times_out(spin, '2ms')");
        assert_in_range(events_in(L, event, ""), before * 0.98, before * 1.02);
        assert_true(lua_gethook(L) == profile);
        assert_int_equal(lua_gethookcount(L), HOOKS[i].count);
        lua_close(L);
    }
}

static void a_script_may_change_the_default_timeout_but_not_the_longest(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    app.config.default_timeout = 2 * LSCHED_MILLISECOND;
    holds_everywhere(&app, PRELUDE
                     "times_out(spin)\n"
                     "sched.submit(function() sched.sleep '10ms' end, { timeout = 60 }):get()");
    app.config.default_timeout = 0;
    app.config.max_timeout = 2 * LSCHED_MILLISECOND;
    holds_everywhere(&app, PRELUDE
                     "times_out(spin); times_out(spin, '1h'); times_out(spin, math.huge)\n"
                     "local task = sched.new().all { spin }[1]; assert(not pcall(task.get, task))");
    holds_everywhere(&app, PRELUDE "sched.configure { clock = 'virtual' }; times_out(spin)");
    app.config.max_timeout = -1;
    assert_null(lsched_script_start_text("", "jobs", &app.config));
}

static void the_memory_limit_holds_at_home_and_cannot_be_raised(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    app.config.memory_limit = 1 << 20;
    holds_everywhere(
        &app, PRELUDE
        "assert(sched.configure { memory_limit = 1 << 40 }.memory_limit == 1 << 20)\n"
        "assert(sched.new().configure().memory_limit == 1 << 20)\n"
        "for _, on in ipairs { 'home', 'worker' } do\n"
        "  for _, hog in ipairs {\n"
        "    function() local t = {} while true do t[#t + 1] = {} end end,\n"
        "    function() sched.sleep(0); return #('x'):rep(1 << 21) end,\n"
        "    function() coroutine.wrap(sched.sleep)(0); return #('x'):rep(1 << 21) end,\n"
        "  } do assert(fails(hog, { on = on }):find 'not enough memory') end\n"
        "  assert(sched.submit(function() return #('x'):rep(1000) end, { on = on }):get())\n"
        "end");
    assert_int_equal(run_to_end(&app, "assert(not pcall(string.rep, 'x', 1 << 21))\n"
                                      "sched.sleep(0)\n"
                                      "assert(not pcall(string.rep, 'x', 1 << 21))"),
                     LSCHED_SCRIPT_OK);
}

static int count_timed_out_hooks(struct application *app) {
    int count = 0;
    pthread_mutex_lock(&app->lock);
    for (const char *at = app->log; (at = strstr(at, "hook failed: the run took longer")); at++)
        count++;
    pthread_mutex_unlock(&app->lock);
    return count;
}

static int timed_out_hooks(lua_State *L) {
    lua_pushinteger(L, count_timed_out_hooks(lsched_lua_context(L)));
    return 1;
}

static void a_hook_has_the_longest_timeout(void **unused) {
    (void)unused;
    for (int signal = 0; signal <= SIGURG; signal += SIGURG) {
        struct application app;
        application_init(&app);
        app.config.interrupt_signal = signal;
        app.config.functions =
            (const luaL_Reg[]){{"timed_out_hooks", timed_out_hooks}, {NULL, NULL}};
        app.config.max_timeout = 5 * LSCHED_MILLISECOND;
        holds_everywhere(&app, PRELUDE
                         "for _, hook in ipairs {\n"
                         "  function() while true do pcall(spin) end end,\n"
                         "  function() coroutine.wrap(spin)() end,\n"
                         "  function() sched.sleep '1h' end,\n"
                         "} do\n"
                         "  local task, before = sched.submit(function() end), timed_out_hooks()\n"
                         "  pcall(task.get, task)\n"
                         "  task:on_done(hook)\n"
                         "  repeat sched.sleep '1ms' until timed_out_hooks() > before\n"
                         "end");
        assert_int_equal(count_timed_out_hooks(&app), 6);

        *app.log = '\0';
        holds_everywhere(
            &app, PRELUDE
            "sched.configure { workers = 1, on_worker_start = spin, on_worker_stop = spin }\n"
            "fails(spin, { on = 'worker' })");
        assert_int_equal(count_timed_out_hooks(&app), 4);
    }
}

static void code_that_runs_as_a_job_fails_is_stopped_too(void **unused) {
    (void)unused;
    for (int signal = 0; signal <= SIGURG; signal += SIGURG) {
        struct application app;
        application_init(&app);
        app.config.interrupt_signal = signal;
        holds_everywhere(
            &app,
            PRELUDE "times_out(function()\n"
                    "  local _ <close> = setmetatable({}, { __close = function() spin() end })\n"
                    "  coroutine.yield()\n"
                    "end, '2ms')");
        app.config.max_timeout = 5 * LSCHED_MILLISECOND;
        holds_everywhere(
            &app, PRELUDE
            "for _, on in ipairs { 'home', 'worker' } do\n"
            "  fails(function() error(setmetatable({}, { __tostring = spin })) end, { on = on })\n"
            "end");
    }
}

static void a_hook_has_the_memory_limit(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    app.config.memory_limit = 1 << 20;
    holds_everywhere(&app,
                     "local before, after\n"
                     "sched.configure { on_failure = function()\n"
                     "  before = pcall(string.rep, 'x', 1 << 21)\n"
                     "  sched.sleep(0)\n"
                     "  after = pcall(string.rep, 'x', 1 << 21)\n"
                     "end }\n"
                     "local task = sched.submit(function() error 'no' end); pcall(task.get, task)\n"
                     "repeat sched.sleep '1ms' until after ~= nil\n"
                     "assert(not before and not after)");
}

static void a_first_load_that_loops_can_be_stopped_or_replaced(void **unused) {
    (void)unused;
    for (int reloads = 0; reloads < 2; reloads++) {
        struct application app;
        application_init(&app);
        lsched_script *script =
            lsched_script_start_text("arrive() while true do end", "jobs", &app.config);
        sem_wait(&app.arrived);
        if (reloads) lsched_script_reload_text(script, "", 0);
        assert_int_not_equal(lsched_script_stop(script, LSCHED_SECOND), LSCHED_SCRIPT_STUCK);
    }
}

static void *count_bytes(void *context, void *block, size_t old_size, size_t size) {
    *(_Atomic long *)context += (long)size - (block ? (long)old_size : 0);
    if (size > 0) return realloc(block, size);
    free(block);
    return NULL;
}

static _Atomic long allocated;

static int bytes(lua_State *L) {
    lua_pushinteger(L, allocated);
    return 1;
}

static void the_states_that_sched_makes_use_the_applications_allocator(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    app.config.allocator = count_bytes;
    app.config.allocator_context = &allocated;
    app.config.memory_limit = 1 << 24;
    app.config.functions = (const luaL_Reg[]){{"bytes", bytes}, {NULL, NULL}};
    holds_everywhere(&app, "sched.submit(function()\n"
                           "  local large = ('x'):rep(1 << 22)\n"
                           "  assert(bytes() > #large)\n"
                           "end, { on = 'worker' }):get()");
    assert_int_equal(run_to_end(&app, "assert(bytes() > 0)"), LSCHED_SCRIPT_OK);
    assert_int_equal(allocated, 0);
}

static void an_attached_state_keeps_its_allocator(void **unused) {
    (void)unused;
    struct lsched_lua_config config = {.memory_limit = 1 << 20};
    lua_State *L = lua_newstate(count_bytes, &allocated);
    luaL_openlibs(L);
    assert_int_equal(lsched_lua_attach(L, &config), LSCHED_OK);
    run_text(L,
             "sched.submit(function() x = 1 end, { on = 'home' }):get(); x = ('x'):rep(1 << 21)");
    assert_true(lua_getallocf(L, NULL) == count_bytes);
    lua_close(L);
    assert_int_equal(allocated, 0);
}

#define REFUSES                                                                                    \
    "local function refuses(name) "                                                                \
    "  local function try() assert(select(2, pcall(sched[name])):find 'left it out') end "         \
    "  try(); sched.submit(try, { on = 'worker' }):get() "                                         \
    "  assert(select(2, pcall(sched.new()[name])):find 'left it out') "                            \
    "end "

static void features_that_are_left_out_raise(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    app.config.omitted_libraries = LSCHED_LUA_OS | LSCHED_LUA_IO;
    holds_everywhere(&app, REFUSES "refuses 'exec'; refuses 'command'");
    app.config.omitted_libraries = 0;
    app.config.omitted_features = LSCHED_LUA_EXEC;
    holds_everywhere(&app, REFUSES "refuses 'exec'; refuses 'command'");
    app.config.omitted_features = LSCHED_LUA_HTTP | LSCHED_LUA_QUEUE;
    holds_everywhere(&app,
                     REFUSES "refuses 'http'; refuses 'queue'; assert(sched.exec { 'true' }.ok)");
}

static void workers_run_jobs_whichever_library_is_left_out(void **unused) {
    (void)unused;
    for (unsigned omitted = 1; omitted <= LSCHED_LUA_UTF8; omitted *= 2) {
        struct application app;
        application_init(&app);
        for (int all_but = 0; all_but < 2; all_but++) {
            app.config.omitted_libraries = all_but ? ~omitted : omitted;
            holds_everywhere(&app,
                             "local n = 2\n"
                             "sched.submit(function() assert(sched.worker() and n) end):get()");
        }
    }
}

static void an_attached_states_jobs_can_use_all_that_it_has(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    app.config.omitted_libraries = ~0U;
    holds_attached(&app,
                   "local function run(job) return sched.submit(job):get() end\n"
                   "assert(run(function() return sched.worker() and ('a'):upper() end) == 'A')\n"
                   "assert(run(function() return os.time() and not sched.worker() end))\n"
                   "assert(run(function() return math.abs(1) and not sched.worker() end))\n"
                   "assert(run(function() return math.pi end) == math.pi)\n"
                   "local json = require 'cjson'\n"
                   "assert(run(function() return sched.worker() and json.encode(1) end) == '1')\n"
                   "assert(run(function() return io.type(io.stdout) and not sched.worker() end))\n"
                   "assert(run(function() return require 'os'.time() and true end))\n"
                   "assert(run(function() return coroutine.wrap(sched.now)() end))\n"
                   "assert(not run(function() return loadfile '/no/such/file' end))");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_timeout_stops_lua_code_wherever_it_runs),
        cmocka_unit_test(a_timeout_stops_coroutines_from_before_attaching),
        cmocka_unit_test(a_timeout_that_passes_in_a_c_call_is_not_lost),
        cmocka_unit_test(only_runs_with_a_timeout_pay_for_a_hook),
        cmocka_unit_test(the_applications_hook_keeps_working),
        cmocka_unit_test(a_script_may_change_the_default_timeout_but_not_the_longest),
        cmocka_unit_test(the_memory_limit_holds_at_home_and_cannot_be_raised),
        cmocka_unit_test(a_hook_has_the_longest_timeout),
        cmocka_unit_test(code_that_runs_as_a_job_fails_is_stopped_too),
        cmocka_unit_test(a_hook_has_the_memory_limit),
        cmocka_unit_test(a_first_load_that_loops_can_be_stopped_or_replaced),
        cmocka_unit_test(the_states_that_sched_makes_use_the_applications_allocator),
        cmocka_unit_test(an_attached_state_keeps_its_allocator),
        cmocka_unit_test(features_that_are_left_out_raise),
        cmocka_unit_test(workers_run_jobs_whichever_library_is_left_out),
        cmocka_unit_test(an_attached_states_jobs_can_use_all_that_it_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
