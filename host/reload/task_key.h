/* What a task is known by in another version of the script. */
#ifndef HOST_RELOAD_TASK_KEY_H
#define HOST_RELOAD_TASK_KEY_H

#include "host/job/reload_hooks.h"

struct task_key {
    uint64_t identity; /* a hash of its name or else its code; never 0, and odd if it has a name */
    uint32_t schedule; /* a hash, with the traits in its low bits */
};

enum trait {
    TRAIT_FINITE = 1 << 0, /* it ends by itself: a one-shot, or one with `times` */
    TRAIT_ONCE = 1 << 1,
    TRAIT_DELAYED = 1 << 2, /* a one-shot that is not on the calendar */
    TRAIT_CRON = 1 << 3,    /* with no end */
    TRAIT_AWAITED = 1 << 4, /* the script needs its result. No part of the schedule */
    TRAIT_BITS = 5,
};

/* The schedule of sched.submit. */
enum { SCHEDULE_AT_ONCE = TRAIT_FINITE | TRAIT_ONCE | TRAIT_DELAYED };

static inline bool task_key_is_named(struct task_key key) {
    return key.identity & 1;
}

/* Spares a loop the hashing of its function. It keeps alive the functions that it knows. */
enum { IDENTITY_CACHE_SIZE = 61 };
struct identity_cache {
    const void *prototypes[IDENTITY_CACHE_SIZE];
    uint64_t identities[IDENTITY_CACHE_SIZE];
};

/* 0 if out of memory. `cache` may be NULL. */
uint64_t task_identity(lua_State *L, struct identity_cache *cache, const struct job *job,
                       struct schedule_args args);

/* The identity of a task with no name, whose function is at that absolute index. */
uint64_t task_code_identity(lua_State *L, struct identity_cache *cache, int function);

/* Lets its functions go. It must not be used again. */
void identity_cache_close(lua_State *L, struct identity_cache *cache);

/* `delay` matters only to a one-shot. */
uint32_t task_schedule_key(const struct job *job, lsched_nanos delay);

#endif
