/* HTTP headers, between Lua tables and lines. */
#ifndef HOST_API_HTTP_HEADERS_H
#define HOST_API_HTTP_HEADERS_H

#include "core/http/module.h"
#include "host/api/arguments.h"

/* Whether it can be a method, or the name of a header. */
bool http_is_token(const char *text, size_t length);

/* Turns the table at `index` into lines, and leaves values on the stack that keep them alive. No
 * error shows a header's value, which may be a secret. */
const char *const *http_check_headers(struct call call, int index, size_t body_size);

/* Pushes a table from lower-case names to values. */
void http_push_headers(lua_State *L, const struct http_bytes *lines);

/* Pushes the text with its ASCII letters in one case, whatever the locale. */
const char *push_in_case(lua_State *L, const char *text, size_t length, bool upper);

/* Pushes the text without the spaces and line breaks around it. */
const char *push_trimmed(lua_State *L, const char *start, const char *end);

#endif
