/* The jobs whose home a state is, and their handles there. Only that state's thread may call.
 *
 * A finaliser would double the cost of a task, so a handle at home has none: it names a slot, and
 * the job table holds the reference. When the job has ended and is drained,
 *  - if nothing holds the handle, the job is let go;
 *  - if there is little to tell, that is written in the handle, which becomes a tombstone;
 *  - otherwise the job keeps its slot, and the handle gets a finaliser whose finaliser frees it.
 *
 * A handle's first user value is its function while the job is live, and later its results. The
 * job table anchors the handle for the function's sake, and so only weakly if there is a template.
 */
#ifndef HOST_JOB_JOB_TABLE_H
#define HOST_JOB_JOB_TABLE_H

#include "host/base/shareable.h"

struct job;
struct state;
struct closure_template;
struct text;

enum {
    HANDLE_CONTENTS = 1,
    HANDLE_NAME_OR_FINALISER,
    HANDLE_USER_VALUES = HANDLE_NAME_OR_FINALISER
};

/* What a slot holds is told by its low bits: a job, live or kept, or else the next vacant slot. */
enum { SLOT_LIVE, SLOT_KEPT, SLOT_VACANT, SLOT_TAGS = 4 };

/* Several lists are drained in turn, so that several jobs can be on their way into the cache. They
 * lie a cache line apart, and neighbouring workers add to different ones. */
enum { ENDED_LISTS = 8, LISTS_PER_WORKER = 4 };

/* A tombstone names its reason in one byte. A job with yet another reason keeps its slot. */
enum { TOMBSTONE_REASONS = UINT8_MAX };

struct job_table {
    struct handle_owner handle_owner;
    VECTOR(uintptr_t) slots;
    uint32_t vacant;         /* the first such slot plus one, or 0 */
    uint32_t occupied, live; /* a live job has not been drained */
    uint32_t serial;
    int planning; /* batches being placed, during which no job is drained */
    int metatable;
    int anchors, weak_anchors; /* registry references to tables from slot + 1 to handle */
    lua_State *blanks;         /* holds handles made in advance, and never runs */
    int blank_count;
    size_t handle_size;
    struct arena *arena;          /* for its jobs */
    struct shareable *unfinished; /* a job that is being made, or was when memory ran out */
    struct job *draining[ENDED_LISTS];
    unsigned draining_count, turn;
    struct {
        char apart[64 - sizeof(void *)];
        _Atomic(struct job *) first;
    } ended[ENDED_LISTS];
    struct text *reasons[TOMBSTONE_REASONS]; /* filled from the start, and never replaced */
};

/* `has_arena` if the Lua state allocates from one. */
void job_table_open(lua_State *L, struct job_table *job_table, bool has_arena);

/* Before the job table goes, if its state lives on. Cannot raise. */
void job_table_disown_handles(lua_State *L, const struct job_table *job_table);

/* Once its state has closed, or is closing, and has no live job. */
void job_table_close(struct job_table *job_table);

/* Pushes a handle that has no job yet. */
void job_table_push_blank(lua_State *L, struct job_table *job_table);

/* Gives the job the blank handle at `handle`, and takes over a reference unless it raises.
 * `closure_template` may be NULL. */
void job_table_enter(lua_State *L, int handle, struct job *job,
                     struct closure_template *closure_template);

/* Any thread: the job may now be drained. */
void job_table_report_end(struct job *job);

/* Any thread: whether some job waits to be drained. */
bool job_table_has_ended(const struct job_table *job_table);

/* Lets go of the jobs that have ended. `L` is NULL if the state is closing. Cannot raise. */
void job_table_drain(lua_State *L, struct state *state);

/* In the job's home: pushes its handle, unless that has been collected. Cannot raise. */
bool job_table_push_known(lua_State *L, const struct job *job);

/* In the home of a job that has not been drained: pushes its function, or its template's sample. */
void job_table_push_function(lua_State *L, const struct job *job);

/* In any state: pushes the handle that it knows the job by, making one if need be. */
void job_table_push_handle(lua_State *L, struct job *job);

static inline struct job *job_table_job_in(uintptr_t slot) {
    return (struct job *)(slot - slot % SLOT_TAGS); // NOLINT(performance-no-int-to-ptr)
}

/* Declares `job` as each job that has not been drained, in turn. The loop cannot be broken. */
#define FOR_EACH_JOB(job, job_table)                                                               \
    for (uint32_t at_ = 0; at_ < (job_table)->slots.count; at_++)                                  \
        for (struct job * (job) = job_table_live_job(job_table, at_); (job); (job) = NULL)

static inline struct job *job_table_live_job(const struct job_table *job_table, uint32_t slot) {
    uintptr_t held = job_table->slots.items[slot];
    return held % SLOT_TAGS == SLOT_LIVE ? job_table_job_in(held) : NULL;
}

#endif
