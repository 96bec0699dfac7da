/* One load of the script, from a new Lua state to its closing, on one thread.
 *
 * The script is *loading* until it ends or first waits. A wait for a program, or for tasks that are
 * due at once, is still part of that. The tasks that it schedules meanwhile are its manifest. If it
 * is on trial they are held, except for those that it waits for. */
#ifndef COMMAND_EDITION_H
#define COMMAND_EDITION_H

#include "command/manifest.h"
#include "command/usage.h"
#include "runtime/reload_hooks.h"

/* A script that takes longer than this to load cannot replace another, nor be replaced. */
#define LOAD_LIMIT (30 * LSCHED_SECOND)

struct edition;

/* Called on the edition's thread, in this order. */
struct edition_events {
    void (*opened)(struct edition *edition, struct host *host);
    /* It has loaded. False if it is not to go on. `manifest` no longer changes. */
    bool (*loaded)(struct edition *edition);
    void (*failed)(void *edition, const char *why); /* at any point */
    void (*closing)(struct edition *edition);       /* its host is about to go */
};

struct edition {
    struct reload_hooks hooks; /* first, so that it leads here */
    const struct invocation *invocation;
    const struct edition_events *events;
    struct stores *stores;
    bool on_trial;
    bool repeatable; /* or it cannot be reloaded, and needs no manifest */
    lsched_nanos began;

    struct manifest manifest;
    bool overran;                   /* it never finished loading, and has no manifest */
    _Atomic bool awaits_late_heirs; /* see succession.h */

    pthread_mutex_t ending; /* held while the loading ends */
    _Atomic bool loading;
    _Atomic bool ran_jobs; /* as part of loading */
    _Atomic bool starved;  /* on trial, it has lost a task for want of a worker or memory */
    bool refused;
    lsched_nanos loaded_at;
    uint32_t late_calls; /* that the script itself has made since, to schedule a task */
};

/* The caller sets the first group of fields but the hooks, and zeroes the rest. Returns once the
 * state has closed. False if the script raised an error or a failure went uncollected. */
bool edition_run(struct edition *edition);

#endif
