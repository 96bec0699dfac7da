#include "host/command/reload/supervisor.h"

#include "core/base/nanos.h"
#include "host/api/shared_store.h"
#include "host/command/load.h"
#include "host/command/log/logger.h"
#include "host/command/reload/generation.h"
#include "host/command/reload/reload.h"
#include "host/command/signals.h"
#include "host/command/status/status.h"
#include "host/command/systemd.h"
#include "host/job/host_lifecycle.h"
#include "host/job/scheduler.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum stopping { STOPPING_NOT, STOPPING_GENTLY, STOPPING_BY_FORCE };

/* A generation, as the supervisor sees it. */
struct script {
    struct generation generation; /* first, so that it leads here */
    struct script *next;
    struct host *host; /* NULL unless it is open */
    pthread_t thread;  /* the first generation runs on the main thread */
    bool loaded, ended;
    bool abandoned; /* it was on trial, and has been given up */
};

/* `lock` guards all of this and the scripts, and is taken before that of reload.c. */
static struct {
    const struct invocation *invocation;
    pthread_mutex_t lock;
    struct script first, *scripts;
    struct script *current; /* outlives its thread, for the sake of its declared tasks */
    struct script *trial;   /* or NULL */
    struct stores stores;
    bool reload_wanted, failed, must_stop;
    enum stopping stopping;
    lsched_nanos stop_harder_at;
} supervisor = {.lock = PTHREAD_MUTEX_INITIALIZER, .stores.lock = PTHREAD_MUTEX_INITIALIZER};

static void unlock_and_wake(void) {
    pthread_mutex_unlock(&supervisor.lock);
    signals_wake();
}

/* ---- Reloading. Under the lock. ---- */

static void refuse_reload(const char *why) {
    logger_note(LSCHED_LOG_ERROR, "cannot reload, so the tasks stay as they were: %s", why);
    status_note_reload(why);
    systemd_ready("The last reload failed; see the log");
}

static void abandon_trial(const char *why) {
    struct script *trial = supervisor.trial;
    supervisor.trial = NULL;
    trial->abandoned = true;
    if (trial->host) script_stop(trial->host, true);
    if (why) refuse_reload(why);
}

static bool switch_to(struct script *trial) {
    struct script *old = supervisor.current;
    if (!reload_switch(old->host, &old->generation.declared, trial->host,
                       &trial->generation.declared)) {
        abandon_trial(lsched_strerror(LSCHED_NO_MEMORY));
        return false;
    }
    supervisor.current = trial;
    supervisor.trial = NULL;
    status_note_reload(NULL);
    return true;
}

/* ---- On a generation's thread ---- */

static void on_opened(struct generation *generation, struct host *host) {
    struct script *script = (struct script *)generation;
    pthread_mutex_lock(&supervisor.lock);
    script->host = host;
    if (supervisor.stopping || script->abandoned) script_stop(host, false);
    pthread_mutex_unlock(&supervisor.lock);
}

static bool on_loaded(struct generation *generation) {
    struct script *script = (struct script *)generation;
    pthread_mutex_lock(&supervisor.lock);
    bool loaded = script->loaded =
        script == supervisor.trial ? switch_to(script) : !script->abandoned;
    if (loaded && !supervisor.stopping) systemd_ready("Running");
    bool supervisor_has_work = generation->on_trial || supervisor.reload_wanted;
    pthread_mutex_unlock(&supervisor.lock);
    if (supervisor_has_work) signals_wake();
    return loaded;
}

static void on_failed(void *generation, const char *why) {
    struct script *script = generation;
    pthread_mutex_lock(&supervisor.lock);
    if (script == supervisor.trial)
        abandon_trial(why);
    else if (!script->abandoned)
        logger_complain("%s", why);
    supervisor.must_stop |= script == supervisor.current && supervisor.scripts->next;
    unlock_and_wake();
}

static void on_closing(struct generation *generation) {
    struct script *script = (struct script *)generation;
    pthread_mutex_lock(&supervisor.lock);
    reload_forget(script->host);
    script->host = NULL;
    pthread_mutex_unlock(&supervisor.lock);
}

static void *serve(void *data) {
    struct script *script = data;
    bool succeeded = generation_run(&script->generation);
    pthread_mutex_lock(&supervisor.lock);
    supervisor.failed |= !succeeded && !script->abandoned;
    bool outlived = script != supervisor.current;
    pthread_mutex_unlock(&supervisor.lock);
    /* The next generation's threads allocate from other arenas, and would leave this memory unused.
     */
    if (outlived) malloc_trim(0);

    pthread_mutex_lock(&supervisor.lock);
    script->ended = true;
    unlock_and_wake();
    return NULL;
}

/* ---- On the supervisor's thread, under the lock ---- */

static void add_script(struct script *script, bool on_trial) {
    static const struct generation_events EVENTS = {on_opened, on_loaded, on_failed, on_closing};
    *script = (struct script){
        .generation = {.invocation = supervisor.invocation,
                       .events = &EVENTS,
                       .stores = &supervisor.stores,
                       .on_trial = on_trial,
                       .repeatable = on_trial || load_is_repeatable(supervisor.invocation),
                       .began = nanos_now()},
        .next = supervisor.scripts};
    supervisor.scripts = script;
}

static const char *start_trial(void) {
    if (supervisor.current->generation.overran)
        return "the running script never finished loading; have it call sched.sleep or sched.poll";
    if (!supervisor.current->generation.repeatable || !load_is_repeatable(supervisor.invocation))
        return "the script came from standard input or a pipe, and cannot be read again";
    struct script *script = malloc(sizeof *script);
    if (!script) return lsched_strerror(LSCHED_NO_MEMORY);
    add_script(script, true);
    if (pthread_create(&script->thread, NULL, serve, script) == 0) {
        supervisor.trial = script;
        return NULL;
    }
    supervisor.scripts = script->next;
    free(script);
    return "no thread can be started for the new script";
}

/* Signals that come during a load add up to one more, as the file may have changed since. */
static void reload_if_wanted(void) {
    if (supervisor.trial && nanos_now() >= supervisor.trial->generation.began + LOAD_LIMIT)
        abandon_trial("the script neither ended nor waited within 30 s");
    if (!supervisor.reload_wanted || supervisor.stopping || supervisor.trial ||
        !supervisor.current->loaded)
        return;
    supervisor.reload_wanted = false;
    systemd_reloading();
    const char *problem = start_trial();
    if (problem) refuse_reload(problem);
}

static _Noreturn void exit_without_stuck_runs(void) {
    for (const struct script *script = supervisor.scripts; script; script = script->next) {
        if (!script->host) continue;
        host_report_stuck(script->host);
        host_kill_programs(script->host);
    }
    if (ftrylockfile(stdout) == 0) fflush(stdout);
    status_abandon();
    logger_close(LSCHED_SECOND);
    _exit(STATUS_FAILURE);
}

static void stop_harder(void) {
    if (supervisor.stopping == STOPPING_BY_FORCE) exit_without_stuck_runs();
    bool by_force = ++supervisor.stopping == STOPPING_BY_FORCE;
    const struct host *host = supervisor.current->host;
    lsched_nanos grace = host ? host->default_scheduler->grace : supervisor.invocation->grace;
    supervisor.stop_harder_at = nanos_after(nanos_now(), by_force ? SCRIPT_LAST_CHANCE : grace);
    supervisor.failed |= by_force;
    if (by_force)
        logger_note(LSCHED_LOG_WARNING, "interrupting the runs that are still in progress");
    if (supervisor.trial) abandon_trial(NULL);
    for (const struct script *script = supervisor.scripts; script; script = script->next)
        if (script->host) script_stop(script->host, by_force);
    if (!by_force) systemd_stopping();
}

static void free_script(struct script *script) {
    declared_tasks_free(&script->generation.declared);
    if (script == &supervisor.first) return;
    pthread_join(script->thread, NULL);
    free(script);
}

/* False once all have ended. */
static bool free_ended(void) {
    bool busy = false;
    for (struct script **link = &supervisor.scripts, *script; (script = *link);) {
        if (script->ended && script != supervisor.current) {
            *link = script->next;
            free_script(script);
        } else {
            busy |= !script->ended;
            link = &script->next;
        }
    }
    return busy;
}

static lsched_nanos answer(struct requests requests) {
    if (supervisor.stopping ? nanos_now() >= supervisor.stop_harder_at : supervisor.must_stop)
        stop_harder();
    while (requests.stops-- > 0) stop_harder();
    supervisor.reload_wanted |= requests.reload;
    if (requests.reload && !supervisor.current->loaded && !supervisor.stopping)
        logger_note(LSCHED_LOG_INFO,
                    "the script is still loading, and will be reloaded after that");
    reload_if_wanted();

    lsched_nanos next = reload_advance();
    if (supervisor.trial) next = nanos_min(next, supervisor.trial->generation.began + LOAD_LIMIT);
    return supervisor.stopping ? nanos_min(next, supervisor.stop_harder_at) : next;
}

static void *answer_signals(void *unused) {
    platform_name_thread("sched-signals");
    lsched_nanos deadline = LSCHED_NEVER;
    for (bool busy = true; busy;) {
        struct requests requests = signals_await(nanos_min(deadline, systemd_watchdog()));
        pthread_mutex_lock(&supervisor.lock);
        if ((busy = free_ended())) deadline = answer(requests);
        pthread_mutex_unlock(&supervisor.lock);
    }
    return unused;
}

bool supervisor_run(const struct invocation *invocation) {
    supervisor.invocation = invocation;
    add_script(supervisor.current = &supervisor.first, false);
    signals_catch();
    pthread_t thread;
    int error = pthread_create(&thread, NULL, answer_signals, NULL);
    if (error) {
        logger_complain("cannot start a thread for signals: %s", strerror(error));
        return false;
    }
    serve(&supervisor.first);
    pthread_join(thread, NULL);
    status_abandon(); /* from here on a signal kills */
    signals_release();
    if (!supervisor.stopping) systemd_stopping();
    free_script(supervisor.current);
    return !supervisor.failed;
}
