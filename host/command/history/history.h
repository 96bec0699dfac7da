/* --state: records the runs of named tasks, with what they print and log, and keeps those tasks for
 * the next process. With --listen, what runs print and log also goes to the status page. One for
 * the whole process. */
#ifndef HOST_HISTORY_HISTORY_H
#define HOST_HISTORY_HISTORY_H

#include "host/command/arguments.h"
#include "host/command/history/state_database.h"
#include "host/vm/host_setup.h"

/* Once, before the first host. False if the state must not be used, which it has then reported.
 * A database that is merely away is no failure; if it turns out later that it must not be used, the
 * host is stopped. */
bool history_start(const struct invocation *invocation);

/* Has a host's runs recorded, if history has started. */
void history_listen(struct host_setup *setup);

/* NULL without --state. */
const struct state_database *history_database(void);

/* NULL without --state. It lasts as long as the process. */
struct recorder *history_recorder(void);

/* Writes what it can within `limit`, and records nothing more. `exit` does so too. */
void history_stop(lsched_nanos limit);
#define HISTORY_EXIT_GRACE (3 * LSCHED_SECOND)

#endif
