#include "host/api/queue/open_queues.h"

#include "host/api/queue/lua_queue.h"
#include "host/job/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct open_queues {
    struct extension base;
    struct lua_queue *queues; /* under its lock */
    _Atomic bool watched;
};

/* ---- Under the lock ---- */

static bool is_unused(const struct lua_queue *queue) {
    struct queue *core = queue->core;
    return queue->refused ||
           (queue->base.references == 1 && !(core && queue_has_consumer(core, NULL)));
}

static bool is_open(const struct lua_queue *queue) {
    return queue->core && !is_unused(queue);
}

/* A database that was opened twice is shown once. */
static bool is_shown(const struct lua_queue *queue) {
    for (const struct lua_queue *older = queue->next; older; older = older->next)
        if (is_open(older) && strcmp(older->label, queue->label) == 0) return false;
    return is_open(queue);
}

/* ---- Without it ---- */

static void close_all(struct lua_queue *queues) {
    for (struct lua_queue *queue = queues, *next; queue; queue = next) {
        next = queue->next;
        struct queue *core = atomic_exchange(&queue->core, NULL);
        if (core && queue->process == getpid()) queue_close(core);
        shareable_release(&queue->base);
    }
}

/* Records how the last runs ended. */
static void stop(struct extension *extension) {
    struct open_queues *open_queues = (struct open_queues *)extension;
    pthread_mutex_lock(&extension->lock);
    struct lua_queue *queues = open_queues->queues;
    open_queues->queues = NULL;
    pthread_mutex_unlock(&extension->lock);
    close_all(queues);
}

static const struct extension_type OPEN_QUEUES = {sizeof(struct open_queues), .stop = stop};

void open_queues_each(struct host *host, open_queues_visit_fn *visit, void *context) {
    struct open_queues *open_queues = host_extension(host, &OPEN_QUEUES);
    if (!open_queues) return;
    pthread_mutex_lock(&open_queues->base.lock);
    open_queues->watched = true;
    for (const struct lua_queue *queue = open_queues->queues; queue; queue = queue->next) {
        if (!is_shown(queue)) continue;
        struct summary summary = queue_summary(queue->core);
        struct queue_status status = {queue->label, summary.request,
                                      *summary.error ? summary.error : NULL, queue->public_address};
        if (visit) visit(context, &status);
        request_release(summary.request);
    }
    pthread_mutex_unlock(&open_queues->base.lock);
}

bool open_queues_submit(struct host *host, const char *label, struct request *request) {
    struct open_queues *open_queues = host_extension(host, &OPEN_QUEUES);
    if (!open_queues) return false;
    pthread_mutex_lock(&open_queues->base.lock);
    const struct lua_queue *queue = open_queues->queues;
    while (queue && (!is_shown(queue) || strcmp(queue->label, label) != 0)) queue = queue->next;
    if (queue) queue_submit(queue->core, request);
    pthread_mutex_unlock(&open_queues->base.lock);
    return queue;
}

void open_queues_notice_opened(struct host *host) {
    const struct open_queues *open_queues = host_extension(host, &OPEN_QUEUES);
    if (open_queues->watched) open_queues_each(host, NULL, NULL);
}

void open_queues_add(lua_State *L, struct lua_queue *queue) {
    struct open_queues *open_queues = host_extension(queue->host, &OPEN_QUEUES);
    if (!open_queues) raise_no_memory(L);
    struct lua_queue *unused = NULL;
    pthread_mutex_lock(queue->lock = &open_queues->base.lock);
    shareable_retain(&queue->base);
    queue->next = open_queues->queues;
    open_queues->queues = queue;
    for (struct lua_queue **link = &queue->next, *each; (each = *link);) {
        if (!is_unused(each)) {
            if (queue->address->kind == DB_FILE && strcmp(each->label, queue->label) == 0 &&
                strcmp(each->address->where, queue->address->where) != 0)
                snprintf(queue->label, sizeof queue->label, "%s", queue->address->where);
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
