/* A limit on the steps that analysing and packing a set of jobs may take, where a step is about one
 * value looked at. It counts steps and not time, so that a busy machine changes no decision. */
#ifndef HOST_COPY_ALLOWANCE_H
#define HOST_COPY_ALLOWANCE_H

#include "host/bytecode/lua_internals.h"

struct allowance {
    int64_t steps;
};

enum { STEPS_PER_OBJECT = 8 };

/* Once it is used up, raises with the allowance as a light userdata. NULL is no limit. */
static inline void allowance_spend(lua_State *L, struct allowance *allowance, int64_t steps) {
    if (!allowance || (allowance->steps -= steps) >= 0) return;
    lua_pushlightuserdata(L, allowance);
    lua_error(L);
}

/* Before a walk of the table at `index`, so that one too large is refused at once. */
static inline void allowance_spend_on_table(lua_State *L, struct allowance *allowance, int index,
                                            int steps_each) {
    allowance_spend(L, allowance, steps_each * table_capacity(L, index));
}

#endif
