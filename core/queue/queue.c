/* A queue's two threads: the writer, which also polls for jobs, and the reader. */
#include "core/queue/queue.h"

#include "core/base/hash.h"
#include "core/base/nanos.h"
#include "core/db/db_thread.h"
#include "core/queue/poller.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* For a database that cannot say when another process has written. */
#define POLL_INTERVAL (25 * LSCHED_MILLISECOND)

#define CLOSING_GRACE (2 * LSCHED_SECOND)
#define WRITER_MAX_SILENCE (5 * LSCHED_SECOND)
#define READER_MAX_SILENCE (60 * LSCHED_SECOND)

/* A count reads the whole index, so it is given only a share of the time. */
#define SUMMARY_INTERVAL LSCHED_SECOND
enum { SUMMARY_SHARE = 20 };

struct queue {
    struct db_thread writer, reader;
    struct queue_db writing, reading;
    struct prefetch prefetch;
    lsched *pool;

    /* The writer's own. */
    struct poller poller;
    lsched_nanos poll_at; /* when to ask next whether others have written */
    int64_t snapshot;     /* as SQL_SNAPSHOT last gave it */

    pthread_mutex_t lock; /* guards the rest, and the start of the reader */
    struct calendar calendar;
    struct queue_time time; /* as of the last request */
    struct summary summary;
    _Atomic bool keeps_summary;

    char where[];
};

static void note_health(struct queue *queue, const char *error) {
    pthread_mutex_lock(&queue->lock);
    *stpncpy(queue->summary.error, error ? error : "", DB_TEXT_SIZE - 1) = '\0';
    pthread_mutex_unlock(&queue->lock);
}

static struct request *take_requests(struct db_thread *thread) {
    return (struct request *)service_thread_take(&thread->service);
}

struct work {
    struct queue *queue;
    struct request *requests;
};

/* ---- The reader ---- */

static bool read_request(void *context) {
    const struct work *work = context;
    return request_read(work->requests, &work->queue->reading);
}

static const char *serve_read(struct queue *queue, struct request *request) {
    struct connection *connection = &queue->reader.connection;
    pthread_mutex_lock(&queue->lock);
    queue->reading.time = queue->time;
    pthread_mutex_unlock(&queue->lock);
    bool read = connection_transact(connection, read_request, &(struct work){queue, request});
    return read ? NULL : connection->error;
}

/* This host's handlers have a backlog even when it is empty, so that their metrics do not vanish.
 */
static const char *refresh_summary(struct queue *queue) {
    struct request *request = request_new(REQUEST_SUMMARY);
    const char *error = request ? serve_read(queue, request) : lsched_strerror(LSCHED_NO_MEMORY);
    if (!error) {
        for (const struct handler *each = queue->prefetch.handlers; each; each = each->next)
            if (!request_backlog(request, each->name)) break;
        pthread_mutex_lock(&queue->lock);
        struct request *older = queue->summary.request;
        queue->summary.request = request;
        request = older;
        pthread_mutex_unlock(&queue->lock);
    }
    request_release(request);
    return error;
}

/* Returns when the next is due. */
static lsched_nanos take_summary(struct queue *queue) {
    lsched_nanos began = nanos_now();
    const char *error = refresh_summary(queue);
    /* A writer with handlers uses the database all the time, and knows better. */
    if (!queue->prefetch.handlers) note_health(queue, error);
    lsched_nanos now = nanos_now();
    return now + SUMMARY_INTERVAL + (error ? 0 : SUMMARY_SHARE * (now - began));
}

static void run_reader(void *argument) {
    struct queue *queue = argument;
    struct db_thread *thread = &queue->reader;
    for (lsched_nanos summary_at = 0; !db_thread_is_stopping(thread);) {
        connection_changed(&thread->connection);
        for (struct request *request = take_requests(thread), *next; request; request = next) {
            next = request_next(request);
            request_finish(request, serve_read(queue, request));
        }
        if (queue->keeps_summary && nanos_now() >= summary_at) summary_at = take_summary(queue);
        db_thread_sleep(thread, queue->keeps_summary ? summary_at : LSCHED_NEVER);
    }
    connection_close(&thread->connection);
}

static bool start_reader(struct queue *queue) {
    pthread_mutex_lock(&queue->lock);
    bool started = queue->reader.started || db_thread_start(&queue->reader);
    pthread_mutex_unlock(&queue->lock);
    return started;
}

/* ---- The writer ---- */

/* The requests share one commit. A get is served here, since the reader may be busy counting. */
static bool write_requests(void *context) {
    const struct work *work = context;
    struct queue *queue = work->queue;
    if (!request_begin_writes(work->requests, &queue->writing)) return false;
    for (struct request *each = work->requests; each; each = request_next(each)) {
        if (each->kind == REQUEST_GET && !request_read(each, &queue->writing)) return false;
        if (each->kind == REQUEST_WRITE &&
            !request_write(each, &queue->writing, queue->poller.calendar))
            return false;
    }
    return true;
}

static void answer(struct queue *queue, struct request *requests, const char *error) {
    for (struct request *request = requests, *next; request; request = next) {
        next = request_next(request);
        if (error || request->kind == REQUEST_WRITE || request->kind == REQUEST_GET)
            request_finish(request, error);
        else if (start_reader(queue))
            service_thread_post(&queue->reader.service, &request->message);
        else
            request_finish(request, "cannot start a thread");
    }
}

/* Jobs are claimed only when a consumer asks, so those enqueued at one instant run by priority. */
static void follow_virtual_clock(struct queue *queue, bool settles) {
    if (settles) {
        poller_settle(&queue->poller);
        return;
    }
    for (struct handler *each = queue->prefetch.handlers; each; each = each->next)
        prefetch_wake_at(each, 0);
}

static void serve_requests(struct queue *queue, struct request *requests) {
    struct connection *connection = &queue->writer.connection;
    bool stored = connection_transact(connection, write_requests, &(struct work){queue, requests});
    bool rejected = !stored && connection->failure == FAILURE_REJECTED;
    /* One that is rejected must not take the others with it. */
    if (rejected && request_next(requests)) {
        for (struct request *request = requests, *next; request; request = next) {
            next = request_next(request);
            request->message.next = NULL;
            serve_requests(queue, request);
        }
        return;
    }
    note_health(queue, stored || rejected ? NULL : connection->error);
    bool settles = false;
    for (struct request *each = requests; stored && each; each = request_next(each)) {
        settles |= each->kind == REQUEST_WRITE && each->count == 0;
        if (each->kind != REQUEST_WRITE || each->count == 0) continue;
        prefetch_withdraw(&queue->prefetch, each);
        poller_notice_change(&queue->poller);
    }
    requests->was_rejected = rejected;
    if (stored && queue->writing.time.is_virtual) follow_virtual_clock(queue, settles);
    answer(queue, requests, stored ? NULL : connection->error);
}

/* Behind a pooler no notification comes, but every commit changes the server's snapshot. */
static bool snapshot_has_changed(struct queue *queue) {
    if (nanos_now() < queue->poll_at) return false;
    int64_t before = queue->snapshot;
    bool read =
        queue_db_read_integer(&queue->writing, SQL_SNAPSHOT, &(struct query){0}, &queue->snapshot);
    queue->poll_at = nanos_now() + POLL_INTERVAL;
    return !read || queue->snapshot != before;
}

static bool must_poll(const struct queue *queue) {
    const struct db *db = queue->writer.connection.db;
    return db && db->polled && queue->poller.demand.has_consumers &&
           !queue->writing.time.is_virtual;
}

/* Tells the poller, and returns true, if another process may have written. */
static bool notice_writes(struct queue *queue) {
    bool changed = connection_changed(&queue->writer.connection);
    changed |= must_poll(queue) && snapshot_has_changed(queue);
    if (changed) poller_notice_change(&queue->poller);
    return changed;
}

/* Returns when to come again. */
static lsched_nanos poll_and_serve(struct queue *queue, struct request *requests, bool stopping) {
    struct connection *connection = &queue->writer.connection;
    struct poller *poller = &queue->poller;
    if (connection_descriptor(connection) >= 0 || must_poll(queue)) notice_writes(queue);
    if (poller_poll(poller, requests || stopping))
        note_health(queue, poller->backoff.pause ? connection->error : NULL);
    if (requests) serve_requests(queue, requests);
    /* A notification may have come in with the results, and would wake nobody. */
    if (connection_descriptor(connection) >= 0) notice_writes(queue);
    return poller_next(poller);
}

/* Returns at `until`, when woken, or when another process may have written. */
static void await_work(struct queue *queue, lsched_nanos until) {
    while (must_poll(queue) && queue->poll_at < until)
        if (db_thread_sleep(&queue->writer, queue->poll_at) || notice_writes(queue)) return;
    db_thread_sleep(&queue->writer, until);
}

static void run_writer(void *argument) {
    struct queue *queue = argument;
    struct db_thread *thread = &queue->writer;
    struct connection *connection = &thread->connection;
    struct poller *poller = &queue->poller;
    for (;;) {
        bool stopping = db_thread_is_stopping(thread);
        struct request *requests = take_requests(thread);
        pthread_mutex_lock(&queue->lock);
        poller->calendar = queue->calendar;
        queue->writing.time = queue->time;
        pthread_mutex_unlock(&queue->lock);

        lsched_nanos next = LSCHED_NEVER;
        if (queue->writing.time.is_virtual) {
            connection_changed(connection); /* or a notification would keep waking this thread */
            if (requests) serve_requests(queue, requests);
            if (stopping) poller_settle(poller);
        } else {
            next = poll_and_serve(queue, requests, stopping);
        }
        if (stopping && (!poller->finished.first || nanos_now() >= thread->deadline)) break;
        await_work(queue, nanos_min(next, thread->deadline));
    }
    connection_close(connection);
}

/* ---- Calls ---- */

static void free_queue(struct queue *queue) {
    poller_free(&queue->poller);
    prefetch_free(&queue->prefetch);
    request_release(queue->summary.request);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

struct queue *queue_open(const struct queue_config *config) {
    size_t size = strlen(config->where) + sizeof "0123456789abcdef";
    struct queue *queue = malloc(sizeof *queue + size);
    if (!queue) return NULL;
    uint64_t unique = hash_pair(hash_pair((uint64_t)nanos_read(CLOCK_REALTIME), (uint64_t)getpid()),
                                (uintptr_t)queue);
    struct db_options writing = {queue->where, config->create, .awaits_server = true,
                                 .timeout = config->timeout, .max_silence = WRITER_MAX_SILENCE},
                      reading = {queue->where, config->create, .timeout = config->timeout,
                                 .max_silence = READER_MAX_SILENCE};
    *queue = (struct queue){
        .writer = {{"sched-queue", run_writer, .context = queue},
                   .connection = {config->driver, &QUEUE_SCHEMA, .options = writing}},
        .reader = {{"sched-count", run_reader, .context = queue},
                   .connection = {config->driver, &QUEUE_SCHEMA, .options = reading}},
        .writing = {.connection = &queue->writer.connection},
        .reading = {.connection = &queue->reader.connection},
        .prefetch = {.lock = PTHREAD_MUTEX_INITIALIZER, .wakeup = &queue->writer.service.wakeup},
        .poller = {config->lease, config->log, config->context, &queue->prefetch,
                   .db = &queue->writing, .holders = unique},
        .pool = config->pool,
        .lock = PTHREAD_MUTEX_INITIALIZER};
    char *end = stpcpy(queue->where, config->where);
    if (strcmp(queue->where, DB_IN_MEMORY) == 0) sprintf(end, "%" PRIx64, unique);
    if (db_thread_start(&queue->writer)) return queue;
    free_queue(queue);
    return NULL;
}

static void stop_thread(struct db_thread *thread, lsched_nanos grace) {
    db_thread_stop(thread, grace);
    for (struct request *request = take_requests(thread), *next; request; request = next) {
        next = request_next(request);
        request_finish(request, "the queue is closed");
    }
}

void queue_close(struct queue *queue) {
    stop_thread(&queue->writer, CLOSING_GRACE);
    stop_thread(&queue->reader, 0);
    free_queue(queue);
}

void queue_submit(struct queue *queue, struct request *request) {
    struct queue_time time = {.is_virtual = lsched_get_config(queue->pool).virtual_clock};
    if (time.is_virtual) time.moment = wall_clock_read(queue->pool);
    pthread_mutex_lock(&queue->lock);
    queue->time = time;
    pthread_mutex_unlock(&queue->lock);
    request->references++;
    service_thread_post(&queue->writer.service, &request->message);
}

void queue_settle(struct queue *queue) {
    struct request *request = request_new(REQUEST_WRITE);
    if (!request) return;
    queue_submit(queue, request);
    request_await(request, LSCHED_NEVER);
    request_release(request);
}

void queue_set_calendar(struct queue *queue, struct calendar calendar) {
    pthread_mutex_lock(&queue->lock);
    queue->calendar = calendar;
    pthread_mutex_unlock(&queue->lock);
}

struct summary queue_summary(struct queue *queue) {
    if (!atomic_exchange(&queue->keeps_summary, true) && start_reader(queue))
        wakeup_fd_signal(&queue->reader.service.wakeup);
    pthread_mutex_lock(&queue->lock);
    struct summary summary = queue->summary;
    if (summary.request) summary.request->references++;
    pthread_mutex_unlock(&queue->lock);
    return summary;
}

bool queue_has_consumer(struct queue *queue, const char *name) {
    return prefetch_has_consumer(&queue->prefetch, name);
}

struct handler *queue_handler(struct queue *queue, const char *name,
                              const struct handler_options *options) {
    return prefetch_add_handler(&queue->prefetch, name, *options);
}
