/* How the log, hooks, status and history hear of runs. Listeners are called on the run's own
 * thread, with no lock held, and make no Lua call. */
#ifndef HOST_JOB_RUN_EVENT_H
#define HOST_JOB_RUN_EVENT_H

#include "core/lsched.h"
#include "host/base/text.h"

#include <string.h>

struct job;

enum run_outcome { RUN_SUCCEEDED, RUN_FAILED, RUN_INTERRUPTED };

struct run_event {
    struct job *job;
    struct lsched_run *run; /* NULL if the job was given up between runs, on any thread */
    lsched_nanos began;
    enum run_outcome outcome;
    bool body_ran;                  /* false if it failed before the job's own function began */
    bool will_retry, ends_task;     /* if it failed */
    uint32_t attempt, attempts;     /* from 1 */
    struct text *error, *traceback; /* either may be NULL; the event holds a reference */
};

struct run_listener {
    void (*began)(struct run_listener *listener, const struct run_event *event); /* optional */
    void (*ended)(struct run_listener *listener, const struct run_event *event);
    struct run_listener *next;
};

static inline void run_event_began(struct run_listener *listener, const struct run_event *event) {
    for (; listener; listener = listener->next)
        if (listener->began) listener->began(listener, event);
}

/* Releases the event's texts. */
static inline void run_event_ended(struct run_listener *listener, struct run_event *event) {
    for (; listener; listener = listener->next) listener->ended(listener, event);
    if (!event->error && !event->traceback) return;
    text_release(event->error);
    text_release(event->traceback);
    event->error = event->traceback = NULL;
}

/* For a run that did not succeed. */
static inline const char *run_event_error(const struct run_event *event, size_t *length) {
    static const char LOST[] = "its error could not be kept, for want of memory or a thread";
    *length = event->error ? event->error->length : sizeof LOST - 1;
    return event->error ? event->error->bytes : LOST;
}

/* Without the host's own frames, which are all that a command's has. NULL if there are no others.
 */
static inline const char *run_event_traceback(const struct run_event *event, size_t *length) {
    static const char BOTTOM[] = "\n\t[C]: in ?";
    if (!event->traceback) return NULL;
    const char *bytes = event->traceback->bytes;
    size_t bottom = sizeof BOTTOM - 1;
    *length = event->traceback->length;
    while (*length > bottom && memcmp(bytes + *length - bottom, BOTTOM, bottom) == 0)
        *length -= bottom;
    return memchr(bytes, '\n', *length) ? bytes : NULL;
}

#endif
