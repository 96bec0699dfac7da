/* Tables that the script has promised not to change. Plain data is packed once, into a snapshot of
 * its own that others refer to, so each state builds it once. */
#ifndef HOST_COPY_CONSTANT_H
#define HOST_COPY_CONSTANT_H

#include "host/copy/copy.h"

struct constant {
    bool promised;
    struct snapshot *snapshot; /* a weak reference; NULL unless it is plain data */
    uint32_t node;
};

/* Records the promise for the table at `index`, and for every table that it holds. */
void constant_declare(lua_State *L, int index);

/* Notes that the table at `index` was built for the copy at `copy`, which is a constant's. */
void constant_adopt(lua_State *L, int index, int copy);

/* What has been promised of the table at `index`. */
struct constant constant_find(lua_State *L, int index);

#endif
