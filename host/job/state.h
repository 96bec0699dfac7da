/* A Lua state as the home of jobs, and as a place where they run. Only that state's thread touches
 * it, apart from the fields that are atomic. */
#ifndef HOST_JOB_STATE_H
#define HOST_JOB_STATE_H

#include "host/job/group_lock.h"
#include "host/vm/vm.h"

/* See wait.h. */
struct waits {
    bool dispatches;        /* the dispatcher wants its before_wait and after_turn */
    int nesting;            /* of waits that are running other jobs */
    int updating;           /* calls of store:update in progress, which must not wait */
    lua_State *spares;      /* holds finished waits for reuse, and never runs */
    _Atomic int parked;     /* the script is in sched.run, or has ended */
    _Atomic uint64_t count; /* goes up as a wait of the script begins or ends, so is odd in one */
};

struct state {
    struct vm vm;
    struct host *host;
    struct scheduler *scheduler; /* whose worker this is; NULL for the root */
    struct waits waits;
    struct group_holder group_holder; /* its `next` is under the group lock */
    uint64_t epoch;                   /* goes up whenever code may have changed its Lua values */

    /* Each belongs to the file that declares it. */
    struct job_table *job_table;
    struct templates *templates;
    struct call_sites *call_sites;
    struct tombstones *tombstones;
    struct activations *activations;
    struct recent_runs *recent_runs;
    struct dispatch_state *dispatch;
};

/* NULL unless the Lua state is attached to one. */
static inline struct state *state_find(lua_State *L) {
    return (struct state *)vm_find(L);
}

/* Raises once the state is closing. */
struct state *state_of(lua_State *L);

/* The run whose code is running, or NULL. */
static inline struct activation *state_current(const struct state *state) {
    return (struct activation *)atomic_load_explicit(&state->vm.interrupts.run,
                                                     memory_order_relaxed);
}

/* Calls `function` on `vm.L` with `argument` as a light userdata, followed by the top `values` of
 * that stack. After a failure the error is on top, and the caller pops it. */
bool state_protect(struct state *state, lua_CFunction function, void *argument, int values);

/* As state_protect, but is not interrupted, and logs a failure as "cannot <doing>". */
bool state_attempt(struct state *state, lua_CFunction function, void *argument, const char *doing);

/* As state_attempt, for work that changes none of the script's values. */
bool state_inspect(struct state *state, lua_CFunction function, void *argument, const char *doing);

#endif
