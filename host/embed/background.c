/* A script that runs on a thread of its own. */
#include "core/base/thread.h"
#include "host/base/interpreter.h"
#include "host/embed/script.h"
#include "host/job/host_lifecycle.h"
#include "host/job/scheduler.h"
#include "host/vm/interrupt.h"
#include "host/vm/log.h"

#include <stdlib.h>
#include <string.h>

struct lsched_script {
    struct host_setup setup;
    lua_State *L; /* the thread's, until it has finished */
    struct host *host;
    pthread_t thread;
    bool succeeded;
    _Atomic bool stuck;

    pthread_mutex_t lock;
    pthread_cond_t finishing;
    bool finished;
};

struct source {
    lsched_script *script;
    const char *name, *text; /* without text, the name is a path */
};

static void report(const lsched_script *script, const char *message) {
    log_printf(&script->setup, LSCHED_LOG_ERROR, NULL, "%s", message);
}

static int compile(lua_State *L) {
    const struct source *source = lua_touserdata(L, 1);
    const char *name = source->name, *text = source->text;
    source->script->host = script_set_up(L, &source->script->setup, text ? NULL : name);
    int status = text
                     ? luaL_loadbufferx(L, text, strlen(text), lua_pushfstring(L, "=%s", name), "t")
                     : luaL_loadfile(L, name);
    return status == LUA_OK ? 1 : lua_error(L);
}

static int run(lua_State *L) {
    lsched_script *script = lua_touserdata(L, 1);
    if (!script_call(L, script->host)) return lua_error(L);
    script->succeeded = script_finish(L, script->host);
    return 0;
}

static void *thread_main(void *argument) {
    lsched_script *script = argument;
    lua_State *L = script->L;
    interrupt_claim_thread(&script->host->root->vm);
    lua_pushcfunction(L, run);
    lua_pushlightuserdata(L, script);
    lua_rotate(L, 1, 2);
    if (lua_pcall(L, 2, 0, 0) != LUA_OK) {
        report(script, lua_isstring(L, -1) ? lua_tostring(L, -1) : "the script failed");
        host_stop(script->host, true);
    }
    interrupt_release_thread(&script->host->root->vm);

    pthread_mutex_lock(&script->lock);
    script->finished = true;
    pthread_cond_broadcast(&script->finishing);
    pthread_mutex_unlock(&script->lock);
    return NULL;
}

/* False if a worker is stuck, and the host is still there for it. */
static bool free_script(lsched_script *script) {
    if (script->L) lua_close(script->L);
    bool stuck = script->stuck;
    pthread_cond_destroy(&script->finishing);
    pthread_mutex_destroy(&script->lock);
    free(script);
    return !stuck;
}

static lsched_script *start(struct source source, const struct lsched_lua_config *config) {
    lsched_script *script = source.script = malloc(sizeof *script);
    if (!script) return NULL;
    *script =
        (lsched_script){.setup = {.embedded = true, .owned = true, .stuck = &script->stuck},
                        .L = interpreter_new(config ? config : &(struct lsched_lua_config){0}),
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    thread_init_condition(&script->finishing);
    if (config) script->setup.config = *config;

    const char *problem = NULL;
    if (!script->L) {
        problem = lsched_strerror(LSCHED_NO_MEMORY);
    } else if (!source.name || !host_config_is_valid(&script->setup.config)) {
        problem = lsched_strerror(LSCHED_INVALID);
    } else {
        lua_pushcfunction(script->L, compile);
        lua_pushlightuserdata(script->L, &source);
        if (lua_pcall(script->L, 1, 1, 0) != LUA_OK)
            problem = lua_tostring(script->L, -1);
        else if (thread_start(&script->thread, thread_main, script) != 0)
            problem = "cannot start a thread";
    }
    if (!problem) return script;
    report(script, problem);
    free_script(script);
    return NULL;
}

lsched_script *lsched_script_start(const char *path, const struct lsched_lua_config *config) {
    return start((struct source){.name = path}, config);
}

lsched_script *lsched_script_start_text(const char *text, const char *name,
                                        const struct lsched_lua_config *config) {
    return start((struct source){.name = text ? name : NULL, .text = text}, config);
}

bool lsched_script_wait(lsched_script *script, lsched_nanos timeout) {
    lsched_nanos deadline = nanos_after(nanos_now(), timeout);
    pthread_mutex_lock(&script->lock);
    while (!script->finished && thread_await(&script->finishing, &script->lock, deadline)) continue;
    bool finished = script->finished;
    pthread_mutex_unlock(&script->lock);
    return finished;
}

enum lsched_script_result lsched_script_stop(lsched_script *script, lsched_nanos grace) {
    if (!script) return LSCHED_SCRIPT_FAILED;
    script_stop(script->host, false);
    /* An idle script still needs a moment to notice, which is no reason to call it failed. */
    bool forced = !lsched_script_wait(script, grace) && host_is_running_jobs(script->host);
    if (forced) script_stop(script->host, true);
    if (!lsched_script_wait(script, SCRIPT_LAST_CHANCE)) {
        host_report_stuck(script->host);
        pthread_detach(script->thread);
        return LSCHED_SCRIPT_STUCK;
    }
    pthread_join(script->thread, NULL);
    bool succeeded = script->succeeded && !forced;
    if (!free_script(script)) return LSCHED_SCRIPT_STUCK;
    return succeeded ? LSCHED_SCRIPT_OK : LSCHED_SCRIPT_FAILED;
}
