/* SIGINT and SIGTERM. The first starts nothing new and lets runs finish within the grace period.
 * The second, or the end of that period, interrupts them. What still runs a little later is
 * reported, and the process exits without it. */
#ifndef COMMAND_SIGNALS_H
#define COMMAND_SIGNALS_H

#include "runtime/host.h"

void signals_start(lua_State *L, struct host *host);

/* Call before the host closes. False if runs had to be interrupted. */
bool signals_stop(void);

#endif
