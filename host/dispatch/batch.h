/* Jobs of one home that are placed together. Until the batch ends, none of them runs: each waits at
 * home or is held. Nor does the job table release any of them; see job_table_drain. */
#ifndef HOST_DISPATCH_BATCH_H
#define HOST_DISPATCH_BATCH_H

#include "host/copy/allowance.h"
#include "host/copy/copy.h"
#include "host/job/job.h"

struct member {
    struct job *job; /* NULL for a value */
    uint32_t candidate;
    bool follows; /* its candidate is an earlier member's, of the same template */
    bool held;
    bool is_bystander; /* counts in the decision, which changes nothing for it */
};

/* So many one-shots that, if they are quick, they cost more to move than to run. */
enum { BATCH_FLOOD = 2000 };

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
    bool may_be_quick;       /* none of its jobs has had the chance to turn out slow */
    bool is_flood_of_stores; /* batch_move has kept it home until one does */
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

/* Decides, and pushes the originals. False, with nothing decided, if the allowance runs out. */
bool batch_plan(lua_State *L, struct batch *batch, int source, bool live,
                struct allowance *allowance);

/* Gives the member's job its placement, and the reason. */
void batch_record_verdict(lua_State *L, struct batch *batch, const struct snapshot *snapshot,
                          const struct member *member);

/* Makes it a job at home, where it is put back if it is held. */
void batch_keep_home(struct job *job, bool held);

static inline struct candidate *verdict_of(const struct batch *batch, const struct member *member) {
    return &batch->candidates.items[member->candidate];
}

#define FOR_EACH_MEMBER(name, batch)                                                               \
    for (struct member * (name) = (batch)->members.items;                                          \
         (name) && (name) < (batch)->members.items + (batch)->members.count; (name)++)

#endif
