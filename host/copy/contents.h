/* Everything that a Lua object refers to, as far as the API shows. */
#ifndef HOST_COPY_CONTENTS_H
#define HOST_COPY_CONTENTS_H

#include "host/base/memory.h"
#include "host/copy/allowance.h"

/* Called with a value on top of the stack, which it must leave there. */
typedef void contents_visit_fn(lua_State *L, void *context);

/* Visits the objects in a table, a function's upvalues, a userdata's user values, the frames of a
 * suspended coroutine, and the metatable of a table. */
void contents_each(lua_State *L, int index, struct allowance *allowance, contents_visit_fn *visit,
                   void *context);

#endif
