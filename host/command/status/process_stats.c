#include "host/command/status/process_stats.h"

#include "host/api/queue/open_queues.h"
#include "host/command/status/control_waits.h"
#include "host/command/status/kept_runs.h"
#include "host/command/status/recent_failures.h"
#include "host/vm/log.h"

/* Reloads and --state use the locks even if it is never started. */
struct script_stats process_stats = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                     .names.lock = PTHREAD_MUTEX_INITIALIZER};
const char *process_script, *process_url, *process_control, *process_state;

static void on_open(struct run_stats *run_stats) {
    struct host *host = run_stats->scheduler->host;
    if (process_control) control_waits_listen(run_stats->scheduler);
    if (process_url) run_stats->keep_run = kept_runs_end;
    if (!run_stats->is_default) return;
    open_queues_each(host, NULL, NULL); /* has its queues count their jobs */
    bool is_first = process_stats_lock()->opened == 0;
    process_stats_unlock();
    if (is_first && process_url)
        log_printf(&host->setup, LSCHED_LOG_INFO, NULL, "the status page is at %s", process_url);
}

struct observer *process_stats_start(const char *script, const char *url) {
    process_script = script;
    process_url = url;
    script_stats_open(&process_stats);
    process_stats.on_open = on_open;
    process_stats.on_failure = recent_failures_add;
    return &process_stats.observer;
}

const struct script_stats *process_stats_lock(void) {
    pthread_mutex_lock(&process_stats.lock);
    return &process_stats;
}

void process_stats_unlock(void) {
    pthread_mutex_unlock(&process_stats.lock);
}
