/* Takes what jobs have stored through proxies (see store_log.h) to the originals at home. */
#ifndef HOST_DISPATCH_LOGGED_STORES_H
#define HOST_DISPATCH_LOGGED_STORES_H

#include "host/job/activation.h"

struct dispatch_state;

/* On the worker, as the run ends. False, with an error on the state's stack, if it fails. */
bool logged_stores_send(struct activation *activation);

/* At home, for a job that is about to be lent. */
void logged_stores_expect(lua_State *L, struct state *home, struct job *job);

/* A live script could read the tables that such jobs store into. So home does nothing else until
 * their runs are over, just as if it ran them itself. Cannot raise. */
void logged_stores_await(struct state *home);

/* As the state closes: frees the stores that have not been applied. */
void logged_stores_discard(struct dispatch_state *state);

#endif
