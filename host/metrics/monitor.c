#include "host/metrics/monitor.h"

#include "host/base/excerpt.h"

#include <stdlib.h>
#include <string.h>

static struct monitor *monitor_of(const struct scheduler *scheduler) {
    return (struct monitor *)scheduler->host->setup.observer;
}

static struct run_stats **link_to(struct monitor *monitor, const struct run_stats *run_stats) {
    struct run_stats **link = &monitor->run_stats;
    while (*link != run_stats) link = &(*link)->next;
    return link;
}

static struct run_stats *open_run_stats(struct observer *observer, struct scheduler *scheduler) {
    struct monitor *monitor = (struct monitor *)observer;
    struct run_stats *run_stats = run_stats_new(scheduler, &monitor->names, monitor->on_failure);
    if (!run_stats) return NULL;
    run_stats->is_default = !scheduler->host->default_scheduler;
    if (monitor->on_open) monitor->on_open(run_stats);
    pthread_mutex_lock(&monitor->lock);
    run_stats->number = ++monitor->opened;
    *link_to(monitor, NULL) = run_stats;
    pthread_mutex_unlock(&monitor->lock);
    return run_stats;
}

static void add_counters(struct lsched_stats *sum, struct lsched_stats stats) {
    sum->interrupted += stats.interrupted;
    sum->missed += stats.missed;
    sum->cancelled += stats.cancelled;
    sum->rejected += stats.rejected;
}

static void close_run_stats(struct run_stats *run_stats) {
    struct monitor *monitor = monitor_of(run_stats->scheduler);
    struct lsched_stats stats = lsched_stats(run_stats->scheduler->pool);
    pthread_mutex_lock(&monitor->lock);
    *link_to(monitor, run_stats) = run_stats->next;
    run_stats_sum(run_stats, &monitor->closed.counters);
    add_counters(&monitor->closed.stats, stats);
    pthread_mutex_unlock(&monitor->lock);
    run_stats_free(run_stats);
}

static void name_metrics(const struct job *job) {
    metric_names_add(&monitor_of(job->scheduler)->names, job->name);
}

void monitor_open(struct monitor *monitor) {
    *monitor = (struct monitor){.observer = {open_run_stats, close_run_stats, name_metrics,
                                             run_stats_inherit, run_stats_count_missed},
                                .names.lock = PTHREAD_MUTEX_INITIALIZER,
                                .started = nanos_read(CLOCK_REALTIME),
                                .lock = PTHREAD_MUTEX_INITIALIZER};
}

bool monitor_close(struct monitor *monitor) {
    if (monitor->run_stats) return false;
    metric_names_close(&monitor->names);
    free(monitor->reload_error);
    pthread_mutex_destroy(&monitor->lock);
    return true;
}

void monitor_note_reload(struct monitor *monitor, const char *error) {
    pthread_mutex_lock(&monitor->lock);
    free(monitor->reload_error);
    monitor->reload_error = error ? excerpt_of_error(error, strlen(error)) : NULL;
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

void monitor_sum(const struct monitor *monitor, struct totals *totals) {
    *totals = monitor->closed;
    for (struct run_stats *each = monitor->run_stats; each; each = each->next) {
        lsched *pool = each->scheduler->pool;
        run_stats_sum(each, &totals->counters);
        struct lsched_stats stats = lsched_stats(pool);
        if (run_stats_reload_state(each) == RELOAD_STATE_ON_TRIAL) stats.pending = 0;
        add_stats(&totals->stats, stats);
        int limit = lsched_get_config(pool).workers;
        if (limit < stats.workers) limit = stats.workers;
        if (run_stats_reload_state(each) == RELOAD_STATE_CURRENT &&
            lsched_state(pool) != LSCHED_TERMINATED)
            totals->worker_limit += limit ? limit : 1;
    }
}

const char *monitor_state(const struct monitor *monitor) {
    for (const struct run_stats *each = monitor->run_stats; each; each = each->next)
        if (lsched_state(each->scheduler->pool) == LSCHED_RUNNING) return "running";
    return monitor->opened ? "stopping" : "starting";
}

struct host *monitor_current_host(const struct monitor *monitor) {
    for (const struct run_stats *each = monitor->run_stats; each; each = each->next)
        if (each->is_default && run_stats_reload_state(each) == RELOAD_STATE_CURRENT)
            return each->scheduler->host;
    return NULL;
}
