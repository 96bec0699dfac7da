#include "host/command/status/monitor.h"

#include "host/api/queue/open_queues.h"
#include "host/command/status/control_waits.h"
#include "host/json/excerpt.h"
#include "host/vm/log.h"

#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all of these */
static struct monitor monitor;
static unsigned opened;      /* schedulers, ever */
static struct totals closed; /* what those that are gone had counted */

const struct monitor *monitor_lock(void) {
    pthread_mutex_lock(&lock);
    return &monitor;
}

void monitor_unlock(void) {
    pthread_mutex_unlock(&lock);
}

static struct run_stats **link_to(const struct run_stats *run_stats) {
    struct run_stats **link = &monitor.run_stats;
    while (*link != run_stats) link = &(*link)->next;
    return link;
}

static struct run_stats *open_run_stats(struct observer *observer, struct scheduler *scheduler) {
    (void)observer;
    struct run_stats *run_stats = run_stats_new(scheduler);
    if (!run_stats) return NULL;
    control_waits_listen(scheduler, &run_stats->control_listener);
    struct host *host = scheduler->host;
    run_stats->is_default = !host->default_scheduler;
    if (run_stats->is_default)
        open_queues_each(host, NULL, NULL); /* has its queues count their jobs */
    monitor_lock();
    run_stats->number = ++opened;
    *link_to(NULL) = run_stats;
    monitor_unlock();
    if (run_stats->number == 1 && monitor.url)
        log_printf(&host->setup, LSCHED_LOG_INFO, NULL, "the status page is at %s", monitor.url);
    return run_stats;
}

static void add_counters(struct lsched_stats *sum, struct lsched_stats stats) {
    sum->interrupted += stats.interrupted;
    sum->missed += stats.missed;
    sum->cancelled += stats.cancelled;
    sum->rejected += stats.rejected;
}

static void close_run_stats(struct run_stats *run_stats) {
    struct lsched_stats stats = lsched_stats(run_stats->scheduler->pool);
    monitor_lock();
    *link_to(run_stats) = run_stats->next;
    run_stats_sum(run_stats, &closed.counters);
    add_counters(&closed.stats, stats);
    monitor_unlock();
    run_stats_free(run_stats);
}

static void name_metrics(const struct job *job) {
    metric_names_add(job->name);
}

struct observer *monitor_start(const char *script, const char *url) {
    static struct observer observer = {open_run_stats, close_run_stats, name_metrics,
                                       run_stats_inherit, run_stats_count_missed};
    monitor = (struct monitor){.script = script, .url = url, .started = nanos_read(CLOCK_REALTIME)};
    return &observer;
}

void monitor_note_reload(const char *error) {
    monitor_lock();
    free(monitor.reload_error);
    monitor.reload_error = error ? excerpt_new(error, strlen(error), EXCERPT_ERROR) : NULL;
    monitor.reloaded = nanos_read(CLOCK_REALTIME);
    monitor_unlock();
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

void monitor_sum(struct totals *totals) {
    *totals = closed;
    for (struct run_stats *each = monitor.run_stats; each; each = each->next) {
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

const char *monitor_state(void) {
    for (const struct run_stats *each = monitor.run_stats; each; each = each->next)
        if (lsched_state(each->scheduler->pool) == LSCHED_RUNNING) return "running";
    return opened ? "stopping" : "starting";
}
