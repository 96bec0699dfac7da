#include "host/command/status/monitor.h"

#include "host/api/queue/open_queues.h"
#include "host/command/status/excerpt.h"
#include "host/vm/log.h"

#include <stdlib.h>
#include <string.h>

static struct ledger **link_to(struct monitor *monitor, const struct ledger *ledger) {
    struct ledger **link = &monitor->ledgers;
    while (*link != ledger) link = &(*link)->next;
    return link;
}

static struct ledger *open_ledger(struct observer *observer, struct scheduler *scheduler) {
    struct monitor *monitor = (struct monitor *)observer;
    struct ledger *ledger = ledger_new(scheduler, &monitor->journal);
    if (!ledger) return NULL;
    struct host *host = scheduler->host;
    ledger_listen(ledger);
    ledger->monitor = monitor;
    ledger->is_default = !host->default_scheduler;
    if (ledger->is_default) roster_each(host, NULL, NULL); /* has its queues count their jobs */
    pthread_mutex_lock(&monitor->lock);
    ledger->number = ++monitor->opened;
    *link_to(monitor, NULL) = ledger;
    pthread_mutex_unlock(&monitor->lock);
    if (ledger->number == 1 && monitor->url)
        log_format(&host->setup, LSCHED_LOG_INFO, NULL, "the status page is at %s", monitor->url);
    return ledger;
}

static void add_counters(struct lsched_stats *sum, struct lsched_stats stats) {
    sum->interrupted += stats.interrupted;
    sum->missed += stats.missed;
    sum->cancelled += stats.cancelled;
    sum->rejected += stats.rejected;
}

static void close_ledger(struct ledger *ledger) {
    struct monitor *monitor = ledger->monitor;
    struct lsched_stats stats = lsched_stats(ledger->scheduler->pool);
    pthread_mutex_lock(&monitor->lock);
    *link_to(monitor, ledger) = ledger->next;
    ledger_sum(ledger, &monitor->closed);
    add_counters(&monitor->closed_stats, stats);
    pthread_mutex_unlock(&monitor->lock);
    ledger_free(ledger);
}

struct monitor *monitor_new(const char *script) {
    struct monitor *monitor = calloc(1, sizeof *monitor);
    if (!monitor) return NULL;
    monitor->observer = (struct observer){.open = open_ledger,
                                          .close = close_ledger,
                                          .declared = ledger_declared,
                                          .inherit = ledger_inherit};
    monitor->script = script;
    monitor->started = nanos_read(CLOCK_REALTIME);
    journal_init(&monitor->journal);
    pthread_mutex_init(&monitor->lock, NULL);
    return monitor;
}

void monitor_free(struct monitor *monitor) {
    if (!monitor || monitor->ledgers) return;
    journal_free(&monitor->journal);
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
    tally_merge(&totals->tally, &monitor->closed, 0);
    for (struct ledger *each = monitor->ledgers; each; each = each->next) {
        lsched *pool = each->scheduler->pool;
        ledger_sum(each, &totals->tally);
        struct lsched_stats stats = lsched_stats(pool);
        if (ledger_standing(each) == STANDING_ON_TRIAL) stats.pending = 0;
        add_stats(&totals->stats, stats);
        int limit = lsched_get_config(pool).workers;
        if (ledger_standing(each) == STANDING_CURRENT && lsched_state(pool) != LSCHED_TERMINATED)
            totals->worker_limit += limit ? limit : 1;
    }
}

bool monitor_is_running(const struct monitor *monitor) {
    for (const struct ledger *each = monitor->ledgers; each; each = each->next)
        if (lsched_state(each->scheduler->pool) == LSCHED_RUNNING) return true;
    return false;
}

const char *monitor_state(const struct monitor *monitor) {
    if (monitor_is_running(monitor)) return "running";
    return monitor->opened ? "stopping" : "starting";
}
