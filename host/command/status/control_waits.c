#include "host/command/status/control_waits.h"

#include "host/base/excerpt.h"
#include "host/command/status/process_stats.h"
#include "host/json/convert.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* How long a client whose run has ended waits for the history to have it. */
#define HISTORY_PATIENCE (2 * LSCHED_SECOND)

/* A task by its scheduler's number and its id, which outlast it. Zeroed, it means a reload. */
struct subject {
    unsigned scheduler;
    lsched_id task;
};

struct client {
    struct client *next;
    int connection;
    enum { AWAITS_BEGINNING, AWAITS_END, AWAITS_HISTORY, AWAITS_QUEUES } stage;
    struct subject subject;        /* for a beginning and an end */
    uint64_t history_mark;         /* for the history */
    lsched_nanos deadline;         /* for the history */
    struct stored_trigger *stored; /* for the queues */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* taken after that of script_stats */
static struct client *clients;
static _Atomic unsigned client_count; /* so that runs take no lock while nobody waits */

static struct recorder *recorder; /* or NULL */

void control_waits_open(struct recorder *history) {
    recorder = history;
}

static bool add(struct client wanted) {
    struct client *client = malloc(sizeof *client);
    if (!client || (wanted.connection = fcntl(wanted.connection, F_DUPFD_CLOEXEC, 0)) < 0) {
        free(client);
        return false;
    }
    pthread_mutex_lock(&lock);
    *client = wanted;
    client->next = clients;
    clients = client;
    client_count++;
    pthread_mutex_unlock(&lock);
    return true;
}

bool control_waits_add_run(int connection, const struct task_ref *task) {
    return add(
        (struct client){.connection = connection, .subject = {task->run_stats->number, task->id}});
}

bool control_waits_add_reload(int connection) {
    return add((struct client){.connection = connection});
}

bool control_waits_add_stored(int connection, struct stored_trigger *trigger) {
    return add((struct client){.connection = connection, AWAITS_QUEUES, .stored = trigger});
}

/* ---- Replies. Under the lock. ---- */

/* Takes the reply, which is short enough for the socket's empty buffer. */
static void send_reply(const struct client *client, json_t *reply) {
    char *text = json_dumps(reply, JSON_COMPACT);
    if (text) send(client->connection, text, strlen(text), MSG_NOSIGNAL);
    free(text);
    json_decref(reply);
}

static void send_outcome(const struct client *client, const char *outcome, const char *why,
                         size_t length) {
    send_reply(client, json_pack("{ss so}", "outcome", outcome, "why",
                                 convert_excerpt(why, length, EXCERPT_ERROR)));
}

/* `why` is for a client that still waits for a run or a reload. */
static void dismiss(struct client **link, const char *why) {
    struct client *client = *link;
    if (client->stage == AWAITS_QUEUES)
        send_reply(client, stored_trigger_finish(client->stored));
    else if (client->stage != AWAITS_HISTORY)
        send_outcome(client, "unfinished", why, strlen(why));
    shutdown(client->connection, SHUT_RDWR); /* a forked child may hold it too */
    close(client->connection);
    *link = client->next;
    client_count--;
    free(client);
}

/* ---- Runs and reloads ---- */

static bool waits_for(const struct client *client, struct subject subject) {
    return (client->stage == AWAITS_BEGINNING || client->stage == AWAITS_END) &&
           client->subject.scheduler == subject.scheduler && client->subject.task == subject.task;
}

static void set_began(struct subject subject, bool began) {
    pthread_mutex_lock(&lock);
    for (struct client *client = clients; client; client = client->next)
        if (waits_for(client, subject)) client->stage = began ? AWAITS_END : AWAITS_BEGINNING;
    pthread_mutex_unlock(&lock);
}

/* `mark` is the history's, or 0 if that has nothing to record. */
static void end(struct subject subject, uint64_t mark, const char *outcome, const char *why,
                size_t length) {
    pthread_mutex_lock(&lock);
    for (struct client *client = clients; client; client = client->next) {
        if (client->stage != AWAITS_END || !waits_for(client, subject)) continue;
        send_outcome(client, outcome, why, length);
        client->stage = AWAITS_HISTORY;
        client->history_mark = mark;
        client->deadline = nanos_now() + HISTORY_PATIENCE;
    }
    pthread_mutex_unlock(&lock);
}

static struct subject subject_of(const struct run_event *event) {
    return (struct subject){event->job->scheduler->run_stats->number, event->job->id};
}

static void on_run_began(struct run_listener *listener, const struct run_event *event) {
    (void)listener;
    if (client_count) set_began(subject_of(event), true);
}

static void on_run_ended(struct run_listener *listener, const struct run_event *event) {
    static const char *const OUTCOMES[] = {
        [RUN_SUCCEEDED] = "succeeded", [RUN_FAILED] = "failed", [RUN_INTERRUPTED] = "interrupted"};
    (void)listener;
    if (!client_count) return;
    size_t length = 0;
    const char *why = event->outcome == RUN_FAILED ? run_event_error(event, &length) : "";
    if (event->will_retry)
        set_began(subject_of(event), false);
    else
        end(subject_of(event), recorder && event->job->recorded ? recorder_mark(recorder) : 0,
            OUTCOMES[event->outcome], why, length);
}

/* Schedulers share the end of their lists, so the first may have added it for all. */
void control_waits_listen(struct scheduler *scheduler) {
    static struct run_listener listener = {on_run_began, on_run_ended, NULL};
    struct run_listener **link = &scheduler->listeners;
    while (*link && *link != &listener) link = &(*link)->next;
    if (!*link) *link = &listener;
}

void control_waits_reload_began(void) {
    set_began((struct subject){0}, true);
}

void control_waits_reload_ended(const char *error) {
    end((struct subject){0}, 0, error ? "failed" : "succeeded", error ? error : "",
        error ? strlen(error) : 0);
}

/* ---- Letting go ---- */

static bool has_left(const struct client *client) {
    return poll(&(struct pollfd){.fd = client->connection}, 1, 0) > 0;
}

static void note_found(void *found, const struct task_view *views, unsigned count) {
    (void)views, (void)count;
    *(bool *)found = true;
}

static bool can_begin(struct subject subject, const struct script_stats *script_stats) {
    bool found = !subject.scheduler;
    for (const struct run_stats *each = script_stats->run_stats; each && !found; each = each->next)
        if (each->number == subject.scheduler)
            task_scan_one(each->scheduler->pool, subject.task, note_found, &found);
    return found;
}

static bool has_more_to_await(const struct client *client,
                              const struct script_stats *script_stats) {
    switch (client->stage) {
    case AWAITS_BEGINNING: return can_begin(client->subject, script_stats);
    case AWAITS_HISTORY:
        return client->history_mark && recorder_is_writing(recorder, client->history_mark) &&
               nanos_now() < client->deadline;
    case AWAITS_QUEUES: return !stored_trigger_is_over(client->stored);
    default: return true;
    }
}

bool control_waits_sweep(void) {
    const struct script_stats *script_stats = process_stats_lock();
    pthread_mutex_lock(&lock);
    for (struct client **link = &clients; *link;) {
        if (has_left(*link) || !has_more_to_await(*link, script_stats))
            dismiss(link, "it ended first, or a reload replaced it");
        else
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&lock);
    process_stats_unlock();
    return client_count > 0;
}

void control_waits_close(void) {
    pthread_mutex_lock(&lock);
    while (clients) dismiss(&clients, "the host has stopped");
    pthread_mutex_unlock(&lock);
}
