/* Calls from the application's threads, on their way to a background script. No Lua call is made.
 *
 * A call lives on its caller's stack. The script's thread takes it, starts a job, and answers when
 * that has ended. The caller may have given up by then, so the script knows a call by its serial.
 */
#ifndef HOST_EMBED_CALLS_H
#define HOST_EMBED_CALLS_H

#include "host/job/host.h"

#include <sys/queue.h>

#define CALL_TIMED_OUT_MESSAGE "the call took longer than its timeout"

struct call_request {
    uint64_t serial;
    const char *name;
    const struct lsched_value *arguments;
    size_t count;
    lsched_nanos deadline;
};

struct call_answer {
    enum lsched_call_status status;
    struct lsched_reply reply;
};

struct calls {
    pthread_mutex_t lock; /* guards the rest. It is taken after the script's */
    TAILQ_HEAD(, pending_call) pending;
    uint64_t last_serial;
    _Atomic size_t untaken;
    struct host *host;   /* the host that is to take the calls */
    const char *refusal; /* why that host will take none, or NULL */
};

void calls_open(struct calls *calls);
void calls_close(struct calls *calls);

/* As lsched_script_call. */
enum lsched_call_status calls_make(struct calls *calls, const char *name,
                                   const struct lsched_value *arguments, size_t count,
                                   lsched_nanos timeout, struct lsched_reply *reply);

/* Calls that have not been taken are for this host from now on. */
void calls_direct(struct calls *calls, struct host *host);

/* If calls are directed to that host, each gets LSCHED_CALL_NOT_FOUND with this static text. */
void calls_refuse(struct calls *calls, const struct host *host, const char *why);

/* ---- For the host ---- */

/* The oldest call that waits for that host, or NULL. The request lasts until calls_note_job or
 * calls_answer is called for it. */
const struct call_request *calls_take(struct calls *calls, const struct host *host);

/* The request has been read. `job` is NULL until it has one, to be cancelled if the caller goes. */
void calls_note_job(struct calls *calls, uint64_t serial, struct job *job);

/* Takes the reply's memory. Each call that is taken must be answered before its host closes. */
void calls_answer(struct calls *calls, uint64_t serial, struct call_answer answer);

#endif
