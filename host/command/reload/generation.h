/* One load of the script, from a new Lua state to its closing, on one thread.
 *
 * The script is *loading* until it ends or first waits. The tasks that it schedules meanwhile are
 * its declared tasks. If it is on trial, beside the script that it may replace, they are frozen. */
#ifndef HOST_RELOAD_GENERATION_H
#define HOST_RELOAD_GENERATION_H

#include "host/command/arguments.h"
#include "host/command/reload/declared_tasks.h"

/* A script that takes longer than this to load cannot replace another, nor be replaced. */
#define LOAD_LIMIT (30 * LSCHED_SECOND)

struct generation;

/* Called on the generation's thread, in this order. */
struct generation_events {
    void (*opened)(struct generation *generation, struct host *host);
    bool (*loaded)(struct generation *generation);     /* false if it is not to go on */
    void (*failed)(void *generation, const char *why); /* at any point */
    void (*closing)(struct generation *generation);    /* its host is about to go */
};

struct generation {
    struct reload_hooks hooks; /* first, so that it leads here */
    const struct invocation *invocation;
    const struct generation_events *events;
    struct stores *stores;
    bool on_trial;
    bool repeatable; /* or it cannot be reloaded, and remembers no task */
    lsched_nanos began;

    struct declared_tasks declared;
    struct identity_cache identities;
    bool loaded, refused;
    bool overran; /* it never finished loading, and remembers no task */
    bool starved; /* on trial, it has lost a task for want of a worker or memory */
};

/* The caller sets the first group of fields but the hooks, and zeroes the rest. Returns once the
 * state has closed. False if the script raised an error or a failure went uncollected. */
bool generation_run(struct generation *generation);

#endif
