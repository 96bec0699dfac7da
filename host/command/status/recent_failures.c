#include "host/command/status/recent_failures.h"

#include "core/base/nanos.h"
#include "core/history/records.h"
#include "host/base/excerpt.h"
#include "host/json/convert.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FAILURES = 50 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct failure {
    char *key;          /* NULL in the unused ones, which come last */
    char *name, *error; /* excerpts */
    lsched_nanos time;  /* since the epoch */
    json_int_t count;
    bool ended;
} failures[MAX_FAILURES];

/* Puts `failure` in its place by time, and returns the one that is not kept. */
static struct failure insert(struct failure failure, bool is_latest) {
    struct failure *place = failures;
    while (place < &failures[MAX_FAILURES - 1] && place->key &&
           strcmp(place->key, failure.key) != 0)
        place++;
    struct failure displaced = *place;
    if (displaced.key && strcmp(displaced.key, failure.key) == 0)
        failure.count = place->count += failure.count;
    if (!is_latest && displaced.time > failure.time) return failure;
    for (; place > failures && (is_latest || place[-1].time <= failure.time); place--)
        *place = place[-1];
    *place = failure;
    return displaced;
}

static void keep(struct failure failure, bool is_latest) {
    pthread_mutex_lock(&lock);
    if (failure.key && failure.name && failure.error) failure = insert(failure, is_latest);
    pthread_mutex_unlock(&lock);
    free(failure.key);
    free(failure.name);
    free(failure.error);
}

void recent_failures_add(const struct text *name, const char *error, size_t length, bool ended) {
    char key[HISTORY_NAME_SIZE];
    history_encode_name(name->bytes, name->length, key);
    keep((struct failure){strdup(key), excerpt_new(name->bytes, name->length, EXCERPT_NAME),
                          excerpt_of_error(error, length), nanos_read(CLOCK_REALTIME), 1, ended},
         true);
}

void recent_failures_restore(const char *key, const char *error, lsched_nanos time, int64_t count,
                             bool ended) {
    keep((struct failure){strdup(key), excerpt_new(key, strlen(key), EXCERPT_NAME),
                          error ? strdup(error) : NULL, time, count, ended},
         false);
}

json_t *recent_failures_report(const struct search *search) {
    json_t *list = json_array();
    pthread_mutex_lock(&lock);
    for (const struct failure *each = failures; each < failures + MAX_FAILURES && each->key; each++)
        if (!search || search_finds(search, each->name))
            convert_append(&list,
                           json_pack("{ss ss ss sf sI sb}", "name", each->name, "key", each->key,
                                     "message", each->error, "time", nanos_to_seconds(each->time),
                                     "count", each->count, "ended", each->ended));
    pthread_mutex_unlock(&lock);
    return list;
}
