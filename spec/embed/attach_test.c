/* A scheduler in the application's own Lua state. */
#include "embedding.h"

#include <poll.h>

static bool is_readable(int fd, int milliseconds) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, milliseconds) == 1;
}

static void home_jobs_run_only_in_a_poll(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    lua_State *L =
        attach_and_run(&app, "for i = 1, 3 do sched.submit(function() add_at_home(i) end) end");
    assert_int_equal(app.total, 0);
    assert_int_equal(lsched_lua_poll(L, LSCHED_NEVER), LSCHED_OK);
    assert_int_equal(app.total, 6);
    assert_int_equal(lua_gettop(L), 0);
    lua_close(L);
}

static void a_spent_budget_leaves_the_rest_for_the_next_poll(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    lua_State *L = attach_and_run(&app, "sched.configure { on = 'home' }\n"
                                        "for i = 1, 3 do sched.submit(function() add(i) end) end");
    for (int i = 1; i <= 3; i++) {
        lsched_lua_poll(L, 0);
        assert_int_equal(app.total, i * (i + 1) / 2);
    }
    lua_close(L);
}

static void the_descriptor_is_readable_while_there_is_work(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    lua_State *L = attach_and_run(&app, "sched.after('1h', function() add_at_home(100) end)");
    int fd = lsched_lua_fd(L);
    assert_false(is_readable(fd, 0));
    assert_int_equal(luaL_dostring(L, "sched.after('5ms', function() add_at_home(1) end)"), LUA_OK);
    assert_true(is_readable(fd, 60000));
    assert_true(is_readable(fd, 0));
    lsched_lua_poll(L, LSCHED_NEVER);
    assert_int_equal(app.total, 1);
    assert_false(is_readable(fd, 0));
    lua_close(L);
}

static void the_descriptor_tells_when_the_last_task_has_ended(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    lua_State *L = attach_and_run(&app, "sched.fd(); sched.after('5ms', function() add(1) end)");
    assert_true(is_readable(lsched_lua_fd(L), 60000));
    assert_int_equal(app.total, 1);
    lua_close(L);
}

static void channels_sockets_and_on_done_work_between_polls(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    lua_State *L =
        attach_and_run(&app, "local socket, ports = require 'sched.socket', sched.channel()\n"
                             "sched.submit(function()\n"
                             "  local server <close> = socket.bind('127.0.0.1', 0)\n"
                             "  ports:push((select(2, server:getsockname())))\n"
                             "  local client <close> = server:accept()\n"
                             "  client:send '7\\n'\n"
                             "  client:receive()\n"
                             "end)\n"
                             "sched.submit(function()\n"
                             "  connection = socket.connect('localhost', ports:pop())\n"
                             "  return tonumber((connection:receive()))\n"
                             "end):on_done(function(task) add_at_home(task:get()) end)");
    while (app.total == 0) {
        assert_true(is_readable(lsched_lua_fd(L), 60000));
        lsched_lua_poll(L, LSCHED_NEVER);
    }
    assert_int_equal(app.total, 7);
    lua_close(L);
}

static void the_applications_own_print_stays(void **unused) {
    (void)unused;
    struct application app;
    application_init(&app);
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_register(L, "print", add);
    assert_int_equal(lsched_lua_attach(L, &app.config), LSCHED_OK);
    assert_int_equal(luaL_dostring(L, "sched.submit(function() print(7) end):get()"), LUA_OK);
    assert_int_equal(app.total, 7);
    lua_close(L);
}

static void misuse_is_refused(void **unused) {
    (void)unused;
    lua_State *L = luaL_newstate();
    assert_int_equal(lsched_lua_poll(L, 0), LSCHED_INVALID);
    assert_int_equal(lsched_lua_fd(L), -1);
    assert_int_equal(lsched_lua_attach(L, NULL), LSCHED_OK);
    assert_int_equal(lsched_lua_attach(L, NULL), LSCHED_INVALID);
    lua_close(L);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(home_jobs_run_only_in_a_poll),
        cmocka_unit_test(a_spent_budget_leaves_the_rest_for_the_next_poll),
        cmocka_unit_test(the_descriptor_is_readable_while_there_is_work),
        cmocka_unit_test(the_descriptor_tells_when_the_last_task_has_ended),
        cmocka_unit_test(channels_sockets_and_on_done_work_between_polls),
        cmocka_unit_test(the_applications_own_print_stays),
        cmocka_unit_test(misuse_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
