/* The last plan for a function that captures only libraries. Another closure of that prototype
 * can leave in the same parcel, while nothing that the plan looked at has changed. */
#ifndef HOST_ANALYSIS_PLAN_CACHE_H
#define HOST_ANALYSIS_PLAN_CACHE_H

#include "host/copy/copy.h"

/* The function is the first thing packed. */
enum { PRECEDENT_ROOT = 1 };

/* The originals of the function's plan are on top, and own their parcel. They are kept weakly. */
void precedent_set(lua_State *L, int function, const struct shareable *scheduler);

/* Pushes a value that keeps the parcel in use; or nothing, and returns NULL. */
struct parcel *precedent_find(lua_State *L, int function, const struct shareable *scheduler);

#endif
