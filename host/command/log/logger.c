#include "host/command/log/logger.h"

#include "core/base/nanos.h"
#include "host/command/log/log_limit.h"
#include "host/command/log/log_writer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
    enum log_style style;
    enum lsched_log_level level;
    _Atomic uint64_t dropped;
    pthread_mutex_t reporting; /* so that an exit waits for counts that are on their way out */
} logger = {.reporting = PTHREAD_MUTEX_INITIALIZER};

const struct host_setup LOGGER_SETUP = {.take_record = logger_take};

static void put(const struct log_entry *entry) {
    size_t size;
    char *text = log_render(entry, logger.style, &size);
    if (!text || !log_writer_put(text, size)) logger.dropped++;
    free(text);
}

static void report_dropped(void) {
    pthread_mutex_lock(&logger.reporting);
    uint64_t count = atomic_exchange(&logger.dropped, 0);
    char message[100];
    snprintf(message, sizeof message,
             "dropped %" PRIu64 " log line%s, because stderr was not read fast enough", count,
             count == 1 ? "" : "s");
    if (count)
        put(&(struct log_entry){{LSCHED_LOG_WARNING, .message = message, .length = strlen(message)},
                                .count_name = "dropped",
                                .count = count});
    pthread_mutex_unlock(&logger.reporting);
}

/* While the writer is full the counts only grow, so they take no room and none is lost. */
static lsched_nanos report_counts(void) {
    if (logger.dropped) report_dropped();
    if (log_limit_due() <= nanos_now()) log_limit_summarise(put);
    return log_limit_due();
}

void logger_take(const struct log_record *record) {
    if (record->level < logger.level) return;
    bool full = log_writer_is_full();
    if (!full) report_counts();
    bool flooding = log_limit_due() != LSCHED_NEVER;
    if (record->failure && !log_limit_admits(record)) {
        if (!flooding) log_writer_request_idle();
    } else if (full) {
        if (logger.dropped++ == 0) log_writer_request_idle();
    } else {
        put(&(struct log_entry){.record = *record});
        log_writer_keep_order();
    }
}

static void take_fatal(const struct log_record *record) {
    put(&(struct log_entry){.record = *record, .is_fatal = true});
    log_writer_keep_order();
}

const struct host_setup LOGGER_FATAL = {.take_record = take_fatal};

void logger_close(lsched_nanos limit) {
    log_limit_summarise(put);
    report_dropped();
    log_writer_close(limit);
}

static void close_at_exit(void) {
    if (!log_writer_is_inherited()) logger_close(LSCHED_NEVER);
}

static bool wants_colour(void) {
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0) &&
           isatty(STDERR_FILENO);
}

/* Or the next socket or file would get the number of one that is closed, and its traffic. They are
 * opened the wrong way round, so that using one still fails. */
static void reserve_standard_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

void logger_open(const struct invocation *invocation) {
    reserve_standard_streams();
    logger.style = invocation->log_json ? STYLE_JSON : wants_colour() ? STYLE_COLOUR : STYLE_TEXT;
    logger.level = invocation->log_level;
    log_writer_open(report_counts);
    atexit(close_at_exit);
}
