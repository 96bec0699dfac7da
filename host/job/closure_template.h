/* A loop that schedules makes many closures of one prototype, which differ only in a few small
 * values that never change, such as its counter. Such a job keeps just those values, and a template
 * keeps the rest: one of the closures, its sample, which also stands for them all in placement.
 * The job's own closure is garbage at once, and an equal one is instantiated for its run.
 *
 * Only the jobs' home may call these, unless they say otherwise. */
#ifndef HOST_JOB_CLOSURE_TEMPLATE_H
#define HOST_JOB_CLOSURE_TEMPLATE_H

#include "host/base/memory.h"

struct job;

enum { TEMPLATE_BUCKETS = 64, TEMPLATE_MAX_VALUES_SIZE = 128 };

/* How an upvalue is kept: as the sample's variable, or as each job's own value of one type. */
enum storage { KEEP_SHARED, KEEP_INTEGER, KEEP_FLOAT, KEEP_BOOLEAN, KEEP_STRING };

struct closure_template {
    struct closure_template *next; /* in its bucket */
    const void *prototype;
    struct code *code;
    int sample; /* a registry reference */
    uint32_t jobs;
    uint32_t upvalues, own; /* `own` of them are not KEEP_SHARED */

    /* See batch.c. */
    struct representatives {
        uint64_t batch;
        uint32_t count, last;
    } representatives;

    struct {
        enum storage storage;
        const void *variable;
    } upvalue[];
};

struct templates {
    /* The last closure that was instantiated in this state, which the next run may reuse. */
    lua_State *spare;        /* holds its sample and itself, and never runs */
    const void *sample;      /* NULL if there is none */
    const struct job *using; /* the job whose run has it */

    struct bucket {
        struct closure_template *first;
        uint16_t misses;  /* closures that fitted no template, since one was last made */
        uint16_t backoff; /* how many extra misses it takes to make the next */
    } buckets[TEMPLATE_BUCKETS];
};

void templates_open(lua_State *L, struct templates *templates);

/* Lets the last closure instantiated be collected. Cannot raise. */
void templates_forget(struct templates *templates);

/* The upvalues that one closure does not share with the sample. */
struct template_values {
    size_t size;
    char bytes[TEMPLATE_MAX_VALUES_SIZE];
};

/* Returns the template that the Lua closure at `function` fits, and fills `values`; or NULL. Unless
 * a job uses that template, the next finaliser may free it. */
struct closure_template *template_find(lua_State *L, struct templates *templates, int function,
                                       const void *prototype, struct template_values *values);

/* Counts a closure that fits no template. True if there have been enough to call template_create.
 */
bool template_is_due(struct templates *templates, const void *prototype);
void template_create(lua_State *L, struct templates *templates, int function);

/* Makes the job a user of the template. The job's tail must hold its values. */
void template_adopt(struct closure_template *closure_template, struct job *job);

/* One job has stopped using the template. `L` is NULL if the state is closing. Cannot raise. */
void template_release(lua_State *L, struct templates *templates,
                      struct closure_template *closure_template);
uint32_t templates_count_jobs(const struct templates *templates);

void templates_free(struct templates *templates);

static inline void template_push_sample(lua_State *L,
                                        const struct closure_template *closure_template) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, closure_template->sample);
}

/* Where the job runs: replaces the sample at `index`, or a copy of it, with the job's function. */
void template_instantiate(lua_State *L, struct templates *templates, const struct job *job,
                          int index);

static inline void template_end_run(struct templates *templates, const struct job *job) {
    if (templates->using == job) templates->using = NULL;
}

#endif
