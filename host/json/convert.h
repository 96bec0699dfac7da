/* Between Lua's values and Jansson's. This folder is linked into the command and into
 * sched_json.so, and never into the library, which must not need Jansson. */
#ifndef HOST_JSON_CONVERT_H
#define HOST_JSON_CONVERT_H

#include <jansson.h>
#include <lua.h>
#include <stdbool.h>
#include <string.h>

enum { CONVERT_MAX_BYTES = 1024 * 1024, CONVERT_MAX_DEPTH = 100 };

enum convert_mode {
    CONVERT_STRICT, /* refuses what would not come back as it was */
    /* Any table becomes an object, cut short if large. What JSON lacks is as tostring has it. */
    CONVERT_LENIENT,
};

/* A new reference; or NULL, with an error pushed that says what is wrong and where. */
json_t *convert_to_json(lua_State *L, int index, enum convert_mode mode);

/* Pushes the value, with nil for null and no deeper than the limit. Takes the reference even if it
 * raises for want of memory. */
void convert_to_lua(lua_State *L, json_t *value);

/* As excerpt_new, as a JSON string. */
json_t *convert_excerpt(const char *bytes, size_t length, size_t limit);

/* As convert_excerpt, for a C string. NULL becomes JSON's null. */
static inline json_t *convert_text(const char *text, size_t limit) {
    return text ? convert_excerpt(text, strlen(text), limit) : json_null();
}

/* Takes `value`. Out of memory the array becomes NULL, and so fails whatever it is put in. */
void convert_append(json_t **array, json_t *value);

#endif
