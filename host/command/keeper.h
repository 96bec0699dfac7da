/* Runs the script, and answers signals on a thread of its own until every edition has ended.
 *
 * SIGHUP loads a new edition beside the current one, and retires that if the load succeeds.
 *
 * The first SIGINT or SIGTERM starts nothing new and lets runs finish within the grace period. The
 * second, or the end of that period, interrupts them. What still runs a little later is reported,
 * and the process exits without it. */
#ifndef COMMAND_KEEPER_H
#define COMMAND_KEEPER_H

#include "command/usage.h"

/* False if a script raised an error, a failure went uncollected or runs had to be interrupted. */
bool keeper_run(const struct invocation *invocation);

#endif
