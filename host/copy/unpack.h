/* Builds Lua values from a snapshot. Depth costs no C stack. Raises on failure, after which the
 * same copy may be tried again. `copy` is a stack index. */
#ifndef HOST_COPY_UNPACK_H
#define HOST_COPY_UNPACK_H

#include "host/copy/copy.h"

/* Pushes a value of the copy's snapshot, building what it reaches that is not built yet. */
void unpack_value(lua_State *L, int copy, struct value value);

/* Pushes the snapshot's roots, built afresh, and returns how many. Whatever is a copy of something
 * that this state has is that thing itself. */
int unpack_roots(lua_State *L, struct snapshot *snapshot);

/* As unpack_roots, but the roots are built only once while the snapshot is in use. */
int unpack_roots_once(lua_State *L, struct snapshot *snapshot);

/* Writes a PACK_CHANGES snapshot into this state's originals, and pushes its enclosure. */
void unpack_changes(lua_State *L, struct snapshot *changes);

#endif
