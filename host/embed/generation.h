/* A background script, and each load of it: a Lua state with a thread of its own, which runs the
 * script, serves its tasks and calls, and closes the state once it is told to end. */
#ifndef HOST_EMBED_GENERATION_H
#define HOST_EMBED_GENERATION_H

#include "host/api/shared_store.h"
#include "host/embed/calls.h"
#include "host/job/group_lock.h"
#include "host/metrics/script_stats.h"
#include "host/reload/loading.h"

/* A generation's progress. It goes back only from IDLE to LOADED, for a call. */
enum phase {
    PHASE_LOADING,
    PHASE_LOADED,
    PHASE_IDLE,     /* its script has ended, and it has no task */
    PHASE_FINISHED, /* it is idle, and takes no call */
    PHASE_CLOSED,
};

struct generation {
    struct loading loading; /* first, so that it leads here */
    lsched_script *script;
    struct generation *next;
    lua_State *L;
    struct host *host; /* NULL once it is closing */
    pthread_t thread;
    enum phase phase;  /* changed only by its thread */
    bool has_loaded;   /* so its declared tasks are known */
    bool is_abandoned; /* its script raised, or took too long to load */
    _Atomic bool must_end;
};

struct lsched_script {
    struct reload reload; /* first, so that it leads here */
    struct host_setup setup;
    struct script_stats script_stats;
    struct stores stores;
    struct group_lock groups;
    struct calls calls;
    _Atomic bool stuck;
    bool has_file; /* the name is its path */

    pthread_mutex_t reloading; /* held for a whole reload, and taken first */
    lsched *timers;            /* from the first reload on, for one task that advances `reload` */
    lsched_id advancing;
    _Atomic bool is_closing;

    pthread_mutex_t lock; /* guards the rest and the generations; taken before that of `reload` */
    pthread_cond_t changed;
    struct generation *generations, *current, *trial;
    bool failed;

    char name[];
};

/* Compiles `text`, or the script's file if that is NULL, and starts to run it: on trial, unless it
 * is the first. False if it cannot, and the reason has been logged. */
bool generation_start(lsched_script *script, const char *text);

/* Joins its thread. */
void generation_free(struct generation *generation);

/* Logs why a reload has failed. */
void generation_refuse_reload(lsched_script *script, const char *why);

/* ---- These need the script's lock ---- */

/* Tells it to end, as script_stop does. */
void generation_stop(struct generation *generation, bool interrupt_runs);

/* Gives up its script and tasks as failed, and logs why. */
void generation_abandon(struct generation *generation, const char *why);

#endif
