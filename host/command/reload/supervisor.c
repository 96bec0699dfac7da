#include "host/command/reload/supervisor.h"

#include "core/base/nanos.h"
#include "core/base/platform.h"
#include "core/base/thread.h"
#include "host/api/shared_store.h"
#include "host/command/history/history.h"
#include "host/command/history/saved_tasks.h"
#include "host/command/load.h"
#include "host/command/log/logger.h"
#include "host/command/signals.h"
#include "host/command/status/control_waits.h"
#include "host/command/status/process_stats.h"
#include "host/command/status/unix_socket.h"
#include "host/command/systemd.h"
#include "host/job/host_lifecycle.h"
#include "host/job/scheduler.h"
#include "host/reload/loading.h"
#include "host/reload/reload.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum stopping { STOPPING_NOT, STOPPING_GENTLY, STOPPING_BY_FORCE };

/* One load of the script, from a new Lua state to its closing, on one thread. */
struct generation {
    struct loading loading; /* first, so that it leads here */
    struct generation *next;
    struct host *host; /* NULL unless it is open */
    pthread_t thread;  /* the first generation runs on the main thread */
    bool loaded, ended;
    bool abandoned; /* it was on trial, and has been given up */
};

static void wake(struct reload *reload) {
    (void)reload;
    signals_wake();
}

static struct reload reload = {.lock = PTHREAD_MUTEX_INITIALIZER, .wake = wake};

/* `lock` guards all of this and the generations, and is taken before that of `reload`. */
static struct {
    const struct invocation *invocation;
    pthread_mutex_t lock;
    struct generation first, *generations;
    struct generation *current; /* outlives its thread, for the sake of its declared tasks */
    struct generation *trial;   /* or NULL */
    struct stores stores;
    struct group_lock groups;
    bool reload_wanted, failed, must_stop;
    enum stopping stopping;
    lsched_nanos stop_harder_at;
} supervisor = {.lock = PTHREAD_MUTEX_INITIALIZER, .stores.lock = PTHREAD_MUTEX_INITIALIZER};

/* Outside the lock, whose holder may be waiting for the thread that sets it. */
static _Atomic bool told_to_fail;

static void unlock_and_wake(void) {
    pthread_mutex_unlock(&supervisor.lock);
    signals_wake();
}

/* ---- Reloading. Under the lock. ---- */

static void refuse_reload(const char *why) {
    logger_note(LSCHED_LOG_ERROR, "cannot reload, so the tasks stay as they were: %s", why);
    script_stats_note_reload(&process_stats, why);
    control_waits_reload_ended(why);
    systemd_ready("The last reload failed; see the log");
}

static void abandon_trial(const char *why) {
    struct generation *trial = supervisor.trial;
    supervisor.trial = NULL;
    trial->abandoned = true;
    if (trial->host) script_stop(trial->host, true);
    if (why) refuse_reload(why);
}

static void switch_to(struct generation *trial) {
    struct generation *old = supervisor.current;
    if (trial->loading.starved) {
        abandon_trial(LOADING_STARVED);
    } else if (!reload_switch(&reload, old->host, &old->loading.declared, trial->host,
                              &trial->loading.declared)) {
        abandon_trial(lsched_strerror(LSCHED_NO_MEMORY));
    } else {
        supervisor.current = trial;
        supervisor.trial = NULL;
        script_stats_note_reload(&process_stats, NULL);
        control_waits_reload_ended(NULL);
    }
}

/* ---- On a generation's thread ---- */

static bool on_loaded(struct loading *loading) {
    struct generation *generation = (struct generation *)loading;
    pthread_mutex_lock(&supervisor.lock);
    if (generation == supervisor.trial) switch_to(generation);
    bool loaded = generation->loaded = !generation->abandoned;
    if (loaded && !supervisor.stopping) systemd_ready("Running");
    if (!loading->on_trial && !supervisor.stopping) saved_tasks_end_loading();
    bool supervisor_has_work = loading->on_trial || supervisor.reload_wanted;
    pthread_mutex_unlock(&supervisor.lock);
    if (supervisor_has_work) signals_wake();
    return loaded;
}

static void on_failed(void *data, const char *why) {
    struct generation *generation = data;
    pthread_mutex_lock(&supervisor.lock);
    if (generation == supervisor.trial)
        abandon_trial(why);
    else if (!generation->abandoned)
        logger_fatal("%s", why);
    supervisor.must_stop |= generation == supervisor.current && supervisor.generations->next;
    unlock_and_wake();
}

/* A finaliser, so that it also comes before the host's when os.exit closes the state. */
static int on_closing(lua_State *L) {
    struct generation **guard = lua_touserdata(L, 1), *generation = *guard;
    if (!generation) return 0;
    *guard = NULL;
    pthread_mutex_lock(&supervisor.lock);
    reload_forget(&reload, generation->host);
    generation->host = NULL;
    pthread_mutex_unlock(&supervisor.lock);
    return 0;
}

static int run(lua_State *L) {
    static const struct box_type GUARD = {on_closing, 0};
    struct generation *generation = lua_touserdata(L, 1);
    struct host *host = load_host(L, supervisor.invocation, &supervisor.stores);
    host->groups = &supervisor.groups;
    struct generation **guard = box_new(L, sizeof(void *), &GUARD);
    *guard = generation;
    lua_rawsetp(L, LUA_REGISTRYINDEX, guard);
    loading_begin(&generation->loading, host);
    pthread_mutex_lock(&supervisor.lock);
    generation->host = host;
    if (supervisor.stopping || generation->abandoned) script_stop(host, false);
    pthread_mutex_unlock(&supervisor.lock);

    load_and_call(L, host, supervisor.invocation);
    loading_end(&generation->loading, host);
    lua_pushinteger(L,
                    generation->loaded && script_finish(L, host) ? STATUS_SUCCESS : STATUS_FAILURE);
    return 1;
}

static void *serve(void *data) {
    struct generation *generation = data;
    bool succeeded = load_in_new_state(run, generation, on_failed) == STATUS_SUCCESS;
    pthread_mutex_lock(&supervisor.lock);
    supervisor.failed |= !succeeded && !generation->abandoned;
    bool outlived = generation != supervisor.current;
    pthread_mutex_unlock(&supervisor.lock);
    /* Later threads allocate from other malloc arenas, and would leave this memory unused. */
    if (outlived) platform_trim_heap();

    pthread_mutex_lock(&supervisor.lock);
    generation->ended = true;
    unlock_and_wake();
    return NULL;
}

/* ---- On the supervisor's thread, under the lock ---- */

static void add_generation(struct generation *generation, bool on_trial) {
    *generation = (struct generation){
        .loading = {.on_end = on_loaded,
                    .reload = &reload,
                    .on_trial = on_trial,
                    .replaceable = on_trial || load_is_repeatable(supervisor.invocation),
                    .began = nanos_now()},
        .next = supervisor.generations};
    supervisor.generations = generation;
}

static const char *start_trial(void) {
    if (!load_is_repeatable(supervisor.invocation))
        return "the script came from standard input or a pipe, and cannot be read again";
    if (!supervisor.current->loading.replaceable) return LOADING_OVERRAN;
    struct generation *generation = malloc(sizeof *generation);
    if (!generation) return lsched_strerror(LSCHED_NO_MEMORY);
    add_generation(generation, true);
    if (thread_start(&generation->thread, serve, generation) == 0) {
        supervisor.trial = generation;
        return NULL;
    }
    supervisor.generations = generation->next;
    free(generation);
    return "no thread can be started for the new script";
}

/* Signals that come during a load add up to one more, as the file may have changed since. */
static void reload_if_wanted(void) {
    if (supervisor.trial && nanos_now() >= supervisor.trial->loading.began + LOAD_LIMIT)
        abandon_trial("the script neither ended nor waited within 30 s");
    if (!supervisor.reload_wanted || supervisor.stopping || supervisor.trial ||
        !supervisor.current->loaded)
        return;
    supervisor.reload_wanted = false;
    systemd_reloading();
    control_waits_reload_began();
    const char *problem = start_trial();
    if (problem) refuse_reload(problem);
}

static _Noreturn void exit_without_stuck_runs(void) {
    for (const struct generation *generation = supervisor.generations; generation;
         generation = generation->next) {
        if (!generation->host) continue;
        host_report_stuck(generation->host);
        host_kill_programs(generation->host);
    }
    if (ftrylockfile(stdout) == 0) fflush(stdout);
    unix_socket_remove();
    history_stop(LSCHED_SECOND);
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
    for (const struct generation *generation = supervisor.generations; generation;
         generation = generation->next)
        if (generation->host) script_stop(generation->host, by_force);
    if (!by_force) systemd_stopping();
}

static void free_generation(struct generation *generation) {
    declared_tasks_free(&generation->loading.declared);
    if (generation == &supervisor.first) return;
    pthread_join(generation->thread, NULL);
    free(generation);
}

/* False once all have ended. */
static bool free_ended(void) {
    bool busy = false;
    for (struct generation **link = &supervisor.generations, *generation; (generation = *link);) {
        if (generation->ended && generation != supervisor.current) {
            *link = generation->next;
            free_generation(generation);
        } else {
            busy |= !generation->ended;
            link = &generation->next;
        }
    }
    return busy;
}

static lsched_nanos answer(struct requests requests) {
    supervisor.must_stop |= told_to_fail;
    if (supervisor.stopping ? nanos_now() >= supervisor.stop_harder_at : supervisor.must_stop)
        stop_harder();
    while (requests.stops-- > 0) stop_harder();
    supervisor.reload_wanted |= requests.reload;
    if (requests.reload && !supervisor.current->loaded && !supervisor.stopping)
        logger_note(LSCHED_LOG_INFO,
                    "the script is still loading, and will be reloaded after that");
    reload_if_wanted();

    lsched_nanos next = reload_advance(&reload);
    if (supervisor.trial) next = nanos_min(next, supervisor.trial->loading.began + LOAD_LIMIT);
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
    group_lock_init(&supervisor.groups);
    add_generation(supervisor.current = &supervisor.first, false);
    pthread_t thread = 0;
    int error = signals_catch() ? thread_start(&thread, answer_signals, NULL) : errno;
    if (error) {
        logger_fatal("cannot start a thread for signals: %s", strerror(error));
        return false;
    }
    serve(&supervisor.first);
    pthread_join(thread, NULL);
    unix_socket_remove(); /* from here on a signal kills */
    signals_release();
    if (!supervisor.stopping) systemd_stopping();
    free_generation(supervisor.current);
    return !supervisor.failed && !told_to_fail;
}

void supervisor_fail(void) {
    told_to_fail = true;
    signals_wake();
}

void supervisor_restore(const struct task_copy *records) {
    pthread_mutex_lock(&reload.lock);
    saved_tasks_restore(records);
    pthread_mutex_unlock(&reload.lock);
}
