/* How a history words the end of a run. */
#ifndef HOST_HISTORY_OUTCOME_H
#define HOST_HISTORY_OUTCOME_H

#include "core/history/records.h"
#include "host/job/run_event.h"

static inline enum history_outcome history_outcome_of(const struct run_event *event) {
    static const enum history_outcome OUTCOMES[] = {[RUN_SUCCEEDED] = HISTORY_SUCCEEDED,
                                                    [RUN_FAILED] = HISTORY_FAILED,
                                                    [RUN_INTERRUPTED] = HISTORY_INTERRUPTED};
    return OUTCOMES[event->outcome];
}

#endif
