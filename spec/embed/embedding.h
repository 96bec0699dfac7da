/* What the tests of lsched_lua.h share. */
#ifndef SPEC_EMBEDDING_H
#define SPEC_EMBEDDING_H

#include "lsched_lua.h"

#include <lualib.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define HANG_GUARD (60 * LSCHED_SECOND)

/* The application, as its scripts and its log see it. */
struct application {
    struct lsched_lua_config config;
    pthread_mutex_t lock;
    char log[4096];
    _Atomic lua_Integer total;
    sem_t arrived;
};

static inline void keep_log(void *context, enum lsched_log_level level, const char *task,
                            const char *message) {
    struct application *application = context;
    pthread_mutex_lock(&application->lock);
    size_t used = strlen(application->log);
    snprintf(application->log + used, sizeof application->log - used, "%d|%s|%s\n", (int)level,
             task ? task : "", message);
    pthread_mutex_unlock(&application->lock);
}

static inline int add(lua_State *L) {
    ((struct application *)lsched_lua_context(L))->total += luaL_checkinteger(L, 1);
    return 0;
}

static inline int add_at_home(lua_State *L) {
    return add(L);
}

static inline int arrive(lua_State *L) {
    sem_post(&((struct application *)lsched_lua_context(L))->arrived);
    return 0;
}

static inline void application_init(struct application *application) {
    static const luaL_Reg anywhere[] = {{"add", add}, {"arrive", arrive}, {NULL, NULL}};
    static const luaL_Reg at_home[] = {{"add_at_home", add_at_home}, {NULL, NULL}};
    *application = (struct application){.config = {.functions = anywhere,
                                                   .home_functions = at_home,
                                                   .context = application,
                                                   .log = keep_log},
                                        .lock = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&application->arrived, false, 0);
}

static inline enum lsched_script_result run_to_end(struct application *application,
                                                   const char *text) {
    lsched_script *script = lsched_script_start_text(text, "jobs", &application->config);
    assert_non_null(script);
    assert_true(lsched_script_wait(script, HANG_GUARD));
    return lsched_script_stop(script, 0);
}

static inline void run_text(lua_State *L, const char *text) {
    if (luaL_dostring(L, text) != LUA_OK) fail_msg("%s", luaL_tolstring(L, -1, NULL));
}

static inline lua_State *attach_and_run(struct application *application, const char *text) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    assert_int_equal(lsched_lua_attach(L, &application->config), LSCHED_OK);
    run_text(L, text);
    return L;
}

#endif
