/* The one look behind Lua's API, which cannot tell whether two closures share a prototype
 * without dumping both, nor whether one was written inside the other. */
#ifndef HOST_PROTOTYPE_H
#define HOST_PROTOTYPE_H

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

/* Equal for Lua closures of one prototype. It may be reused once they are all collected. */
const void *prototype_of(lua_State *L, int index);

enum { PROTOTYPE_MAX_DEPTH = 16 };

/* At each level, which of the nested functions to enter. */
struct prototype_path {
    int length;
    uint32_t steps[PROTOTYPE_MAX_DEPTH];
};

/* False unless `inner` is nested in `outer`. */
bool prototype_locate(const void *outer, const void *inner, struct prototype_path *path);

/* Raises unless this Lua lays its closures and prototypes out as we expect. */
void prototype_check_layout(lua_State *L);

#endif
