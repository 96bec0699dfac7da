/* Strings that share one allocation with the structure that points to them. Any may be NULL. */
#ifndef CORE_QUEUE_PACKED_STRINGS_H
#define CORE_QUEUE_PACKED_STRINGS_H

#include <string.h>

static inline size_t packed_string_size(const char *text) {
    return text ? strlen(text) + 1 : 0;
}

/* Returns the copy, and moves `space` past it. */
static inline const char *packed_string_copy(char **space, const char *text) {
    if (!text) return NULL;
    char *copy = *space;
    *space = stpcpy(copy, text) + 1;
    return copy;
}

#endif
