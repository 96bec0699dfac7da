/* Calls from the application's threads to the functions that a background script has returned.
 *
 * A call lives on its caller's stack. The script's thread takes it, submits a job, and answers when
 * that is done. The caller may have given up by then, so the script knows a call by its serial. */
#ifndef HOST_EMBED_CALLS_H
#define HOST_EMBED_CALLS_H

#include "host/job/host.h"

#include <sys/queue.h>

struct calls {
    pthread_mutex_t lock; /* guards the rest. It is taken after the script's */
    TAILQ_HEAD(, pending_call) pending;
    uint64_t last_serial;
    _Atomic size_t untaken;
    struct host *host;   /* the one to take them */
    const char *refusal; /* why it never will, or NULL */
};

void calls_open(struct calls *calls);
void calls_close(struct calls *calls);

/* As lsched_script_call. */
enum lsched_call_status calls_make(struct calls *calls, const char *name,
                                   const struct lsched_value *arguments, size_t count,
                                   lsched_nanos timeout, struct lsched_reply *reply);

/* Calls that have not been taken are for this host from now on. */
void calls_direct(struct calls *calls, struct host *host);

/* If they are for that host, they get this static text as LSCHED_CALL_NOT_FOUND. */
void calls_refuse(struct calls *calls, const struct host *host, const char *why);

/* On the host's own thread: starts a job for each. `functions` is the stack index of their table.
 */
void calls_take(lua_State *L, struct calls *calls, struct host *host, int functions);

/* Before the host closes: fails those that it took and has not answered. */
void calls_forget(struct calls *calls, const struct host *host);

#endif
