/* A script that runs in the background, as the application sees it. */
#include "core/base/thread.h"
#include "host/embed/generation.h"
#include "host/embed/script.h"
#include "host/job/host_lifecycle.h"
#include "host/metrics/metrics.h"
#include "host/vm/log.h"

#include <stdlib.h>

/* ---- Starting ---- */

static void wake_timer(struct reload *reload) {
    lsched_script *script = (lsched_script *)reload;
    lsched_wake(script->timers, script->advancing);
}

/* Once its generations are freed. False, and it must stay, if a worker is stuck. */
static bool free_script(lsched_script *script) {
    if (script->stuck || !script_stats_close(&script->script_stats)) return false;
    if (script->timers) {
        script->is_closing = true;
        wake_timer(&script->reload);
        lsched_wait(script->timers, script->advancing, LSCHED_NEVER);
        lsched_destroy(script->timers);
    }
    reload_close(&script->reload);
    stores_clear(&script->stores);
    calls_close(&script->calls);
    pthread_cond_destroy(&script->changed);
    free(script);
    return true;
}

static lsched_script *start(const char *name, const char *text,
                            const struct lsched_lua_config *config) {
    struct host_setup setup = {.embedded = true, .owned = true};
    if (config) setup.config = *config;
    bool is_valid = name && host_config_is_valid(&setup.config);
    lsched_script *script = is_valid ? malloc(sizeof *script + strlen(name) + 1) : NULL;
    if (!script) {
        log_printf(&setup, LSCHED_LOG_ERROR, NULL, "%s",
                   lsched_strerror(is_valid ? LSCHED_NO_MEMORY : LSCHED_INVALID));
        return NULL;
    }
    setup.stuck = &script->stuck;
    setup.stores = &script->stores;
    setup.observer = &script->script_stats.observer;
    *script = (lsched_script){.reload = {.lock = PTHREAD_MUTEX_INITIALIZER, .wake = wake_timer},
                              .setup = setup,
                              .stores.lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_file = !text,
                              .reloading = PTHREAD_MUTEX_INITIALIZER,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    memcpy(script->name, name, strlen(name) + 1);
    thread_init_condition(&script->changed);
    group_lock_init(&script->groups);
    script_stats_open(&script->script_stats);
    calls_open(&script->calls);
    if (generation_start(script, text)) return script;
    free_script(script);
    return NULL;
}

lsched_script *lsched_script_start(const char *path, const struct lsched_lua_config *config) {
    return start(path, NULL, config);
}

lsched_script *lsched_script_start_text(const char *text, const char *name,
                                        const struct lsched_lua_config *config) {
    return start(text ? name : NULL, text, config);
}

/* ---- Reloading ---- */

static void advance(void *data, struct lsched_run *run) {
    lsched_script *script = data;
    if (script->is_closing) return;
    run->outcome = LSCHED_SUSPENDED;
    run->resume_at = reload_advance(&script->reload);
}

static bool start_timer(lsched_script *script) {
    struct lsched_config config = lsched_defaults();
    config.workers = 1;
    if (!script->timers && lsched_create(&config, &script->timers) != LSCHED_OK) return false;
    if (!script->advancing) script->advancing = lsched_after(script->timers, 0, advance, script);
    return script->advancing != 0;
}

/* Under the lock. */
static void free_closed(lsched_script *script) {
    for (struct generation **link = &script->generations, *each; (each = *link);) {
        if (each->phase != PHASE_CLOSED) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        generation_free(each);
    }
}

/* Under the lock. Gives it up if it takes longer than that. */
static void await_loading(struct generation *generation, lsched_nanos timeout) {
    lsched_script *script = generation->script;
    lsched_nanos deadline = nanos_after(nanos_now(), timeout);
    while (!generation->has_loaded && !generation->is_abandoned)
        if (nanos_now() < deadline)
            thread_await(&script->changed, &script->lock, deadline);
        else
            generation_abandon(generation,
                               "the script neither ended nor waited within the reload's timeout");
}

/* Returns why there can be no reload, or NULL. */
static const char *prepare(lsched_script *script, lsched_nanos timeout) {
    pthread_mutex_lock(&script->lock);
    free_closed(script);
    struct generation *current = script->current;
    await_loading(current, timeout);
    bool overran = current->has_loaded && !current->loading.replaceable;
    pthread_mutex_unlock(&script->lock);
    if (overran) return LOADING_OVERRAN;
    return start_timer(script) ? NULL : LOADING_STARVED;
}

static bool reload(lsched_script *script, const char *text, lsched_nanos timeout,
                   const char *problem) {
    pthread_mutex_lock(&script->reloading);
    if (!problem) problem = prepare(script, timeout);
    if (problem) generation_refuse_reload(script, problem);
    bool reloaded = !problem && generation_start(script, text);
    if (reloaded) {
        pthread_mutex_lock(&script->lock);
        await_loading(script->generations, timeout);
        reloaded = script->generations->has_loaded;
        pthread_mutex_unlock(&script->lock);
        wake_timer(&script->reload);
    }
    pthread_mutex_unlock(&script->reloading);
    return reloaded;
}

bool lsched_script_reload(lsched_script *script, lsched_nanos timeout) {
    return reload(script, NULL, timeout,
                  script->has_file ? NULL
                                   : "the script has no file; use lsched_script_reload_text");
}

bool lsched_script_reload_text(lsched_script *script, const char *text, lsched_nanos timeout) {
    return reload(script, text, timeout, text ? NULL : lsched_strerror(LSCHED_INVALID));
}

/* ---- Using it ---- */

enum lsched_call_status lsched_script_call(lsched_script *script, const char *name,
                                           const struct lsched_value *arguments, size_t count,
                                           lsched_nanos timeout, struct lsched_reply *reply) {
    return calls_make(&script->calls, name, arguments, count, timeout, reply);
}

lsched *lsched_script_pool(lsched_script *script) {
    pthread_mutex_lock(&script->lock);
    lsched *pool = script->current->host->default_scheduler->pool;
    pthread_mutex_unlock(&script->lock);
    return pool;
}

char *lsched_script_metrics(lsched_script *script) {
    return metrics_text(&script->script_stats);
}

/* ---- Ending ---- */

/* Under the lock. */
static bool all_have_reached(const lsched_script *script, enum phase phase) {
    const struct generation *each = script->generations;
    while (each && each->phase >= phase) each = each->next;
    return !each;
}

/* Under the lock. */
static bool await_phase(lsched_script *script, enum phase phase, lsched_nanos timeout) {
    lsched_nanos deadline = nanos_after(nanos_now(), timeout);
    while (!all_have_reached(script, phase) &&
           thread_await(&script->changed, &script->lock, deadline))
        continue;
    return all_have_reached(script, phase);
}

bool lsched_script_wait(lsched_script *script, lsched_nanos timeout) {
    pthread_mutex_lock(&script->lock);
    bool idle = await_phase(script, PHASE_IDLE, timeout);
    pthread_mutex_unlock(&script->lock);
    return idle;
}

/* Under the lock. False if some generation has not finished even so. */
static bool stop_all(lsched_script *script, lsched_nanos grace) {
    struct generation *each;
    for (each = script->generations; each; each = each->next) generation_stop(each, false);
    if (await_phase(script, PHASE_FINISHED, grace)) return true;
    for (each = script->generations; each; each = each->next) {
        /* An idle script still needs a moment to notice, which is no reason to call it failed. */
        if (!each->host || !host_is_running_jobs(each->host)) continue;
        script->failed = true;
        generation_stop(each, true);
    }
    if (await_phase(script, PHASE_FINISHED, SCRIPT_LAST_CHANCE)) return true;
    for (each = script->generations; each; each = each->next) {
        if (each->host) host_report_stuck(each->host);
        pthread_detach(each->thread);
    }
    return false;
}

enum lsched_script_result lsched_script_stop(lsched_script *script, lsched_nanos grace) {
    if (!script) return LSCHED_SCRIPT_FAILED;
    pthread_mutex_lock(&script->lock);
    bool finished = stop_all(script, grace), failed = script->failed;
    pthread_mutex_unlock(&script->lock);
    if (!finished) return LSCHED_SCRIPT_STUCK;
    for (struct generation *each; (each = script->generations); generation_free(each))
        script->generations = each->next;
    if (!free_script(script)) return LSCHED_SCRIPT_STUCK;
    return failed ? LSCHED_SCRIPT_FAILED : LSCHED_SCRIPT_OK;
}
