/* The queue's two threads. */
#include "core/queue/queue.h"

#include "core/base/nanos.h"
#include "core/queue/poller.h"

#include <stdlib.h>
#include <string.h>

/* For a store that cannot say when another process has written. */
#define POLL_INTERVAL (25 * LSCHED_MILLISECOND)

#define CLOSING_GRACE (2 * LSCHED_SECOND)
#define WRITER_PATIENCE (5 * LSCHED_SECOND)
#define READER_PATIENCE (60 * LSCHED_SECOND)

/* A count reads the whole index, so it is given only a share of the time. */
#define SUMMARY_INTERVAL LSCHED_SECOND
enum { SUMMARY_SHARE = 20 };

struct durable {
    struct durable_config config;
    struct clerk writer, reader;
    struct tray tray;
    struct broker broker; /* the writer's */

    pthread_mutex_t lock; /* guards the rest, and the start of the reader */
    struct calendar calendar;
    struct summary summary;
    _Atomic bool keeps_summary;

    char where[];
};

static void note_health(struct durable *durable, const char *error) {
    pthread_mutex_lock(&durable->lock);
    *stpncpy(durable->summary.error, error ? error : "", STORE_TEXT_SIZE - 1) = '\0';
    pthread_mutex_unlock(&durable->lock);
}

/* ---- The reader ---- */

static const char *serve_read(struct durable *durable, struct request *request) {
    struct session *session = &durable->reader.session;
    bool read = session_connect(session) && request_read(request, session);
    if (!read && session->failure == FAILURE_STALE)
        read = session_connect(session) && request_read(request, session);
    if (!read) return session->error;
    pthread_mutex_lock(&durable->lock);
    durable->summary.counted |= request->kind == REQUEST_COUNT;
    if (request->kind == REQUEST_COUNT) durable->summary.counts = request->counts;
    pthread_mutex_unlock(&durable->lock);
    return NULL;
}

/* Returns when the next is due. */
static lsched_nanos take_summary(struct durable *durable) {
    lsched_nanos began = nanos_now();
    const char *error = serve_read(durable, &(struct request){.kind = REQUEST_COUNT});
    /* A writer with handlers uses the database all the time, and knows better. */
    if (!durable->tray.handlers) note_health(durable, error);
    lsched_nanos now = nanos_now();
    return now + SUMMARY_INTERVAL + (error ? 0 : SUMMARY_SHARE * (now - began));
}

static void run_reader(void *argument) {
    struct durable *durable = argument;
    struct clerk *clerk = &durable->reader;
    platform_name_thread("sched-count");
    for (lsched_nanos summary_at = 0; !clerk_is_stopping(clerk);) {
        session_changed(&clerk->session);
        for (struct request *request = clerk_collect(clerk), *next; request; request = next) {
            next = request->next;
            request_finish(request, serve_read(durable, request));
        }
        if (durable->keeps_summary && nanos_now() >= summary_at) summary_at = take_summary(durable);
        clerk_sleep(clerk, durable->keeps_summary ? summary_at : LSCHED_NEVER);
    }
}

static bool start_reader(struct durable *durable) {
    pthread_mutex_lock(&durable->lock);
    bool started = durable->reader.started || clerk_start(&durable->reader, run_reader, durable);
    pthread_mutex_unlock(&durable->lock);
    return started;
}

/* ---- The writer ---- */

/* All that have come in meanwhile share one commit. */
static bool store_requests(struct durable *durable, struct request *requests) {
    struct session *session = &durable->writer.session;
    bool stored = session_connect(session);
    for (struct request *each = requests; each && stored; each = each->next)
        stored = request_write(each, session, durable->broker.calendar, !requests->next);
    return stored && session_commit(session);
}

/* Two hosts that write the same jobs in different orders deadlock, and the server undoes one. That
 * is part of waiting for a lock. */
static void serve_requests(struct durable *durable, struct request *requests) {
    const struct session *session = &durable->writer.session;
    lsched_nanos limit = nanos_now() + durable->config.timeout;
    bool stored = store_requests(durable, requests);
    if (!stored && session->failure == FAILURE_STALE) stored = store_requests(durable, requests);
    while (!stored && session->failure == FAILURE_DEADLOCK && nanos_now() < limit)
        stored = store_requests(durable, requests);
    const char *error = stored ? NULL : session->error;
    note_health(durable, error);

    for (struct request *request = requests, *next; request; request = next) {
        next = request->next;
        if (!error && request->count > 0) {
            tray_withdraw(&durable->tray, request);
            broker_notice_change(&durable->broker);
        }
        if (error || request->kind == REQUEST_WRITE)
            request_finish(request, error);
        else if (start_reader(durable))
            clerk_post(&durable->reader, request);
        else
            request_finish(request, "cannot start a thread");
    }
}

static void run_writer(void *argument) {
    struct durable *durable = argument;
    struct clerk *clerk = &durable->writer;
    struct session *session = &clerk->session;
    struct broker *broker = &durable->broker;
    platform_name_thread("sched-queue");
    for (;;) {
        bool stopping = clerk_is_stopping(clerk);
        struct request *requests = clerk_collect(clerk);
        pthread_mutex_lock(&durable->lock);
        broker->calendar = durable->calendar;
        pthread_mutex_unlock(&durable->lock);

        bool has_socket = session->store && session->driver->descriptor(session->store) >= 0;
        if ((has_socket || broker->survey.attended) && session_changed(session))
            broker_notice_change(broker);
        if (broker_turn(broker, requests || stopping))
            note_health(durable, broker->backoff ? session->error : NULL);
        if (requests) serve_requests(durable, requests);
        if (stopping && (!broker->finished.first || nanos_now() >= clerk->deadline)) return;

        bool polls = session->store && session->store->polled;
        /* An announcement may have come in with the results, and would wake nobody. */
        if (!polls && session_changed(session)) broker_notice_change(broker);
        lsched_nanos next = broker_next(broker);
        if (polls && broker->survey.attended) next = nanos_min(next, nanos_now() + POLL_INTERVAL);
        clerk_sleep(clerk, nanos_min(next, clerk->deadline));
    }
}

/* ---- Calls ---- */

static void free_durable(struct durable *durable) {
    broker_free(&durable->broker);
    tray_free(&durable->tray);
    pthread_mutex_destroy(&durable->lock);
    free(durable);
}

struct durable *durable_open(const struct durable_config *config) {
    size_t size = strlen(config->where) + 1;
    struct durable *durable = malloc(sizeof *durable + size);
    if (!durable) return NULL;
    struct store_options writing = {durable->where, config->create, .awaits_server = true,
                                    .timeout = config->timeout, .patience = WRITER_PATIENCE},
                         reading = {durable->where, config->create, .timeout = config->timeout,
                                    .patience = READER_PATIENCE};
    *durable = (struct durable){
        .config = *config,
        .writer.session = {config->driver, .options = writing},
        .reader.session = {config->driver, .options = reading},
        .tray = {.lock = PTHREAD_MUTEX_INITIALIZER, .broker = &durable->writer},
        .broker = {&durable->config, &durable->tray, .session = &durable->writer.session},
        .lock = PTHREAD_MUTEX_INITIALIZER};
    durable->config.where = memcpy(durable->where, config->where, size);
    if (clerk_start(&durable->writer, run_writer, durable)) return durable;
    free_durable(durable);
    return NULL;
}

void durable_close(struct durable *durable) {
    clerk_stop(&durable->writer, CLOSING_GRACE);
    clerk_stop(&durable->reader, 0);
    free_durable(durable);
}

void durable_submit(struct durable *durable, struct request *request) {
    request->references++;
    clerk_post(&durable->writer, request);
}

void durable_set_calendar(struct durable *durable, struct calendar calendar) {
    pthread_mutex_lock(&durable->lock);
    durable->calendar = calendar;
    pthread_mutex_unlock(&durable->lock);
}

struct summary durable_summary(struct durable *durable) {
    if (!atomic_exchange(&durable->keeps_summary, true) && start_reader(durable))
        clerk_ring(&durable->reader);
    pthread_mutex_lock(&durable->lock);
    struct summary summary = durable->summary;
    pthread_mutex_unlock(&durable->lock);
    return summary;
}

bool durable_has_consumer(struct durable *durable, const char *name) {
    return tray_has_seat(&durable->tray, name);
}

struct handler *durable_handler(struct durable *durable, const char *name, int64_t attempts) {
    return tray_add_handler(&durable->tray, name, attempts);
}
