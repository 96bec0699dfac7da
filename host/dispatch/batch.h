/* Jobs of one home that are placed together. None of them runs meanwhile: each is at home, or held
 * until the party ends. Nor is any drained. */
#ifndef HOST_DISPATCH_BATCH_H
#define HOST_DISPATCH_BATCH_H

#include "host/copy/copy.h"
#include "host/job/job.h"

struct member {
    struct job *job; /* NULL for a value */
    uint32_t candidate;
    bool follows; /* its candidate is an earlier member's, of the same stencil */
    bool held;
    bool untouchable; /* counts in the decision, which changes nothing for it */
};

struct party {
    struct state *state;
    struct scheduler *scheduler;
    int box; /* its stack index where it was begun */
    uint64_t serial;
    bool live;
    VECTOR(struct member) members;
    VECTOR(struct candidate) candidates;
    VECTOR(struct text *) reasons;
    struct map reason_by_cause;
    struct colony **colonies; /* by worker */
    int workers;
    bool short_of_threads;
    uint32_t group_count, groups_placed;
};

/* Pushes the party, closed with the calling C function. A job that is still held then goes home. */
struct party *party_begin(lua_State *L, struct state *state, struct scheduler *scheduler);

/* Makes room for one party_add, which cannot fail. */
void party_reserve(lua_State *L, struct party *party);
struct member *party_add(struct party *party, struct job *job, struct candidate candidate,
                         bool held);

/* Pops a value that counts in the decision, and is not a job. */
void party_add_value(lua_State *L, struct party *party, struct candidate candidate);

/* Decides, and pushes the originals. */
const struct copy *party_plan(lua_State *L, struct party *party, int source, bool live);

/* For a rehearsal: gives each job its placement and the reason, and leaves it where it is. */
void party_explain(lua_State *L, struct party *party, int originals);

/* Sends each job to its place. */
void party_leave(lua_State *L, struct party *party, int originals, enum stage stage);

#endif
