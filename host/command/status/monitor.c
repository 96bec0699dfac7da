#include "host/command/status/monitor.h"

#include "host/api/queue/open_queues.h"
#include "host/json/excerpt.h"
#include "host/vm/log.h"

#include <stdlib.h>
#include <string.h>

static struct run_stats **link_to(struct monitor *monitor, const struct run_stats *run_stats) {
    struct run_stats **link = &monitor->run_stats;
    while (*link != run_stats) link = &(*link)->next;
    return link;
}

static struct run_stats *open_run_stats(struct observer *observer, struct scheduler *scheduler) {
    struct monitor *monitor = (struct monitor *)observer;
    struct run_stats *run_stats = run_stats_new(scheduler, &monitor->recent_failures);
    if (!run_stats) return NULL;
    struct host *host = scheduler->host;
    run_stats_listen(run_stats);
    run_stats->monitor = monitor;
    run_stats->is_default = !host->default_scheduler;
    if (run_stats->is_default)
        open_queues_each(host, NULL, NULL); /* has its queues count their jobs */
    pthread_mutex_lock(&monitor->lock);
    run_stats->number = ++monitor->opened;
    *link_to(monitor, NULL) = run_stats;
    pthread_mutex_unlock(&monitor->lock);
    if (run_stats->number == 1 && monitor->url)
        log_printf(&host->setup, LSCHED_LOG_INFO, NULL, "the status page is at %s", monitor->url);
    return run_stats;
}

static void add_counters(struct lsched_stats *sum, struct lsched_stats stats) {
    sum->interrupted += stats.interrupted;
    sum->missed += stats.missed;
    sum->cancelled += stats.cancelled;
    sum->rejected += stats.rejected;
}

static void close_run_stats(struct run_stats *run_stats) {
    struct monitor *monitor = run_stats->monitor;
    struct lsched_stats stats = lsched_stats(run_stats->scheduler->pool);
    pthread_mutex_lock(&monitor->lock);
    *link_to(monitor, run_stats) = run_stats->next;
    run_stats_sum(run_stats, &monitor->closed);
    add_counters(&monitor->closed_stats, stats);
    pthread_mutex_unlock(&monitor->lock);
    run_stats_free(run_stats);
}

struct monitor *monitor_new(const char *script) {
    struct monitor *monitor = calloc(1, sizeof *monitor);
    if (!monitor) return NULL;
    monitor->observer = (struct observer){.open = open_run_stats,
                                          .close = close_run_stats,
                                          .declared = run_stats_declared,
                                          .inherit = run_stats_inherit};
    monitor->script = script;
    monitor->started = nanos_read(CLOCK_REALTIME);
    recent_failures_init(&monitor->recent_failures);
    pthread_mutex_init(&monitor->lock, NULL);
    return monitor;
}

void monitor_free(struct monitor *monitor) {
    if (!monitor || monitor->run_stats) return;
    recent_failures_free(&monitor->recent_failures);
    pthread_mutex_destroy(&monitor->lock);
    free(monitor->reload_error);
    free(monitor);
}

void monitor_note_reload(struct monitor *monitor, const char *error) {
    pthread_mutex_lock(&monitor->lock);
    free(monitor->reload_error);
    monitor->reload_error = error ? excerpt_new(error, strlen(error), EXCERPT_ERROR) : NULL;
    monitor->reloaded = nanos_read(CLOCK_REALTIME);
    pthread_mutex_unlock(&monitor->lock);
}

static void add_stats(struct lsched_stats *sum, struct lsched_stats stats) {
    sum->pending += stats.pending;
    sum->active += stats.active;
    add_counters(sum, stats);
    sum->workers += stats.workers;
    sum->busy_workers += stats.busy_workers;
    if (stats.late_p50 > sum->late_p50) sum->late_p50 = stats.late_p50;
    if (stats.late_p99 > sum->late_p99) sum->late_p99 = stats.late_p99;
    if (stats.late_max > sum->late_max) sum->late_max = stats.late_max;
}

void monitor_sum(struct monitor *monitor, struct totals *totals) {
    *totals = (struct totals){.stats = monitor->closed_stats};
    counters_merge(&totals->counters, &monitor->closed, 0);
    for (struct run_stats *each = monitor->run_stats; each; each = each->next) {
        lsched *pool = each->scheduler->pool;
        run_stats_sum(each, &totals->counters);
        struct lsched_stats stats = lsched_stats(pool);
        if (run_stats_reload_state(each) == RELOAD_STATE_ON_TRIAL) stats.pending = 0;
        add_stats(&totals->stats, stats);
        int limit = lsched_get_config(pool).workers;
        if (run_stats_reload_state(each) == RELOAD_STATE_CURRENT &&
            lsched_state(pool) != LSCHED_TERMINATED)
            totals->worker_limit += limit ? limit : 1;
    }
}

bool monitor_is_running(const struct monitor *monitor) {
    for (const struct run_stats *each = monitor->run_stats; each; each = each->next)
        if (lsched_state(each->scheduler->pool) == LSCHED_RUNNING) return true;
    return false;
}

const char *monitor_state(const struct monitor *monitor) {
    if (monitor_is_running(monitor)) return "running";
    return monitor->opened ? "stopping" : "starting";
}
