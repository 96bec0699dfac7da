#include "host/base/text.h"

#include <stdlib.h>
#include <string.h>

struct text *text_copy(const char *bytes, size_t length) {
    struct text *text = malloc(sizeof *text + length + 1);
    if (!text) return NULL;
    *text = (struct text){.references = 1, .length = length};
    *(char *)mempcpy(text->bytes, bytes, length) = '\0';
    return text;
}

struct text *text_new(lua_State *L, int index) {
    size_t length;
    const char *bytes = lua_tolstring(L, index, &length);
    struct text *text = text_copy(bytes, length);
    if (!text) raise_no_memory(L);
    return text;
}

struct text *text_retain(struct text *text) {
    if (text) text->references++;
    return text;
}

void text_release(struct text *text) {
    if (text && --text->references == 0) free(text);
}

void text_push(lua_State *L, const struct text *text) {
    if (text)
        lua_pushlstring(L, text->bytes, text->length);
    else
        lua_pushnil(L);
}
