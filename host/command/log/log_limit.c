#include "host/command/log/log_limit.h"

#include "core/base/nanos.h"

#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#define WINDOW (5 * LSCHED_SECOND)
enum { MAX_PER_NAME = 20, MAX_IN_ALL = 1000, EXCERPT_SIZE = 240 };

struct name_count {
    struct text *task; /* NULL in `others`, for the names first seen after MAX_IN_ALL */
    unsigned logged;
    uint64_t counted;
    char last[EXCERPT_SIZE];
};

static struct {
    pthread_mutex_t lock;
    lsched_nanos began;
    _Atomic lsched_nanos due;
    unsigned logged, names;
    void *by_name; /* a tsearch tree of the counts */
    struct name_count counts[MAX_IN_ALL], others;
} log_limit = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int by_name(const void *left, const void *right) {
    const struct text *a = ((const struct name_count *)left)->task;
    const struct text *b = ((const struct name_count *)right)->task;
    if (a->length != b->length) return a->length < b->length ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->length);
}

static void forget(void *name) {
    text_release(((struct name_count *)name)->task);
}

static void begin_window(lsched_nanos now) {
    tdestroy(log_limit.by_name, forget);
    log_limit.by_name = NULL;
    log_limit.began = now;
    log_limit.due = 0;
    log_limit.others.counted = log_limit.logged = log_limit.names = 0;
}

static struct name_count *count_of(const struct text *task) {
    struct name_count key;
    key.task = (struct text *)task;
    struct name_count **found = tfind(&key, &log_limit.by_name, by_name);
    if (found) return *found;
    if (log_limit.logged == MAX_IN_ALL) return &log_limit.others;
    struct name_count *name = &log_limit.counts[log_limit.names];
    *name = (struct name_count){.task = key.task};
    if (!tsearch(name, &log_limit.by_name, by_name)) return &log_limit.others;
    text_retain(name->task);
    log_limit.names++;
    return name;
}

static void count(struct name_count *name, const struct log_record *failure) {
    size_t length = strcspn(failure->message, "\n");
    if (length >= EXCERPT_SIZE) length = EXCERPT_SIZE - 1;
    memcpy(name->last, failure->message, length);
    name->last[length] = '\0';
    name->counted++;
    log_limit.due = log_limit.began + WINDOW;
}

bool log_limit_admits(const struct log_record *failure) {
    lsched_nanos now = nanos_now();
    pthread_mutex_lock(&log_limit.lock);
    if (!log_limit.due && (!log_limit.logged || now - log_limit.began >= WINDOW)) begin_window(now);
    struct name_count *name = count_of(failure->task);
    bool admitted = name->task && name->logged < MAX_PER_NAME && log_limit.logged < MAX_IN_ALL;
    name->logged += admitted;
    log_limit.logged += admitted;
    if (!admitted) count(name, failure);
    pthread_mutex_unlock(&log_limit.lock);
    return admitted;
}

lsched_nanos log_limit_due(void) {
    lsched_nanos due = log_limit.due;
    return due ? due : LSCHED_NEVER;
}

static void summarise(const struct name_count *name, lsched_nanos now,
                      void (*say)(const struct log_entry *)) {
    if (!name->counted) return;
    char message[2 * EXCERPT_SIZE];
    snprintf(message, sizeof message, "%sfailed %" PRIu64 " more time%s in %.1f s; the last run %s",
             name->task ? "" : "other tasks ", name->counted, name->counted == 1 ? "" : "s",
             nanos_to_seconds(now - log_limit.began), name->last);
    say(&(struct log_entry){
        {LSCHED_LOG_ERROR, .task = name->task, .message = message, .length = strlen(message)},
        .count_name = "failures",
        .count = name->counted});
}

void log_limit_summarise(void (*say)(const struct log_entry *summary)) {
    lsched_nanos now = nanos_now();
    pthread_mutex_lock(&log_limit.lock);
    for (unsigned i = 0; i < log_limit.names; i++) summarise(&log_limit.counts[i], now, say);
    summarise(&log_limit.others, now, say);
    begin_window(now);
    pthread_mutex_unlock(&log_limit.lock);
}
