/* Turns SIGINT, SIGTERM and SIGHUP into requests, for one thread to wait for. */
#ifndef HOST_COMMAND_SIGNALS_H
#define HOST_COMMAND_SIGNALS_H

#include "core/lsched.h"

struct requests {
    unsigned stops;
    bool reload;
};

/* False, with errno set, if there is no descriptor for it. */
bool signals_catch(void);

/* From now on SIGINT and SIGTERM end the process. */
void signals_release(void);

/* Returns the requests since the last call, after waiting for one, for signals_wake or until
 * `deadline`. A SIGHUP that comes of losing the terminal is a request to stop. */
struct requests signals_await(lsched_nanos deadline);

/* Any thread, even before signals_catch. Does what SIGHUP does. */
void signals_request_reload(void);

/* Any thread. */
void signals_wake(void);

#endif
