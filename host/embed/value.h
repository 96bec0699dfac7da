/* Lua values to and from struct lsched_value. Both directions raise on what cannot be passed. */
#ifndef HOST_EMBED_VALUE_H
#define HOST_EMBED_VALUE_H

#include "host/lsched_lua.h"

void value_push(lua_State *L, const struct lsched_value *value);

/* Copies the values from `first` to the top into one block of at most `most` bytes, for the caller
 * to free. They are its first elements. */
struct lsched_value *value_copy_all(lua_State *L, int first, size_t most);

#endif
