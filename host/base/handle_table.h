/* The references that a state's handles hold.
 *
 * A handle has no finaliser, since Lua would call it even though another object's finaliser can
 * still reach the handle. Lua removes a weak key only when it is truly dead, so the handles are
 * such keys, and after each collection the references of those that have gone are released. */
#ifndef HOST_BASE_HANDLE_TABLE_H
#define HOST_BASE_HANDLE_TABLE_H

#include "host/base/memory.h"

struct shareable;

/* Prepares for handle_table_add. It can raise or run a finaliser, so call it before the handle or
 * its object is chosen. */
void handle_table_reserve(lua_State *L);

/* Points the handle at `index` to the object, and takes a reference. Raises only if out of memory,
 * and has then done neither. */
void handle_table_add(lua_State *L, int index, struct shareable *object);

#endif
