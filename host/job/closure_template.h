/* A loop that schedules makes many closures of one prototype, which differ only in a few small
 * values that never change, such as its counter. Such a job keeps just those values, and a stencil
 * keeps the rest: one of the closures, its witness, which also stands for them all in placement.
 * The job's own closure is garbage at once, and an equal one is stamped out for its run.
 *
 * Only the jobs' home may call these, unless they say otherwise. */
#ifndef HOST_JOB_CLOSURE_TEMPLATE_H
#define HOST_JOB_CLOSURE_TEMPLATE_H

#include "host/base/text.h"

struct job;
struct state;

enum { STENCIL_BUCKETS = 64, STENCIL_MAX_VALUES_SIZE = 128 };

/* How an upvalue is kept: as the witness's variable, or as each job's own value of one type. */
enum keeping { KEEP_SHARED, KEEP_INTEGER, KEEP_FLOAT, KEEP_BOOLEAN, KEEP_STRING };

struct stencil {
    struct stencil *next; /* in its bucket */
    const void *prototype;
    struct code *code;
    struct text *name; /* of jobs that are given none, and scheduled on `call_line` */
    int call_line;
    int witness, name_value; /* registry references */
    uint32_t jobs;
    uint32_t upvalues, own; /* `own` of them are not KEEP_SHARED */

    /* See party.c. */
    struct delegation {
        uint64_t party;
        uint32_t count, last;
    } delegation;

    struct {
        enum keeping keeping;
        const void *variable;
    } upvalue[];
};

struct stencils {
    /* As a place where jobs run: the last closure stamped here, which may serve again. */
    lua_State *spare;        /* holds its witness and itself, and never runs */
    const void *witness;     /* NULL if there is none */
    const struct job *using; /* the job whose run has it */

    struct bucket {
        struct stencil *first;
        uint16_t misses, patience; /* a stencil is cut when the first passes the second */
    } buckets[STENCIL_BUCKETS];
};

void stencils_open(lua_State *L, struct stencils *stencils);

/* Lets the last closure stamped be collected. Cannot raise. */
void stencils_forget(struct stencils *stencils);

/* What one closure has of its own. */
struct stencil_values {
    size_t size;
    char bytes[STENCIL_MAX_VALUES_SIZE];
};

/* The stencil that the value at `function` fits, having filled `values`; or NULL. It lasts until a
 * finaliser runs, or while it has a job. */
struct stencil *stencil_find(lua_State *L, struct stencils *stencils, int function,
                             struct stencil_values *values);

/* The same for a value that fits none: cuts one, if its prototype has come often. */
struct stencil *stencil_consider(lua_State *L, struct state *state, int function,
                                 struct stencil_values *values);

/* Counts in a job, whose tail holds its values. */
void stencil_adopt(struct stencil *stencil, struct job *job);

/* Counts a job out. `L` is NULL if the state is closing. Cannot raise. */
void stencil_release(lua_State *L, struct stencils *stencils, struct stencil *stencil);
void stencils_free(struct stencils *stencils);

static inline void stencil_push_witness(lua_State *L, const struct stencil *stencil) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, stencil->witness);
}

static inline struct text *stencil_push_name(lua_State *L, const struct stencil *stencil) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, stencil->name_value);
    return stencil->name;
}

/* Where the job runs: replaces the witness at `index`, or a copy of it, with the job's function. */
void stencil_stamp(lua_State *L, struct stencils *stencils, const struct job *job, int index);

static inline void stencil_end_run(struct stencils *stencils, const struct job *job) {
    if (stencils->using == job) stencils->using = NULL;
}

#endif
