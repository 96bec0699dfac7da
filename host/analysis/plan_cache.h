/* Plans for functions that capture only libraries. Another closure of that prototype can leave in
 * the same snapshot, and jobs that have left can stay away, while nothing that the plan looked at
 * has changed. */
#ifndef HOST_ANALYSIS_PLAN_CACHE_H
#define HOST_ANALYSIS_PLAN_CACHE_H

#include "host/copy/copy.h"

/* The function is the first thing packed. */
enum { CACHED_PLAN_ROOT = 1 };

/* Caches the function's plan. Its originals are on top, and own their snapshot. */
void plan_cache_set(lua_State *L, int function, const struct shareable *scheduler);

/* Returns the cached plan, and pushes a value that keeps it in use. NULL, with nothing pushed, if
 * no plan fits the function. */
struct snapshot *plan_cache_find(lua_State *L, int function, const struct shareable *scheduler);

/* Makes every plan stale. */
void plan_cache_clear(lua_State *L);

/* Whether any job may still have one of the plans. Cannot raise. */
bool plan_cache_is_in_use(lua_State *L);

/* Calls `visit` for each stale plan that some job still has. */
void plan_cache_each_stale(lua_State *L, void (*visit)(lua_State *L, const struct snapshot *plan));

#endif
