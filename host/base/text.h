/* An immutable, counted string that any thread may hold. */
#ifndef HOST_BASE_TEXT_H
#define HOST_BASE_TEXT_H

#include "host/base/memory.h"

#include <stdatomic.h>
#include <string.h>

struct text {
    _Atomic uint32_t references;
    uint32_t hash; /* only of a job's name */
    size_t length;
    char bytes[]; /* ends in a NUL */
};

/* NULL if out of memory. */
struct text *text_copy(const char *bytes, size_t length);

/* Copies the string at `index`. Raises if out of memory. */
struct text *text_new(lua_State *L, int index);

/* Retaining or releasing NULL does nothing. */
struct text *text_retain(struct text *text);
void text_release(struct text *text);

static inline bool text_equals(const struct text *a, const struct text *b) {
    return a == b || (a->length == b->length && memcmp(a->bytes, b->bytes, a->length) == 0);
}

/* Pushes the text as a string, or nil for NULL. */
void text_push(lua_State *L, const struct text *text);

#endif
