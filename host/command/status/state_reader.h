/* Reads --state on a thread of its own: first the earlier runs, and then what the page asks for. */
#ifndef HOST_STATUS_STATE_READER_H
#define HOST_STATUS_STATE_READER_H

#include "core/history/tables.h"
#include "host/command/history/state_database.h"

/* `started` is when this process did. False if there is no thread or descriptor to be had. */
bool state_reader_start(const struct state_database *database, epoch_micros started);

/* Does nothing unless it has started. */
void state_reader_stop(void);

struct state_answer {
    struct run_copy *runs;    /* for the caller to free */
    char error[DB_TEXT_SIZE]; /* empty unless it failed */
};

/* One thread's. False if there is no answer by `deadline`; the reading then goes on, and the same
 * query gets its answer later. */
bool state_reader_ask(const struct run_query *query, lsched_nanos deadline,
                      struct state_answer *answer);

#endif
