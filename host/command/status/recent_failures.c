#include "host/command/status/recent_failures.h"

#include "core/base/nanos.h"
#include "host/base/excerpt.h"
#include "host/json/convert.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FAILURES = 50 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct failure {
    char *name, *error; /* excerpts; NULL in the unused ones, which come last */
    lsched_nanos time;  /* since the epoch */
    json_int_t count;
    bool ended;
} failures[MAX_FAILURES];

/* Puts `failure` first, and returns the one that made way for it. */
static struct failure put_first(struct failure failure) {
    struct failure *place = failures;
    while (place < &failures[MAX_FAILURES - 1] && place->name &&
           strcmp(place->name, failure.name) != 0)
        place++;
    struct failure displaced = *place;
    if (displaced.name && strcmp(displaced.name, failure.name) == 0)
        failure.count += displaced.count;
    memmove(failures + 1, failures, (size_t)(place - failures) * sizeof *failures);
    failures[0] = failure;
    return displaced;
}

void recent_failures_add(const struct text *name, const char *error, size_t length, bool ended) {
    struct failure failure = {excerpt_new(name->bytes, name->length, EXCERPT_NAME),
                              excerpt_new(error, length, EXCERPT_ERROR), nanos_read(CLOCK_REALTIME),
                              1, ended};
    pthread_mutex_lock(&lock);
    if (failure.name && failure.error) failure = put_first(failure);
    pthread_mutex_unlock(&lock);
    free(failure.name);
    free(failure.error);
}

json_t *recent_failures_report(const struct search *search) {
    json_t *list = json_array();
    pthread_mutex_lock(&lock);
    for (const struct failure *each = failures; each < failures + MAX_FAILURES && each->name;
         each++)
        if (!search || search_finds(search, each->name))
            convert_append(&list, json_pack("{ss ss sf sI sb}", "name", each->name, "message",
                                            each->error, "time", nanos_to_seconds(each->time),
                                            "count", each->count, "ended", each->ended));
    pthread_mutex_unlock(&lock);
    return list;
}
