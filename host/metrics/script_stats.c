#include "host/metrics/script_stats.h"

#include "host/base/excerpt.h"

#include <stdlib.h>
#include <string.h>

static struct script_stats *script_stats_of(const struct scheduler *scheduler) {
    return (struct script_stats *)scheduler->host->setup.observer;
}

static struct run_stats **link_to(struct script_stats *script_stats,
                                  const struct run_stats *run_stats) {
    struct run_stats **link = &script_stats->run_stats;
    while (*link != run_stats) link = &(*link)->next;
    return link;
}

static struct run_stats *open_run_stats(struct observer *observer, struct scheduler *scheduler) {
    struct script_stats *script_stats = (struct script_stats *)observer;
    struct run_stats *run_stats =
        run_stats_new(scheduler, &script_stats->names, script_stats->on_failure);
    if (!run_stats) return NULL;
    run_stats->is_default = !scheduler->host->default_scheduler;
    if (script_stats->on_open) script_stats->on_open(run_stats);
    pthread_mutex_lock(&script_stats->lock);
    run_stats->number = ++script_stats->opened;
    *link_to(script_stats, NULL) = run_stats;
    pthread_mutex_unlock(&script_stats->lock);
    return run_stats;
}

static void add_counters(struct lsched_stats *sum, struct lsched_stats stats) {
    sum->interrupted += stats.interrupted;
    sum->missed += stats.missed;
    sum->cancelled += stats.cancelled;
    sum->rejected += stats.rejected;
}

static void close_run_stats(struct run_stats *run_stats) {
    struct script_stats *script_stats = script_stats_of(run_stats->scheduler);
    struct lsched_stats stats = lsched_stats(run_stats->scheduler->pool);
    pthread_mutex_lock(&script_stats->lock);
    *link_to(script_stats, run_stats) = run_stats->next;
    run_stats_sum(run_stats, &script_stats->closed.counters);
    add_counters(&script_stats->closed.stats, stats);
    pthread_mutex_unlock(&script_stats->lock);
    run_stats_free(run_stats);
}

static void name_metrics(const struct job *job) {
    metric_names_add(&script_stats_of(job->scheduler)->names, job->name);
}

void script_stats_open(struct script_stats *script_stats) {
    *script_stats =
        (struct script_stats){.observer = {open_run_stats, close_run_stats, name_metrics,
                                           run_stats_inherit, run_stats_count_missed},
                              .names.lock = PTHREAD_MUTEX_INITIALIZER,
                              .started = nanos_read(CLOCK_REALTIME),
                              .lock = PTHREAD_MUTEX_INITIALIZER};
}

bool script_stats_close(struct script_stats *script_stats) {
    if (script_stats->run_stats) return false;
    metric_names_close(&script_stats->names);
    free(script_stats->reload_error);
    pthread_mutex_destroy(&script_stats->lock);
    return true;
}

void script_stats_note_reload(struct script_stats *script_stats, const char *error) {
    pthread_mutex_lock(&script_stats->lock);
    free(script_stats->reload_error);
    script_stats->reload_error = error ? excerpt_of_error(error, strlen(error)) : NULL;
    script_stats->reloaded = nanos_read(CLOCK_REALTIME);
    pthread_mutex_unlock(&script_stats->lock);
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

void script_stats_sum(const struct script_stats *script_stats, struct totals *totals) {
    *totals = script_stats->closed;
    for (struct run_stats *each = script_stats->run_stats; each; each = each->next) {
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

const char *script_stats_state(const struct script_stats *script_stats) {
    for (const struct run_stats *each = script_stats->run_stats; each; each = each->next)
        if (lsched_state(each->scheduler->pool) == LSCHED_RUNNING) return "running";
    return script_stats->opened ? "stopping" : "starting";
}

struct host *script_stats_current_host(const struct script_stats *script_stats) {
    for (const struct run_stats *each = script_stats->run_stats; each; each = each->next)
        if (each->is_default && run_stats_reload_state(each) == RELOAD_STATE_CURRENT)
            return each->scheduler->host;
    return NULL;
}
