#include "host/command/status/process_monitor.h"

#include "host/api/queue/open_queues.h"
#include "host/command/status/control_waits.h"
#include "host/command/status/kept_runs.h"
#include "host/command/status/recent_failures.h"
#include "host/vm/log.h"

/* Reloads and --state use the locks even if it is never started. */
struct monitor process_monitor = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .names.lock = PTHREAD_MUTEX_INITIALIZER};
const char *process_script, *process_url, *process_control, *process_state;

static void on_open(struct run_stats *run_stats) {
    struct host *host = run_stats->scheduler->host;
    control_waits_listen(run_stats->scheduler, &run_stats->control_listener);
    if (process_url) run_stats->keep_run = kept_runs_end;
    if (!run_stats->is_default) return;
    open_queues_each(host, NULL, NULL); /* has its queues count their jobs */
    bool is_first = process_monitor_lock()->opened == 0;
    process_monitor_unlock();
    if (is_first && process_url)
        log_printf(&host->setup, LSCHED_LOG_INFO, NULL, "the status page is at %s", process_url);
}

struct observer *process_monitor_start(const char *script, const char *url) {
    process_script = script;
    process_url = url;
    monitor_open(&process_monitor);
    process_monitor.on_open = on_open;
    process_monitor.on_failure = recent_failures_add;
    return &process_monitor.observer;
}

const struct monitor *process_monitor_lock(void) {
    pthread_mutex_lock(&process_monitor.lock);
    return &process_monitor;
}

void process_monitor_unlock(void) {
    pthread_mutex_unlock(&process_monitor.lock);
}
