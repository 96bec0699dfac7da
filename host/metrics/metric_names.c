#include "host/metrics/metric_names.h"

#include "core/base/nanos.h"
#include "host/base/excerpt.h"

#include <stdlib.h>
#include <string.h>

unsigned metric_names_add(struct metric_names *names, const struct text *name) {
    char *label = excerpt_new(name->bytes, name->length, EXCERPT_NAME);
    if (!label) return NO_METRIC_NAME;
    pthread_mutex_lock(&names->lock);
    unsigned number = 0, count = names->count;
    while (number < count && strcmp(names->list[number].label, label) != 0) number++;
    if (number == count && count < MAX_METRIC_NAMES) {
        names->list[number] = (struct metric_name){label, .declared = nanos_read(CLOCK_REALTIME)};
        names->count++;
        label = NULL;
    }
    pthread_mutex_unlock(&names->lock);
    free(label);
    return number;
}

void metric_names_restore(struct metric_names *names, const struct text *task,
                          const struct task_record *record) {
    unsigned number = metric_names_add(names, task);
    if (number == NO_METRIC_NAME) return;
    struct metric_name *name = &names->list[number];
    pthread_mutex_lock(&names->lock);
    name->runs += (uint64_t)record->totals.runs;
    name->failures += (uint64_t)record->totals.failures;
    name->missed += (uint64_t)record->totals.missed;
    if (record->declared < name->declared / LSCHED_MICROSECOND)
        name->declared = record->declared * LSCHED_MICROSECOND;
    if (record->succeeded > name->succeeded / LSCHED_MICROSECOND)
        name->succeeded = record->succeeded * LSCHED_MICROSECOND;
    pthread_mutex_unlock(&names->lock);
}

void metric_names_close(struct metric_names *names) {
    for (unsigned i = 0; i < names->count; i++) free(names->list[i].label);
    pthread_mutex_destroy(&names->lock);
}
