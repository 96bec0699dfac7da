/* Jobs of one home that are placed together. Until the batch ends, none of them runs: each waits at
 * home or is held. Nor does the job table release any of them; see job_table_drain. */
#ifndef HOST_DISPATCH_BATCH_H
#define HOST_DISPATCH_BATCH_H

#include "host/copy/copy.h"
#include "host/job/job.h"

struct member {
    struct job *job; /* NULL for a value */
    uint32_t candidate;
    bool follows; /* its candidate is an earlier member's, of the same template */
    bool held;
    bool untouchable; /* counts in the decision, which changes nothing for it */
};

struct batch {
    struct state *state;
    struct scheduler *scheduler;
    int box; /* its stack index where it was begun */
    uint64_t serial;
    lsched_id keep_open;
    bool live;
    VECTOR(struct member) members;
    VECTOR(struct candidate) candidates;
    VECTOR(struct text *) reasons;
    struct map reason_by_cause;
    struct pinned_group **pinned_groups; /* by worker */
    int workers;
    bool short_of_threads, pins_at_first_run;
    uint32_t group_count, groups_placed;
};

/* Pushes the batch, closed with the calling C function. A job that is still held then goes home. */
struct batch *batch_begin(lua_State *L, struct state *state, struct scheduler *scheduler);

/* Makes room for one batch_add, which cannot fail. */
void batch_reserve(lua_State *L, struct batch *batch);
struct member *batch_add(struct batch *batch, struct job *job, struct candidate candidate,
                         bool held);

/* Pops a value that counts in the decision, and is not a job. */
void batch_add_value(lua_State *L, struct batch *batch, struct candidate candidate);

/* For a dry run: gives each job its placement and the reason, and leaves it where it is. */
void batch_explain(lua_State *L, struct batch *batch, bool live);

/* Decides, sends each job to its place, and pays for the time since `start` from the budget. False
 * if their captures are more than that can pay for, so that they all wait at home as before.
 * `source` is as in a plan_request. May leave more on the stack. */
bool batch_move(lua_State *L, struct batch *batch, int source, enum stage stage,
                lsched_nanos start);

#endif
