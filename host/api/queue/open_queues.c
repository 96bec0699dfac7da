#include "host/api/queue/open_queues.h"

#include "host/api/queue/lua_queue.h"
#include "host/job/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct roster {
    struct extension base;
    struct depot *queues; /* under its lock */
    _Atomic bool watched;
};

/* ---- Under the lock ---- */

static bool is_unused(const struct depot *queue) {
    struct durable *durable = queue->durable;
    return queue->refused ||
           (queue->base.references == 1 && !(durable && durable_has_consumer(durable, NULL)));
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

static void close_all(struct depot *queues) {
    for (struct depot *queue = queues, *next; queue; queue = next) {
        next = queue->next;
        struct durable *durable = atomic_exchange(&queue->durable, NULL);
        if (durable && queue->process == getpid()) durable_close(durable);
        shareable_release(&queue->base);
    }
}

/* Records how the last runs ended. */
static void stop(struct extension *extension) {
    struct roster *roster = (struct roster *)extension;
    pthread_mutex_lock(&extension->lock);
    struct depot *queues = roster->queues;
    roster->queues = NULL;
    pthread_mutex_unlock(&extension->lock);
    close_all(queues);
}

static const struct extension_type ROSTER = {sizeof(struct roster), .stop = stop};

void roster_each(struct host *host, roster_visit_fn *visit, void *context) {
    struct roster *roster = host_extension(host, &ROSTER);
    if (!roster) return;
    pthread_mutex_lock(&roster->base.lock);
    roster->watched = true;
    for (const struct depot *queue = roster->queues; queue; queue = queue->next) {
        if (!is_shown(queue)) continue;
        struct summary summary = durable_summary(queue->durable);
        struct queue_status status = {
            queue->label,           summary.counted,     summary.counts.pending,
            summary.counts.running, summary.counts.dead, *summary.error ? summary.error : NULL};
        if (visit) visit(context, &status);
    }
    pthread_mutex_unlock(&roster->base.lock);
}

void roster_notice_opened(struct host *host) {
    const struct roster *roster = host_extension(host, &ROSTER);
    if (roster->watched) roster_each(host, NULL, NULL);
}

void roster_add(lua_State *L, struct depot *queue) {
    struct roster *roster = host_extension(queue->host, &ROSTER);
    if (!roster) raise_no_memory(L);
    struct depot *unused = NULL;
    pthread_mutex_lock(queue->lock = &roster->base.lock);
    shareable_retain(&queue->base);
    queue->next = roster->queues;
    roster->queues = queue;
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
    pthread_mutex_unlock(queue->lock);
    close_all(unused);
}
