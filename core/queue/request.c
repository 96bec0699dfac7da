#include "core/queue/request.h"

#include "core/base/thread.h"
#include "core/queue/packed_strings.h"

#include <stdio.h>
#include <stdlib.h>

struct request *request_new(enum request_kind kind) {
    struct request *request = malloc(sizeof *request);
    if (!request) return NULL;
    *request = (struct request){.kind = kind, .lock = PTHREAD_MUTEX_INITIALIZER, .references = 1};
    thread_init_condition(&request->ended);
    return request;
}

bool request_add(struct request *request, struct write write) {
    if (request->count == request->capacity) {
        size_t capacity = request->capacity * 2 + 1;
        struct write *writes = realloc(request->writes, capacity * sizeof *writes);
        if (!writes) return false;
        request->writes = writes;
        request->capacity = capacity;
    }
    char *space = write.strings =
        malloc(packed_string_size(write.handler) + packed_string_size(write.data) +
               packed_string_size(write.key) + packed_string_size(write.schedule) +
               packed_string_size(write.serial) + 1);
    if (!space) return false;
    write.handler = packed_string_copy(&space, write.handler);
    write.data = packed_string_copy(&space, write.data);
    write.key = packed_string_copy(&space, write.key);
    write.schedule = packed_string_copy(&space, write.schedule);
    write.serial = packed_string_copy(&space, write.serial);
    request->writes[request->count++] = write;
    return true;
}

void request_truncate(struct request *request, size_t count) {
    while (request->count > count) free(request->writes[--request->count].strings);
}

void request_forget(struct request *request) {
    for (struct listed *job; (job = request->listed); free(job)) request->listed = job->next;
    for (struct backlog *each; (each = request->backlogs); free(each))
        request->backlogs = each->next;
    request->counts = (struct counts){0};
}

/* ---- Between its maker and the queue ---- */

static void drop_reference(struct request *request) {
    if (--request->references > 0) return;
    request_truncate(request, 0);
    free(request->writes);
    request_forget(request);
    pthread_cond_destroy(&request->ended);
    pthread_mutex_destroy(&request->lock);
    free(request);
}

bool request_await(struct request *request, lsched_nanos deadline) {
    pthread_mutex_lock(&request->lock);
    while (!request->done && thread_await(&request->ended, &request->lock, deadline)) continue;
    pthread_mutex_unlock(&request->lock);
    return request->done;
}

void request_notify(struct request *request, void (*on_done)(void *context), void *context) {
    pthread_mutex_lock(&request->lock);
    request->on_done = on_done;
    request->context = context;
    if (on_done && request->done) on_done(context);
    pthread_mutex_unlock(&request->lock);
}

void request_release(struct request *request) {
    if (!request) return;
    request_notify(request, NULL, NULL);
    drop_reference(request);
}

void request_finish(struct request *request, const char *error) {
    if (error) snprintf(request->error, sizeof request->error, "%s", error);
    pthread_mutex_lock(&request->lock);
    request->done = true;
    if (request->on_done) request->on_done(request->context);
    pthread_mutex_unlock(&request->lock);
    pthread_cond_signal(&request->ended);
    drop_reference(request);
}
