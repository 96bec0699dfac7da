/* The runs that could not be recorded, summed up for the log in bounded space. Zeroed, there are
 * none. */
#ifndef CORE_HISTORY_LOSSES_H
#define CORE_HISTORY_LOSSES_H

#include "core/history/records.h"

enum { LOSSES_NAMED = 10, LOSSES_NAME_SIZE = 200 };

struct losses {
    uint64_t runs;
    epoch_micros first; /* the earliest start */
    epoch_micros last;  /* the latest start */
    struct {
        char name[LOSSES_NAME_SIZE];
        uint64_t runs;
    } tasks[LOSSES_NAMED];
};

void losses_add(struct losses *losses, const char *task, epoch_micros started);

/* As in `3 runs that started from ... to ...: 2 of "a", 1 of "b"`. */
enum { LOSSES_TEXT_SIZE = (LOSSES_NAMED + 1) * (LOSSES_NAME_SIZE + 40) };
void losses_describe(const struct losses *losses, char text[LOSSES_TEXT_SIZE]);

#endif
