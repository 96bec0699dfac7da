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

/* A task by its scheduler's number and its id, which outlast it. Zeroed, it means a reload. */
struct subject {
    unsigned scheduler;
    lsched_id task;
};

struct client {
    struct client *next;
    int connection;
    struct subject subject;
    bool began;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* taken after that of script_stats */
static struct client *clients;
static _Atomic unsigned client_count; /* so that runs take no lock while nobody waits */

static bool add(int connection, struct subject subject) {
    struct client *client = malloc(sizeof *client);
    if (!client || (connection = fcntl(connection, F_DUPFD_CLOEXEC, 0)) < 0) {
        free(client);
        return false;
    }
    pthread_mutex_lock(&lock);
    *client = (struct client){clients, connection, subject, false};
    clients = client;
    client_count++;
    pthread_mutex_unlock(&lock);
    return true;
}

bool control_waits_add_run(int connection, const struct task_ref *task) {
    return add(connection, (struct subject){task->run_stats->number, task->id});
}

bool control_waits_add_reload(int connection) {
    return add(connection, (struct subject){0});
}

/* Under the lock. A reply is short enough for the socket's empty buffer. */
static void answer(struct client **link, const char *outcome, const char *why, size_t length) {
    struct client *client = *link;
    json_t *reply = json_pack("{ss so}", "outcome", outcome, "why",
                              convert_excerpt(why, length, EXCERPT_ERROR));
    char *text = json_dumps(reply, JSON_COMPACT);
    if (text) send(client->connection, text, strlen(text), MSG_NOSIGNAL);
    free(text);
    json_decref(reply);
    shutdown(client->connection, SHUT_RDWR); /* a forked child may hold it too */
    close(client->connection);
    *link = client->next;
    client_count--;
    free(client);
}

/* ---- Runs and reloads ---- */

static bool waits_for(const struct client *client, struct subject subject) {
    return client->subject.scheduler == subject.scheduler && client->subject.task == subject.task;
}

static void set_began(struct subject subject, bool began) {
    pthread_mutex_lock(&lock);
    for (struct client *client = clients; client; client = client->next)
        if (waits_for(client, subject)) client->began = began;
    pthread_mutex_unlock(&lock);
}

static void end(struct subject subject, const char *outcome, const char *why, size_t length) {
    pthread_mutex_lock(&lock);
    for (struct client **link = &clients; *link;) {
        if ((*link)->began && waits_for(*link, subject))
            answer(link, outcome, why, length);
        else
            link = &(*link)->next;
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
        end(subject_of(event), OUTCOMES[event->outcome], why, length);
}

void control_waits_listen(struct scheduler *scheduler, struct run_listener *listener) {
    struct run_listener *shared = scheduler->host->setup.listener, **link = &scheduler->listeners;
    while (*link != shared) link = &(*link)->next;
    *listener = (struct run_listener){on_run_began, on_run_ended, shared};
    *link = listener;
}

void control_waits_reload_began(void) {
    set_began((struct subject){0}, true);
}

void control_waits_reload_ended(const char *error) {
    end((struct subject){0}, error ? "failed" : "succeeded", error ? error : "",
        error ? strlen(error) : 0);
}

/* ---- What will never end ---- */

static bool has_left(const struct client *client) {
    return poll(&(struct pollfd){.fd = client->connection}, 1, 0) > 0;
}

static void note_found(void *found, const struct task_view *views, unsigned count) {
    (void)views, (void)count;
    *(bool *)found = true;
}

static bool has_lost_its_task(const struct client *client,
                              const struct script_stats *script_stats) {
    bool found = client->began || !client->subject.scheduler;
    for (const struct run_stats *each = script_stats->run_stats; each && !found; each = each->next)
        if (each->number == client->subject.scheduler)
            task_scan_one(each->scheduler->pool, client->subject.task, note_found, &found);
    return !found;
}

bool control_waits_sweep(void) {
    static const char WHY[] = "it ended first, or a reload replaced it";
    const struct script_stats *script_stats = process_stats_lock();
    pthread_mutex_lock(&lock);
    for (struct client **link = &clients; *link;) {
        if (has_left(*link) || has_lost_its_task(*link, script_stats))
            answer(link, "unfinished", WHY, sizeof WHY - 1);
        else
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&lock);
    process_stats_unlock();
    return client_count > 0;
}

void control_waits_close(void) {
    static const char WHY[] = "the host has stopped";
    pthread_mutex_lock(&lock);
    while (clients) answer(&clients, "unfinished", WHY, sizeof WHY - 1);
    pthread_mutex_unlock(&lock);
}
