/* Whatever runs out under a script, in its own state, a worker's or the host's C, each call works
 * or raises, and each accepted task ends: done with the right result, or failed with an error.
 * inject.h says what cannot be covered. */
#include "../core/testing.h"
#include "host_trial.h"
#include "lsched_lua.h"

#include <lauxlib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SCENARIO(name, code)                                                                       \
    TEST(name) {                                                                                   \
        scenario = code;                                                                           \
        survive(run_scenario);                                                                     \
    }

static void open_twice(void) {
    lua_State *L = new_state();
    FILE *real_log = mute_log();
    inject_begin();
    lua_pushcfunction(L, open_module);
    lua_pcall(L, 0, 0, 0);
    inject_end();
    lua_settop(L, 0);
    lua_pushcfunction(L, open_module);
    int status = lua_pcall(L, 0, 0, 0);
    if (status == LUA_OK) {
        load(L, "assert(require('sched').submit(function() return 1 end):get() == 1)", "=check");
        status = lua_pcall(L, 0, 0, 0);
    }
    conclude(L, status, real_log);
}

TEST(the_module_opens_at_the_second_attempt) {
    survive(open_twice);
}

static void close_with_work_in_flight(void) {
    lua_State *L = new_state();
    lua_pushcfunction(L, open_module);
    lua_call(L, 0, 0);
    load(L,
         "local sched = require 'sched'\n"
         "sched.every_rate(3600, function() end)\n"
         "for _, on in ipairs { 'home', 'worker' } do\n"
         "  local task = sched.submit(function() sched.sleep(3600) end, { on = on })\n"
         "  while task:state() == 'pending' do sched.sleep(0.0001) end\n"
         "end",
         "=scenario");
    FILE *real_log = mute_log();
    int status = lua_pcall(L, 0, 0, 0);
    inject_begin();
    conclude(L, status, real_log);
}

TEST(the_state_closes_with_work_in_flight) {
    survive(close_with_work_in_flight);
}

SCENARIO(jobs_that_are_lent_or_stay_at_home,
         "local word, runs = { 'lent' }, 0\n"
         "expect('lent', sched.submit(function() return word[1] end)):wait()\n"
         "expect(1, sched.submit(function() runs = runs + 1; return runs end)):wait()\n"
         "return function() return runs == 1 end")

SCENARIO(jobs_that_leave_when_the_script_parks,
         "local seen = { runs = 0 }\n"
         "expect(nil, sched.every_rate(1e-4, function() seen.runs = seen.runs + 1 end, "
         "{ times = 2 }))\n"
         "return function() return seen.runs == 2 end")

SCENARIO(a_job_that_left_early_and_is_recalled,
         "expect(7, sched.after(1e-3, function() return 7 end))")

SCENARIO(jobs_that_share_a_template,
         "local sum = 0\n"
         "for i = 1, 36 do\n"
         "  local task = sched.submit(function() sum = sum + i; return i end)\n"
         "  if i > 32 then expect(i, task) else task:cancel() end\n"
         "end\n"
         "return function() return sum == 33 + 34 + 35 + 36 end")

SCENARIO(handles_that_are_made_late_restored_or_swept,
         "local seen = {}\n"
         "sched.submit(function(task) seen[task] = not seen[task]; return 2 end)\n"
         "local listed = expect(2, sched.tasks()[1])\n"
         "local plain = expect(1, sched.submit(function() return 1 end, { on = 'home' }))\n"
         "sched.run()\n"
         "plain:state()\n"
         "collectgarbage()\n"
         "return function() return seen[listed] end")

SCENARIO(children_waits_and_a_shared_store,
         "local store = sched.shared 'counts'\n"
         "expect(3, sched.submit(function()\n"
         "  sched.submit(function() store:set('late', { true }) end)\n"
         "  return sched.submit(function() sched.sleep(0); return store:incr('n', 3) end):get()\n"
         "end, { on = 'worker' }))\n"
         "return function() return store:get('late')[1] end")

SCENARIO(timeouts_retries_and_hooks,
         "local failures = 0\n"
         "sched.configure { on_failure = function() failures = failures + 1 end }\n"
         "expect('timeout', sched.submit(function() sched.sleep(3600) end,\n"
         "  { timeout = 1e-4, retry = { attempts = 2, delay = 0 } }))")

SCENARIO(a_command_whose_lines_are_taken,
         "local seen = ''\n"
         "local job = sched.command({ 'printf', 'a\\nb' }, { env = { A = 1 },\n"
         "  output = function(line) seen = seen .. line end })\n"
         "expect(true, sched.submit(function() return job().ok end))\n"
         "return function() return seen == 'ab' end")

/* libcurl allocates for itself, and does not fail here. */
TEST(http_requests) {
    FILE *server = popen("exec lua5.4 spec/http/server.lua", "re"); // NOLINT(cert-env33-c)
    char process[16], port[16], code[512];
    assert_int_equal(fscanf(server, "%15s %15s", process, port), 2);
    snprintf(code, sizeof code,
             "local url = 'http://127.0.0.1:%s/redirect?code=307&to=/echo'\n"
             "local echo = sched.http { url = url, body = 'text', headers = { A = 'b' } }.body\n"
             "assert(echo:find 'A: b' and echo:find '\\ntext$')\n"
             "expect('timeout', sched.submit(function() sched.http((url:gsub('echo', 'hang'))) "
             "end,\n"
             "  { timeout = 1e-3, on = 'home' }))",
             port);
    scenario = code;
    survive(run_scenario);
    scenario = NULL;
    kill((pid_t)strtol(process, NULL, 10), SIGTERM);
    pclose(server);
}

/* Whatever a pop fails to deliver must still be there. */
SCENARIO(a_channel_and_on_done,
         "local channel = sched.channel(1)\n"
         "channel:push { 'a', channel }\n"
         "local task = sched.submit(function() return true, channel:push('b', 0.003) end)\n"
         "expect(true, task):on_done(function() channel:close() end)\n"
         "local popped, value = pcall(channel.pop, channel)\n"
         "assert((popped and value or channel:pop(0))[1] == 'a')\n"
         "return function() return channel:pop(0) == (select(2, task:get()) and 'b') end")

SCENARIO(a_wait_for_a_descriptor,
         "local opened, fd = pcall(sched.fd)\n"
         "if not opened then return end\n"
         "expect(1, sched.submit(function() sched.writable(fd, 1e-4); return 1 end, "
         "{ on = 'worker' })):wait()\n"
         "sched.writable(fd, 1e-4)")

/* LuaSocket is not loaded here: it is the lookup that is on trial. */
SCENARIO(a_name_lookup,
         "local raw = { settimeout = type, getfd = function() return -1 end, bind = type }\n"
         "package.loaded.socket = { tcp = function() return raw end }\n"
         "assert(require 'sched.socket'.tcp():bind('localhost', 0))")

/* SQLite and Jansson allocate for themselves, and do not fail here. */
static const char DURABLE[] =
    "local path, open, begin, finish, has_struck = ...\n"
    "local sched, stored, seen = open(), false, { a = false, b = false }\n"
    "local reported = false\n"
    "sched.configure { workers = 1 }\n"
    "local function scenario()\n"
    "  local queue = sched.queue(path)\n"
    "  queue:batch(function()\n"
    "    for _, key in ipairs { 'a', 'b' } do\n"
    "      queue:submit('note', { key }, { key = key, serial = 's' })\n"
    "    end\n"
    "    queue:every_rate('1h', 'note')\n"
    "  end, { on_complete = 'note', data = { 'end' } })\n"
    "  stored = true\n"
    "  assert(#queue:list 'pending' == 4 and queue:get 'a'.data[1] == 'a')\n"
    "  queue:handle('note', function(data, job)\n"
    "    seen[data[1]] = true\n"
    "    if data[1] == 'end' then job:fail 'on purpose' end\n"
    "    return data\n"
    "  end, { keep = '1us', rate = '10000/s', on_dead = function() reported = true end })\n"
    "  repeat sched.sleep(0.0005) until reported or has_struck()\n"
    "end\n"
    "begin()\n"
    "local calm, err = pcall(scenario)\n"
    "local struck = finish()\n"
    "assert(calm or struck and (err:find 'memory' or err:find 'thread' or\n"
    "  err:find 'stack overflow'), err)\n"
    "sched.shutdown()\n"
    "sched.run()\n"
    "local queue = sched.new().queue(path)\n"
    "queue:cancel 'note'\n"
    "for key, ran in pairs(seen) do\n"
    "  assert(queue:cancel(key) or ran or not stored, 'a job was lost')\n"
    "end\n"
    "queue:purge 'pending'\n";

static char database[] = "/dev/shm/sched-faults-XXXXXX"; /* a disk would take most of the time */

static void use_queue(void) {
    lua_State *L = new_state();
    load(L, DURABLE, "=durable");
    lua_pushstring(L, database);
    lua_pushcfunction(L, open_module);
    lua_pushcfunction(L, begin);
    lua_pushcfunction(L, finish);
    lua_pushcfunction(L, has_struck);
    FILE *real_log = mute_log();
    conclude(L, lua_pcall(L, 5, 0, 0), real_log);
}

TEST(a_stored_job_is_run_or_kept) {
    assert_int_equal(close(mkstemp(database)), 0);
    survive_sample(use_queue, MEMORY_STRIDE + 2);
    assert_int_equal(unlink(database), 0);
}

/* ---- Embedding ---- */

static void ignore(void *context, enum lsched_log_level level, const char *task,
                   const char *message) {
    (void)context, (void)level, (void)task, (void)message;
}

static const struct lsched_lua_config LIMITS = {.workers = 1,
                                                .omitted_libraries = ~0U,
                                                .log = ignore,
                                                .max_timeout = 60 * LSCHED_SECOND,
                                                .memory_limit = 1 << 24,
                                                .allocator = reallocate};

#define VERSION(n)                                                                                 \
    "sched.every_rate(3600, print, { name = 'tick' })\n"                                           \
    "return { wrap = function(text) return { text, " #n " } end }"

/* Returns the version that has answered, or 0. */
static lua_Integer call_wrap(lsched_script *script, lsched_nanos timeout) {
    struct lsched_value text = lsched_string("text");
    struct lsched_reply reply;
    lua_Integer version = 0;
    if (lsched_script_call(script, "wrap", &text, 1, timeout, &reply) == LSCHED_CALL_OK) {
        assert_string_equal(reply.values[0].items[0].string, "text");
        version = reply.values[0].items[1].integer;
    } else if (!inject_has_struck() || !reply.error) {
        fail_msg("%s: %s", inject_describe(), reply.error);
    }
    lsched_script_free_reply(&reply);
    return version;
}

static void check_metrics(char *text) {
    assert_true(text ? strstr(text, "sched_run_duration_seconds_count") != NULL
                     : inject_has_struck());
    free(text);
}

static void call_during_shortage(void) {
    lsched_script *script = lsched_script_start_text(VERSION(1), "jobs", &LIMITS);
    assert_int_equal(call_wrap(script, LSCHED_NEVER), 1);
    inject_begin();
    call_wrap(script, LSCHED_NEVER);
    check_metrics(lsched_script_metrics(script));
    assert_non_null(lsched_script_pool(script));
    inject_end();
    assert_int_equal(call_wrap(script, LSCHED_NEVER), 1);
    assert_int_not_equal(lsched_script_stop(script, LSCHED_NEVER), LSCHED_SCRIPT_STUCK);
}

TEST(a_call_is_answered) {
    survive(call_during_shortage);
}

static char script_path[] = "/dev/shm/sched-script-XXXXXX";

static void write_script(const char *text) {
    FILE *file = fopen(script_path, "we");
    assert_true(fputs(text, file) >= 0 && fclose(file) == 0);
}

static void reload_during_shortage(void) {
    static bool from_file;
    write_script(VERSION(1));
    lsched_script *script = lsched_script_start(script_path, &LIMITS);
    assert_int_equal(call_wrap(script, LSCHED_NEVER), 1);
    write_script(VERSION(2));
    inject_begin();
    from_file = !from_file;
    bool reloaded = from_file ? lsched_script_reload(script, LSCHED_NEVER)
                              : lsched_script_reload_text(script, VERSION(2), LSCHED_NEVER);
    inject_end();
    assert_true(reloaded || inject_has_struck());
    assert_int_equal(call_wrap(script, LSCHED_NEVER), 1 + reloaded);
    assert_int_not_equal(lsched_script_stop(script, LSCHED_NEVER), LSCHED_SCRIPT_STUCK);
}

TEST(a_reload_leaves_one_version_or_the_other) {
    assert_int_equal(close(mkstemp(script_path)), 0);
    survive_sample(reload_during_shortage, MEMORY_STRIDE + 4);
    assert_int_equal(unlink(script_path), 0);
}

static void start_during_shortage(void) {
    lua_State *L = new_state();
    inject_begin();
    if (lsched_lua_attach(L, &LIMITS) == LSCHED_OK) {
        assert_non_null(lsched_lua_pool(L));
        check_metrics(lsched_lua_metrics(L));
    }
    lsched_script *script = lsched_script_start_text(VERSION(1), "jobs", &LIMITS);
    if (script) call_wrap(script, LSCHED_NEVER);
    assert_int_not_equal(lsched_script_stop(script, LSCHED_NEVER), LSCHED_SCRIPT_STUCK);
    lua_close(L);
    inject_end();
}

TEST(attaching_and_starting_work_or_fail) {
    survive_sample(start_during_shortage, MEMORY_STRIDE + 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_module_opens_at_the_second_attempt),
        cmocka_unit_test(the_state_closes_with_work_in_flight),
        cmocka_unit_test(jobs_that_are_lent_or_stay_at_home),
        cmocka_unit_test(jobs_that_leave_when_the_script_parks),
        cmocka_unit_test(a_job_that_left_early_and_is_recalled),
        cmocka_unit_test(jobs_that_share_a_template),
        cmocka_unit_test(children_waits_and_a_shared_store),
        cmocka_unit_test(handles_that_are_made_late_restored_or_swept),
        cmocka_unit_test(timeouts_retries_and_hooks),
        cmocka_unit_test(a_command_whose_lines_are_taken),
        cmocka_unit_test(http_requests),
        cmocka_unit_test(a_channel_and_on_done),
        cmocka_unit_test(a_wait_for_a_descriptor),
        cmocka_unit_test(a_name_lookup),
        cmocka_unit_test(a_stored_job_is_run_or_kept),
        cmocka_unit_test(a_call_is_answered),
        cmocka_unit_test(a_reload_leaves_one_version_or_the_other),
        cmocka_unit_test(attaching_and_starting_work_or_fail),
    };
    return cmocka_run_group_tests_name("faults in the host", tests, NULL, NULL);
}
