#include "core/history/losses.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

void losses_add(struct losses *losses, const char *task, epoch_micros started) {
    if (losses->runs++ == 0 || started < losses->first) losses->first = started;
    if (started > losses->last) losses->last = started;
    for (int i = 0; i < LOSSES_NAMED; i++) {
        char *name = losses->tasks[i].name;
        if (!losses->tasks[i].runs) snprintf(name, LOSSES_NAME_SIZE, "%s", task);
        if (strncmp(name, task, LOSSES_NAME_SIZE - 1) != 0) continue;
        losses->tasks[i].runs++;
        return;
    }
}

static char *put_time(char *text, const char *before, epoch_micros time) {
    enum { TIME_SIZE = 32 };
    time_t seconds = time / CIVIL_MICROS;
    text = stpcpy(text, before);
    return text + strftime(text, TIME_SIZE, "%FT%T%z", localtime_r(&seconds, &(struct tm){0}));
}

void losses_describe(const struct losses *losses, char text[LOSSES_TEXT_SIZE]) {
    text += sprintf(text, "%" PRIu64 " run%s", losses->runs, losses->runs == 1 ? "" : "s");
    text = put_time(put_time(text, " that started from ", losses->first), " to ", losses->last);
    uint64_t others = losses->runs;
    for (int i = 0; i < LOSSES_NAMED && losses->tasks[i].runs; i++) {
        text += sprintf(text, "%s %" PRIu64 " of \"%s\"", i ? "," : ":", losses->tasks[i].runs,
                        losses->tasks[i].name);
        others -= losses->tasks[i].runs;
    }
    if (others) sprintf(text, ", %" PRIu64 " of other tasks", others);
}
