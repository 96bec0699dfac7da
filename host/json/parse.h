/* JSON text to Lua values. Other programs write it, so all that RFC 8259 allows is taken, which
 * Jansson would not do. */
#ifndef HOST_JSON_PARSE_H
#define HOST_JSON_PARSE_H

#include <lua.h>
#include <stdbool.h>

/* Pushes the value; or, if false, a phrase that says what is wrong with the text. Raises for want
 * of memory. A null inside a table is a NULL light userdata. A number too large for an integer is a
 * float, perhaps infinite, and half of a surrogate pair is U+FFFD. */
bool parse_json(lua_State *L, const char *text);

#endif
