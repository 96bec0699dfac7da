/* The jobs whose home a state is, with their functions and handles. Only that state's thread may
 * call.
 *
 * A job has a slot from when it is scheduled until it has ended and is drained. Meanwhile the table
 * holds one reference to it, and keeps its function and its handle alive. It has a handle only once
 * something wants one. When it is drained, the handle becomes a tombstone or takes a reference of
 * its own. */
#ifndef HOST_JOB_JOB_TABLE_H
#define HOST_JOB_JOB_TABLE_H

#include "host/base/shareable.h"

struct job;
struct scheduler;
struct state;

/* The user values of a handle. Outside its home it has only HANDLE_RESULTS; see result.h. */
enum { HANDLE_RESULTS = 1, HANDLE_FUNCTION };

/* A slot holds a job; or, with this bit set, the next vacant slot. */
enum { SLOT_VACANT = 1 };

/* Several lists are drained in turn, so that several jobs can be on their way into the cache. They
 * lie a cache line apart, and neighbouring workers add to different ones. */
enum { ENDED_LISTS = 8, LISTS_PER_WORKER = 4 };

struct job_table {
    VECTOR(uintptr_t) slots;
    uint32_t vacant; /* the first vacant slot plus one, or 0 */
    uint32_t live;   /* slots that are not vacant */
    int planning;    /* batches being placed, during which no job is drained */
    int metatable;
    int anchors; /* registry reference to a table: slot + 1 -> the handle, or else the function */
    const void *anchors_address;
    lua_State *blanks; /* holds handles made in advance, and never runs */
    int blank_count;
    size_t handle_size;
    struct arena *arena;    /* for its jobs */
    struct job *unfinished; /* see job_table_begin */
    struct job *draining[ENDED_LISTS];
    unsigned draining_count, turn;
    struct {
        char apart[64 - sizeof(void *)];
        _Atomic(struct job *) first;
    } ended[ENDED_LISTS];
};

/* `has_arena` if the Lua state allocates from one. */
void job_table_open(lua_State *L, struct job_table *job_table, bool has_arena);

/* Before a closing state's jobs are drained, since its finalisers may hold their handles. Cannot
 * raise. */
void job_table_disown_handles(lua_State *L, const struct job_table *job_table);

/* Once its state has closed, or is closing, and has no live job. */
void job_table_close(struct job_table *job_table);

/* Pushes a handle that has no job yet. */
void job_table_push_blank(lua_State *L, struct job_table *job_table);

/* Makes a job, which is `unfinished` until it is entered or abandoned. An error meanwhile cannot
 * leak it, but no finaliser may run, since that could begin another. */
struct job *job_table_begin(lua_State *L, struct state *home, struct scheduler *scheduler,
                            size_t values_size, bool with_extra);
void job_table_abandon(struct job_table *job_table);

/* Gives the unfinished job a slot. Either stack index may be 0: for the function, if the job has a
 * template; and for the blank handle, if nothing wants one. */
void job_table_enter(lua_State *L, struct job *job, int function, int handle);

/* In any state: prefetches the slot of a job that is about to end, and so to be drained. */
void job_table_prefetch(const struct state *state, const struct job *job);

/* Any thread: the job may now be drained. */
void job_table_report_end(struct job *job);

/* Any thread: whether some job waits to be drained. */
bool job_table_has_ended(const struct job_table *job_table);

/* Lets go of the jobs that have ended. `L` is NULL if the state is closing. Cannot raise. */
void job_table_drain(lua_State *L, struct state *state);

/* In the home of a job that has not been drained: pushes its handle. False, with nothing pushed, if
 * it has none. Cannot raise. */
bool job_table_push_known(lua_State *L, const struct job *job);

/* In the home of a job that has not been drained: pushes its function, or its template's sample.
 * Cannot raise. */
void job_table_push_function(lua_State *L, const struct job *job);

/* In any state: pushes the handle that it knows the job by, making one if need be. */
void job_table_push_handle(lua_State *L, struct job *job);

/* The `push_kept` of JOB_TYPE; see shareable.h. */
bool job_table_push_kept(lua_State *L, struct shareable *object);

/* In any state: whether the job has a slot there. */
bool job_table_holds(const struct state *state, const struct job *job);

/* Declares `job` as each job that has not been drained, in turn. The loop cannot be broken. */
#define FOR_EACH_JOB(job, job_table)                                                               \
    for (uint32_t at_ = 0; at_ < (job_table)->slots.count; at_++)                                  \
        for (struct job * (job) = job_table_at(job_table, at_); (job); (job) = NULL)

static inline struct job *job_table_at(const struct job_table *job_table, uint32_t slot) {
    uintptr_t held = job_table->slots.items[slot];
    return held & SLOT_VACANT ? NULL : (struct job *)held; // NOLINT(performance-no-int-to-ptr)
}

#endif
