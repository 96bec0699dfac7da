#include "host/job/scheduler_lifecycle.h"

#include "host/job/hooks.h"
#include "host/job/late_warnings.h"
#include "host/job/observer.h"
#include "host/job/poll_fd.h"
#include "host/job/run_log.h"
#include "host/job/worker.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_GRACE (30 * LSCHED_SECOND)

/* Until the user sets `workers`. */
enum { DEFAULT_MAX_WORKERS = 256 };

static void on_home_event(void *context) {
    struct scheduler *scheduler = context;
    vm_wake(&scheduler->host->root->vm);
    poll_fd_advance(scheduler);
    late_warnings_arm(scheduler);
}

static void on_worker_start(void *context, int worker) {
    worker_start(context, worker);
}

static void on_worker_stop(void *context, int worker) {
    worker_stop(context, worker);
}

struct scheduler *scheduler_new(lua_State *L, struct host *host) {
    struct scheduler *scheduler = shareable_new(L, &SCHEDULER_TYPE, sizeof *scheduler);
    shareable_remember(L, -1);
    scheduler->host = host;
    pthread_mutex_init(&scheduler->configuring, NULL);
    scheduler->watch_at = LSCHED_NEVER;
    scheduler->memory_limit = host_setup_cap_memory(&host->setup, LUA_MAXINTEGER);
    scheduler->grace = host->default_scheduler ? host->default_scheduler->grace : DEFAULT_GRACE;
    strcpy(scheduler->thread_name, "sched");
    scheduler->hooks.listener.ended = hooks_note_run;
    scheduler->log_listener.ended = run_log;
    scheduler->listeners = host->setup.listener;
    scheduler_listen(scheduler, &scheduler->hooks.listener);
    scheduler_listen(scheduler, &scheduler->log_listener);
    struct lsched_config config = lsched_defaults();
    config.max_workers = DEFAULT_MAX_WORKERS;
    config.context = scheduler;
    config.on_home_event = on_home_event;
    config.on_worker_start = on_worker_start;
    config.on_worker_stop = on_worker_stop;
    if (lsched_create(&config, &scheduler->pool) != LSCHED_OK) raise_no_memory(L);

    shareable_retain(&scheduler->base);
    pthread_mutex_lock(&host->lock);
    scheduler->next = host->schedulers;
    host->schedulers = scheduler;
    pthread_mutex_unlock(&host->lock);

    struct observer *observer = host->setup.observer;
    if (observer && !(scheduler->run_stats = observer->open(observer, scheduler)))
        raise_no_memory(L);
    return scheduler;
}

void scheduler_close_states(struct scheduler *scheduler) {
    for (int i = 0; i < LSCHED_MAX_WORKERS; i++)
        if (scheduler->states[i]) worker_close(scheduler->states[i]);
}

static void unlist(struct scheduler *scheduler) {
    struct scheduler **link = &scheduler->host->schedulers;
    while (*link && *link != scheduler) link = &(*link)->next;
    if (*link) *link = scheduler->next;
}

void scheduler_destroy(struct scheduler *scheduler) {
    if (scheduler->run_stats) scheduler->host->setup.observer->close(scheduler->run_stats);
    pthread_mutex_lock(&scheduler->host->lock);
    unlist(scheduler);
    pthread_mutex_unlock(&scheduler->host->lock);
    scheduler->host->uncollected += scheduler->uncollected;
    lsched_destroy(scheduler->pool);
    for (int i = 0; i < LSCHED_MAX_WORKERS; i++) free(scheduler->states[i]);
    shareable_release(&scheduler->base);
}

/* Its workers' copies may be all that still refers to it, and a worker that retires drops them. */
static void retire_workers_if_dropped(lua_State *L, struct scheduler *scheduler) {
    if (shareable_push_known(L, &scheduler->base)) {
        lua_pop(L, 1);
        return;
    }
    pthread_mutex_lock(&scheduler->configuring);
    struct lsched_config config = lsched_get_config(scheduler->pool);
    bool kept = config.keep_alive > 1;
    config.keep_alive = 1;
    if (kept) lsched_configure(scheduler->pool, &config);
    pthread_mutex_unlock(&scheduler->configuring);
}

void scheduler_collect(lua_State *L, struct host *host) {
    for (struct scheduler *each = host->schedulers, *next; each; each = next) {
        next = each->next;
        if (each == host->default_scheduler || !lsched_is_idle(each->pool)) continue;
        late_warnings_disarm(each);
        lsched_cancel(host->timers, each->grace_timer);
        /* A worker that retired early has kept its state, which may refer to the scheduler. */
        if (lsched_state(each->pool) == LSCHED_TERMINATED) scheduler_close_states(each);
        if (scheduler_status(each) == LSCHED_TERMINATED) hooks_clear_spent(L, each);
        pthread_mutex_lock(&host->lock);
        bool unused = each->base.references == 1;
        if (unused) unlist(each);
        pthread_mutex_unlock(&host->lock);
        if (!unused) {
            retire_workers_if_dropped(L, each);
            continue;
        }
        lsched_shutdown(each->pool);
        lsched_wait_idle(each->pool, LSCHED_NEVER);
        scheduler_close_states(each);
        hooks_clear(L, each);
        scheduler_destroy(each);
    }
}

void scheduler_resize(struct scheduler *scheduler, int workers) {
    struct lsched_config config = lsched_get_config(scheduler->pool);
    config.workers = workers;
    config.max_workers = 0;
    lsched_configure(scheduler->pool, &config);
}
