/* The last plan for a function that captures only libraries. Another closure of that prototype
 * can leave in the same snapshot, while nothing that the plan looked at has changed. */
#ifndef HOST_ANALYSIS_PLAN_CACHE_H
#define HOST_ANALYSIS_PLAN_CACHE_H

#include "host/copy/copy.h"

/* The function is the first thing packed. */
enum { CACHED_PLAN_ROOT = 1 };

/* The originals of the function's plan are on top, and own their snapshot. They are kept weakly. */
void plan_cache_set(lua_State *L, int function, const struct shareable *scheduler);

/* Pushes a value that keeps the snapshot in use; or nothing, and returns NULL. */
struct snapshot *plan_cache_find(lua_State *L, int function, const struct shareable *scheduler);

#endif
