#include "host/command/status/recent_failures.h"

#include "host/command/status/excerpt.h"

#include <stdlib.h>
#include <string.h>

void journal_init(struct journal *journal) {
    *journal = (struct journal){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static void free_failure(struct failure *failure) {
    free(failure->name);
    free(failure->error);
}

void journal_free(struct journal *journal) {
    for (unsigned i = 0; i < journal->name_count; i++) free(journal->names[i]);
    for (unsigned i = 0; i < journal->failure_count; i++) free_failure(&journal->failures[i]);
    pthread_mutex_destroy(&journal->lock);
}

unsigned journal_number(struct journal *journal, const struct text *name) {
    char *label = excerpt_new(name->bytes, name->length, EXCERPT_NAME);
    if (!label) return JOURNAL_UNNUMBERED;
    pthread_mutex_lock(&journal->lock);
    unsigned number = 0, count = journal->name_count;
    while (number < count && strcmp(journal->names[number], label) != 0) number++;
    if (number == count && count < TALLY_NAMES) {
        journal->names[number] = label;
        journal->declared[number] = nanos_read(CLOCK_REALTIME);
        journal->name_count++;
        label = NULL;
    }
    pthread_mutex_unlock(&journal->lock);
    free(label);
    return number;
}

/* Puts `failure` first, and returns the one that made way for it, which may be empty. */
static struct failure put_first(struct journal *journal, struct failure failure) {
    struct failure *failures = journal->failures;
    unsigned place = 0;
    while (place < journal->failure_count && strcmp(failures[place].name, failure.name) != 0)
        place++;
    if (place < journal->failure_count)
        failure.count += failures[place].count;
    else if (place < JOURNAL_FAILURES)
        journal->failure_count++;
    else
        place--;
    struct failure displaced = failures[place];
    memmove(failures + 1, failures, place * sizeof *failures);
    failures[0] = failure;
    return displaced;
}

void journal_add_failure(struct journal *journal, const struct text *name, const char *error,
                         size_t length, bool final) {
    struct failure failure = {.name = excerpt_new(name->bytes, name->length, EXCERPT_NAME),
                              .error = excerpt_new(error, length, EXCERPT_ERROR),
                              .time = nanos_read(CLOCK_REALTIME),
                              .count = 1,
                              .final = final};
    if (failure.name && failure.error) {
        pthread_mutex_lock(&journal->lock);
        failure = put_first(journal, failure);
        pthread_mutex_unlock(&journal->lock);
    }
    free_failure(&failure);
}
