#include "host/command/log/log_limit.h"

#include "core/base/nanos.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#define STRETCH (5 * LSCHED_SECOND)
enum { MOST_FOR_A_NAME = 20, MOST_IN_ALL = 1000, EXCERPT_SIZE = 240 };

struct tally {
    struct text *task; /* NULL for those that came too late to get a tally of their own */
    unsigned logged;
    uint64_t counted;
    char last[EXCERPT_SIZE];
};

static struct {
    pthread_mutex_t lock;
    lsched_nanos began;
    _Atomic lsched_nanos due;
    unsigned logged, names;
    void *by_name; /* a tsearch tree of the tallies */
    struct tally tallies[MOST_IN_ALL], others;
} flood = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int by_name(const void *left, const void *right) {
    const struct text *a = ((const struct tally *)left)->task;
    const struct text *b = ((const struct tally *)right)->task;
    if (a->length != b->length) return a->length < b->length ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->length);
}

static void forget(void *tally) {
    text_release(((struct tally *)tally)->task);
}

static void begin_stretch(lsched_nanos now) {
    tdestroy(flood.by_name, forget);
    flood.by_name = NULL;
    flood.began = now;
    flood.due = 0;
    flood.others.counted = flood.logged = flood.names = 0;
}

static struct tally *tally_of(const struct text *task) {
    struct tally key;
    key.task = (struct text *)task;
    struct tally **found = tfind(&key, &flood.by_name, by_name);
    if (found) return *found;
    if (flood.logged == MOST_IN_ALL) return &flood.others;
    struct tally *tally = &flood.tallies[flood.names];
    *tally = (struct tally){.task = key.task};
    if (!tsearch(tally, &flood.by_name, by_name)) return &flood.others;
    text_retain(tally->task);
    flood.names++;
    return tally;
}

static void count(struct tally *tally, const struct log_record *failure) {
    size_t length = strcspn(failure->message, "\n");
    if (length >= EXCERPT_SIZE) length = EXCERPT_SIZE - 1;
    memcpy(tally->last, failure->message, length);
    tally->last[length] = '\0';
    tally->counted++;
    flood.due = flood.began + STRETCH;
}

bool flood_admits(const struct log_record *failure) {
    lsched_nanos now = nanos_now();
    pthread_mutex_lock(&flood.lock);
    if (!flood.due && (!flood.logged || now - flood.began >= STRETCH)) begin_stretch(now);
    struct tally *tally = tally_of(failure->task);
    bool admitted = tally->task && tally->logged < MOST_FOR_A_NAME && flood.logged < MOST_IN_ALL;
    tally->logged += admitted;
    flood.logged += admitted;
    if (!admitted) count(tally, failure);
    pthread_mutex_unlock(&flood.lock);
    return admitted;
}

lsched_nanos flood_due(void) {
    lsched_nanos due = flood.due;
    return due ? due : LSCHED_NEVER;
}

static void summarise(const struct tally *tally, lsched_nanos now,
                      void (*say)(const struct log_entry *)) {
    if (!tally->counted) return;
    char message[2 * EXCERPT_SIZE];
    snprintf(message, sizeof message, "%sfailed %" PRIu64 " more time%s in %.1f s; the last run %s",
             tally->task ? "" : "other tasks ", tally->counted, tally->counted == 1 ? "" : "s",
             nanos_to_seconds(now - flood.began), tally->last);
    say(&(struct log_entry){
        {LSCHED_LOG_ERROR, .task = tally->task, .message = message, .length = strlen(message)},
        .count_name = "failures",
        .count = tally->counted});
}

void flood_summarise(void (*say)(const struct log_entry *summary)) {
    lsched_nanos now = nanos_now();
    pthread_mutex_lock(&flood.lock);
    for (unsigned i = 0; i < flood.names; i++) summarise(&flood.tallies[i], now, say);
    summarise(&flood.others, now, say);
    begin_stretch(now);
    pthread_mutex_unlock(&flood.lock);
}
