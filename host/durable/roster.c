#include "durable/roster.h"

#include "durable/depot.h"
#include "runtime/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct roster {
    struct depot *queues;
    bool watched;
};

/* ---- Under the host's lock ---- */

/* NULL if out of memory. */
static struct roster *roster_of(struct host *host) {
    if (!host->roster) host->roster = calloc(1, sizeof *host->roster);
    return host->roster;
}

static bool is_unused(const struct depot *queue) {
    return queue->refused || (queue->base.references == 1 && !teams_are_in_use(queue->teams));
}

static bool is_open(const struct depot *queue) {
    return queue->durable && !is_unused(queue);
}

/* A database that was opened twice is shown once. */
static bool is_shown(const struct depot *queue) {
    for (const struct depot *older = queue->next; older; older = older->next)
        if (is_open(older) && strcmp(older->label, queue->label) == 0) return false;
    return is_open(queue);
}

/* ---- Without it ---- */

void roster_each(struct host *host, roster_visit_fn *visit, void *context) {
    pthread_mutex_lock(&host->lock);
    struct roster *roster = roster_of(host);
    if (roster) roster->watched = true;
    for (const struct depot *queue = roster ? roster->queues : NULL; queue; queue = queue->next) {
        if (!is_shown(queue)) continue;
        struct summary summary = durable_summary(queue->durable);
        struct queue_status status = {
            queue->label,           summary.counted,     summary.counts.pending,
            summary.counts.running, summary.counts.dead, *summary.error ? summary.error : NULL};
        if (visit) visit(context, &status);
    }
    pthread_mutex_unlock(&host->lock);
}

void roster_notice_opened(struct host *host) {
    pthread_mutex_lock(&host->lock);
    bool watched = host->roster->watched;
    pthread_mutex_unlock(&host->lock);
    if (watched) roster_each(host, NULL, NULL);
}

static void close_all(struct depot *queues) {
    for (struct depot *queue = queues, *next; queue; queue = next) {
        next = queue->next;
        struct durable *durable = atomic_exchange(&queue->durable, NULL);
        if (durable && queue->process == getpid()) durable_close(durable);
        teams_free(queue->teams);
        shareable_release(&queue->base);
    }
}

void roster_add(lua_State *L, struct depot *queue) {
    struct depot *unused = NULL;
    pthread_mutex_lock(&queue->host->lock);
    struct roster *roster = roster_of(queue->host);
    if (roster) {
        shareable_retain(&queue->base);
        queue->next = roster->queues;
        roster->queues = queue;
    }
    for (struct depot **link = &queue->next, *each; (each = *link);) {
        if (!is_unused(each)) {
            if (strcmp(each->label, queue->label) == 0 && strcmp(each->path, queue->path) != 0)
                snprintf(queue->label, sizeof queue->label, "%s", queue->path);
            link = &each->next;
            continue;
        }
        *link = each->next;
        each->next = unused;
        unused = each;
    }
    pthread_mutex_unlock(&queue->host->lock);
    close_all(unused);
    if (!roster) raise_no_memory(L);
}

void roster_close(struct host *host) {
    pthread_mutex_lock(&host->lock);
    struct depot *queues = host->roster ? host->roster->queues : NULL;
    if (host->roster) host->roster->queues = NULL;
    pthread_mutex_unlock(&host->lock);
    close_all(queues);
}
