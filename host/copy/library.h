/* Names for what belongs to libraries and cannot be copied, so that another state can find its own.
 *
 * A name is a module and the keys from it, joined by colons: "socket.core:dns:toip". It may start
 * with a sign that says how far it can be trusted. */
#ifndef HOST_COPY_LIBRARY_H
#define HOST_COPY_LIBRARY_H

#include "host/copy/known_libraries.h"

enum library_sign {
    LIBRARY_VOUCHED = '+', /* the user has said that every worker may have its own */
    LIBRARY_UNKNOWN = '?', /* a C function of a module that is not listed */
    LIBRARY_BY_VALUE = '&' /* a C closure of some <class>, which crosses with its upvalues */
};

/* Takes note of the modules loaded since the last call. */
void library_refresh(lua_State *L);

/* The name of the table, function or userdata at `index`, valid while that lives; or NULL. */
const char *library_name(lua_State *L, int index);

/* Whether the value at `index` has a name that starts with no library_sign. */
bool library_holds(lua_State *L, int index);

/* NULL if the name is not that of a listed function. */
const struct behaviour *library_behaviour(const char *name);

/* Pushes what a name means in this state, loading the module if need be. */
void library_push(lua_State *L, const char *name);

/* Gives the value at `index` a name that holds in every state because the host put it there. */
void library_adopt(lua_State *L, int index, const char *name);

/* Before the first refresh: workers lack this module, so it is treated as if it were not listed. */
void library_keep_home(lua_State *L, const char *module);

/* Vouches for a module and those below it. */
void library_vouch(lua_State *L, const char *module);
bool library_is_vouched(lua_State *L, const char *module);

/* Pushes a new list of the modules that have been vouched for. */
void library_push_vouched(lua_State *L);

/* Goes back to a list from library_push_vouched. Nothing may have been packed since. */
void library_restore_vouched(lua_State *L, int list);

static inline bool is_object(int type) {
    return type >= LUA_TTABLE;
}

#endif
