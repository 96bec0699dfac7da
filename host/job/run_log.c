#include "host/job/run_log.h"

#include "host/job/job.h"
#include "host/job/job_name.h"
#include "host/job/scheduler.h"
#include "host/vm/log.h"

#include <inttypes.h>
#include <stdlib.h>

static void put_failure(FILE *out, const struct run_event *event) {
    const struct job *job = event->job;
    fputs("failed", out);
    if (event->attempts > 1)
        fprintf(out, " (attempt %" PRIu32 " of %" PRIu32 ")", event->attempt, event->attempts);
    fputs(": ", out);
    const struct trigger *trigger = job->extra->trigger;
    if (event->run && trigger && trigger->item.attempt)
        fprintf(out, "job %" PRId64 ": ", trigger->item.id);
    size_t length;
    const char *error = run_event_error(event, &length);
    fwrite(error, 1, length, out);
    const char *traceback = run_event_traceback(event, &length);
    if (traceback) {
        putc('\n', out);
        fwrite(traceback, 1, length, out);
    }
    fprintf(out, "\nscheduled at %s", job_name_call_site(job->name));
}

void run_log(struct run_listener *listener, const struct run_event *event) {
    static const struct log_record RECORDS[] = {
        [RUN_SUCCEEDED] = {LSCHED_LOG_DEBUG, .message = "succeeded"},
        [RUN_FAILED] = {LSCHED_LOG_ERROR, .failure = true, .message = "failed"},
        [RUN_INTERRUPTED] = {LSCHED_LOG_WARNING, .message = "was interrupted"},
    };
    (void)listener;
    const struct job *job = event->job;
    const struct host_setup *setup = &job->scheduler->host->setup;
    bool routine =
        event->outcome == RUN_SUCCEEDED || (event->outcome == RUN_INTERRUPTED && job->extra->lost);
    if (routine && !setup->logs_successes) return;

    struct log_record record = RECORDS[event->outcome];
    record.length = strlen(record.message);
    record.task = job->name;
    record.attempt = event->attempt;
    if (event->run) record.duration = lsched_now(job->scheduler->pool) - event->began;
    char *details = NULL;
    size_t length = 0;
    FILE *out = record.failure ? open_memstream(&details, &length) : NULL;
    if (out) put_failure(out, event);
    if (out && fclose(out) == 0 && details) record.message = details, record.length = length;
    log_submit(setup, &record);
    free(details);
}
