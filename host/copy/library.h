/* Names for what belongs to installed libraries, so that it can cross without being copied.
 *
 * A name is a module and the steps from it, joined by colons: "socket.http:request". A step is a
 * key, "^n" for an upvalue or "@" for a metatable. A value has a name only if the same steps lead
 * to its like in a private state where the library was loaded afresh. That state also shows what
 * the script has changed in a library. */
#ifndef HOST_COPY_LIBRARY_H
#define HOST_COPY_LIBRARY_H

#include "host/base/memory.h"

/* Takes note of the modules loaded since the last call. */
void library_refresh(lua_State *L);

/* Pushes the name of the table, function or userdata at `index`. False if it has none. */
bool library_push_name(lua_State *L, int index);
bool library_holds(lua_State *L, int index);

/* Pushes what a name means in this state, loading the module if need be. */
void library_push(lua_State *L, const char *name);

/* Pushes the module that a name starts from. False for the base library, which has no table. */
bool library_push_module(lua_State *L, const char *name);

/* Pushes package.path and package.cpath; and sets them. */
void library_push_search_paths(lua_State *L);
void library_set_search_paths(lua_State *L, const char *path, const char *cpath);

/* Pushes the files that io.input and io.output have chosen. */
void library_push_default_files(lua_State *L);

/* Gives the value at `index` a name that holds in every state because the host put it there. */
void library_adopt(lua_State *L, int index, const char *name);

/* As library_adopt, for a table as it is now and its functions. */
void library_adopt_module(lua_State *L, int index, const char *name);

enum library_field {
    FIELD_CHANGED, /* added, replaced or removed by the script */
    FIELD_NESTED,  /* one of the library's own tables */
};

/* Called with a key and its value on top of the stack, which it must leave as they are. */
typedef void library_visit_fn(lua_State *L, enum library_field field, void *context);

/* Visits those fields of the named table at `index`. */
void library_inspect(lua_State *L, int index, library_visit_fn *visit, void *context);

#endif
