/* Whether this state's libraries are still as a new worker's would be. */
#ifndef HOST_COPY_LIBRARY_SETTINGS_H
#define HOST_COPY_LIBRARY_SETTINGS_H

#include "host/copy/known_libraries.h"

/* Those of the given `enum setting`s that differ from a new worker's. */
unsigned library_changed_settings(lua_State *L, unsigned settings);

/* Names one of the given settings, for a message. */
const char *library_setting_name(unsigned settings);

/* Whether the table at `index` has nothing under that key, or the library's own function. */
bool library_field_is_usual(lua_State *L, int index, const char *library, struct slice key);

/* Whether strings have methods or metamethods that Lua did not give them. */
bool library_strings_are_custom(lua_State *L);

/* Whether numbers, functions or the like have a metatable. */
bool library_has_type_metatables(lua_State *L);

#endif
