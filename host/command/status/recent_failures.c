#include "host/command/status/recent_failures.h"

#include "host/json/excerpt.h"

#include <stdlib.h>
#include <string.h>

void recent_failures_init(struct recent_failures *recent_failures) {
    *recent_failures = (struct recent_failures){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static void free_failure(struct failure *failure) {
    free(failure->name);
    free(failure->error);
}

void recent_failures_free(struct recent_failures *recent_failures) {
    for (unsigned i = 0; i < recent_failures->name_count; i++) free(recent_failures->names[i]);
    for (unsigned i = 0; i < recent_failures->failure_count; i++)
        free_failure(&recent_failures->failures[i]);
    pthread_mutex_destroy(&recent_failures->lock);
}

unsigned metric_names_number(struct recent_failures *recent_failures, const struct text *name) {
    char *label = excerpt_new(name->bytes, name->length, EXCERPT_NAME);
    if (!label) return NO_METRIC_NAME;
    pthread_mutex_lock(&recent_failures->lock);
    unsigned number = 0, count = recent_failures->name_count;
    while (number < count && strcmp(recent_failures->names[number], label) != 0) number++;
    if (number == count && count < COUNTERS_NAMES) {
        recent_failures->names[number] = label;
        recent_failures->declared[number] = nanos_read(CLOCK_REALTIME);
        recent_failures->name_count++;
        label = NULL;
    }
    pthread_mutex_unlock(&recent_failures->lock);
    free(label);
    return number;
}

/* Puts `failure` first, and returns the one that made way for it, which may be empty. */
static struct failure put_first(struct recent_failures *recent_failures, struct failure failure) {
    struct failure *failures = recent_failures->failures;
    unsigned place = 0;
    while (place < recent_failures->failure_count &&
           strcmp(failures[place].name, failure.name) != 0)
        place++;
    if (place < recent_failures->failure_count)
        failure.count += failures[place].count;
    else if (place < RECENT_FAILURES_FAILURES)
        recent_failures->failure_count++;
    else
        place--;
    struct failure displaced = failures[place];
    memmove(failures + 1, failures, place * sizeof *failures);
    failures[0] = failure;
    return displaced;
}

void recent_failures_add_failure(struct recent_failures *recent_failures, const struct text *name,
                                 const char *error, size_t length, bool final) {
    struct failure failure = {.name = excerpt_new(name->bytes, name->length, EXCERPT_NAME),
                              .error = excerpt_new(error, length, EXCERPT_ERROR),
                              .time = nanos_read(CLOCK_REALTIME),
                              .count = 1,
                              .final = final};
    if (failure.name && failure.error) {
        pthread_mutex_lock(&recent_failures->lock);
        failure = put_first(recent_failures, failure);
        pthread_mutex_unlock(&recent_failures->lock);
    }
    free_failure(&failure);
}
