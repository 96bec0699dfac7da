/* The end of what a run has printed, in bounded memory. Zeroed, it is empty. */
#ifndef CORE_HISTORY_OUTPUT_TAIL_H
#define CORE_HISTORY_OUTPUT_TAIL_H

#include "core/history/records.h"

struct output_tail {
    char *bytes; /* for its owner to free */
    size_t size, room;
    int64_t printed;
};

/* Out of memory it still holds the end of the output, only less of it. */
void output_tail_add(struct output_tail *tail, const char *bytes, size_t size);

/* Sets the record's output, which lasts until the tail changes. */
void output_tail_lend(const struct output_tail *tail, struct run_record *record);

#endif
