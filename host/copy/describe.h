/* Words for the nodes of a snapshot, for messages. Each function pushes one string. */
#ifndef HOST_COPY_DESCRIBE_H
#define HOST_COPY_DESCRIBE_H

#include "host/copy/snapshot.h"

/* As in: 'pool.db' (through 'save') */
void describe_variable(lua_State *L, const struct snapshot *snapshot, uint32_t node);

/* Why an immovable node is so, to follow "which": is a file */
void describe_obstacle(lua_State *L, const struct snapshot *snapshot, uint32_t node);

/* What the user can do about an immovable node, as a sentence. */
const char *describe_remedy(const struct snapshot *snapshot, uint32_t node);

/* Whether describe_variable has a name for it. A job's own function has none. */
bool has_name(const struct snapshot *snapshot, uint32_t node);

#endif
