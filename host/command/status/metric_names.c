#include "host/command/status/metric_names.h"

#include "core/base/nanos.h"
#include "host/json/excerpt.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for adding */
static struct metric_name names[MAX_METRIC_NAMES];
static _Atomic unsigned name_count;

unsigned metric_names_add(const struct text *name) {
    char *label = excerpt_new(name->bytes, name->length, EXCERPT_NAME);
    if (!label) return NO_METRIC_NAME;
    pthread_mutex_lock(&lock);
    unsigned number = 0, count = name_count;
    while (number < count && strcmp(names[number].label, label) != 0) number++;
    if (number == count && count < MAX_METRIC_NAMES) {
        names[number] = (struct metric_name){label, .declared = nanos_read(CLOCK_REALTIME)};
        name_count++;
        label = NULL;
    }
    pthread_mutex_unlock(&lock);
    free(label);
    return number;
}

void metric_names_restore(unsigned number, const struct task_record *record) {
    if (number == NO_METRIC_NAME) return;
    struct metric_name *name = &names[number];
    pthread_mutex_lock(&lock);
    name->runs += (uint64_t)record->totals.runs;
    name->failures += (uint64_t)record->totals.failures;
    name->missed += (uint64_t)record->totals.missed;
    if (record->declared < name->declared / LSCHED_MICROSECOND)
        name->declared = record->declared * LSCHED_MICROSECOND;
    if (record->succeeded > name->succeeded / LSCHED_MICROSECOND)
        name->succeeded = record->succeeded * LSCHED_MICROSECOND;
    pthread_mutex_unlock(&lock);
}

void metric_names_count_missed(unsigned number, uint64_t runs) {
    if (number != NO_METRIC_NAME) names[number].missed += runs;
}

const struct metric_name *metric_names_list(unsigned *count) {
    *count = name_count;
    return names;
}
