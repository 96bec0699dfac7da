/* Follows a script as it loads, which is until it ends or first waits. The tasks that it schedules
 * meanwhile are its declared tasks. If it is on trial, beside the script that it may replace, they
 * are frozen. */
#ifndef HOST_RELOAD_LOADING_H
#define HOST_RELOAD_LOADING_H

#include "host/reload/reload.h"

/* A script that takes longer than this to load cannot replace another, nor be replaced. */
#define LOAD_LIMIT (30 * LSCHED_SECOND)

/* Why a reload is refused if the new script has `starved`. */
#define LOADING_STARVED "there are not enough threads, descriptors or memory for both scripts"

/* Why a reload is refused if the old script is no longer `replaceable`. */
#define LOADING_OVERRAN                                                                            \
    "the running script never finished loading; have it call sched.sleep or sched.poll"

/* The caller sets the fields from `on_end` to `began`, and zeroes the rest. */
struct loading {
    struct reload_hooks hooks;               /* first, so that it leads here */
    bool (*on_end)(struct loading *loading); /* on the script's thread; false interrupts it */
    struct reload *reload;
    bool on_trial;
    bool replaceable; /* if not, it remembers no task */
    lsched_nanos began;

    struct declared_tasks declared;
    struct identity_cache identities;
    bool ended;
    bool starved; /* on trial, it has lost a task for want of a worker or memory */
};

/* Before the host's script is called. */
void loading_begin(struct loading *loading, struct host *host);

/* Once it has returned. Does nothing if a wait has ended the loading. */
void loading_end(struct loading *loading, struct host *host);

#endif
