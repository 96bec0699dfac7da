/* What the host keeps for one Lua state: the script's own, or a worker's. Only that state's thread
 * touches it, apart from the fields that are atomic or say otherwise. */
#ifndef HOST_JOB_STATE_H
#define HOST_JOB_STATE_H

#include "core/base/spinlock.h"
#include "core/lsched.h"
#include "host/base/map.h"
#include "host/base/text.h"
#include "host/job/closure_template.h"
#include "host/job/job_name.h"
#include "host/job/job_table.h"

#include <pthread.h>

struct line_stream {
    FILE *file;
    char *buffer;
};

/* See late_warnings.c. */
struct recent_runs {
    lsched_nanos busy_since, last_stop;
    lsched_id last_id;
    struct text *slow_job; /* the last one that ran for long, and when it stopped */
    lsched_id slow_id;
    lsched_nanos slow_until;
};

struct state {
    struct host *host;
    struct scheduler *scheduler; /* whose worker this is; NULL for the root */
    lsched_place place;
    bool owned; /* the host may replace the standard library's unsafe functions */

    lua_State *main;
    lua_State *L; /* the host's own coroutine, for work between runs; NULL while closed */
    size_t memory, memory_limit; /* a worker's; the limit holds only while a job's own code runs */
    void *arena;                 /* a worker's */
    struct line_stream out, err; /* a worker's */

    /* As the home of jobs. */
    struct job_table job_table;
    struct templates templates;
    struct gathering *gathering;
    uint64_t epoch; /* moves whenever this state's own code may have run, or a copy is taken */
    uint32_t last_worker; /* counts the turns that groups have taken */
    uint64_t batches;     /* ever begun */
    int planning;         /* batches in progress, during which no job is drained */
    struct map reported;  /* originals whose hidden change has had its error */
    struct name_cache names;

    /* As a place where jobs run. */
    _Atomic(struct activation *) current; /* read by this thread's signal handler */
    struct activation *spare_activations;
    int spare_count, nesting;
    int updating;           /* calls of store:update in progress, which must not wait */
    struct snapshot *hot;   /* observed: the last one that a job ran from */
    lua_State *hot_objects; /* holds its copy's objects, and never runs */
    bool hot_patched;
    struct recent_runs recent_runs;
    const struct scheduler
        *parked_with_snapshot_run; /* a run of its was out when the script parked */

    /* For interrupts. */
    struct state *claimed_before;
    struct spinlock thread_lock; /* guards the next two */
    pthread_t thread;
    _Atomic bool has_thread;
    _Atomic bool script_interrupted;
    _Atomic int parked;                 /* the script is in sched.run, or has ended */
    _Atomic(lua_State *) script_thread; /* the coroutine that the script is in */
    _Atomic int child;                  /* the process that os.execute is waiting for */
    lsched_nanos script_interrupted_at;

    _Atomic uint64_t waits; /* odd while the script is in one */
};

/* NULL before state_attach and after state_detach. */
struct state *state_find(lua_State *L);

/* Raises once the state is closing. */
struct state *state_of(lua_State *L);

void state_attach(lua_State *L, struct state *state);
void state_detach(lua_State *L);

/* Frees what the structure holds in C, once its Lua state has closed or is closing. */
void state_free(struct state *state);

/* Calls `function` on `state->L` with `argument` as a light userdata, followed by the top
 * `values` of that stack. After a failure the error is on top, and the caller pops it. */
bool state_protect(struct state *state, lua_CFunction function, void *argument, int values);

/* As state_protect, and logs a failure as "cannot <doing>". */
bool state_attempt(struct state *state, lua_CFunction function, void *argument, const char *doing);

/* Wakes the state's thread if it is blocked in a wait. Any thread. */
void state_wake(struct state *state);

#endif
