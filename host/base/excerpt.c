#include "host/base/excerpt.h"

#include "core/base/utf8.h"

#include <stdlib.h>
#include <string.h>

static const char REPLACEMENT[] = "\xef\xbf\xbd", ELLIPSIS[] = "\xe2\x80\xa6";

size_t excerpt_size(size_t length) {
    return length * strlen(REPLACEMENT) + sizeof ELLIPSIS;
}

char *excerpt_write(char *excerpt, const char *bytes, size_t length, size_t limit) {
    size_t taken = 0, most = length < limit ? length : limit;
    char *end = excerpt;
    while (taken < most) {
        size_t size = bytes[taken] ? utf8_character_size(bytes + taken, length - taken) : 0;
        if (taken + size > most) break;
        end = size ? mempcpy(end, bytes + taken, size) : stpcpy(end, REPLACEMENT);
        taken += size ? size : 1;
    }
    stpcpy(end, taken < length ? ELLIPSIS : "");
    return excerpt;
}

char *excerpt_new(const char *bytes, size_t length, size_t limit) {
    char *excerpt = malloc(excerpt_size(length < limit ? length : limit));
    return excerpt ? excerpt_write(excerpt, bytes, length, limit) : NULL;
}

struct name_excerpt excerpt_of_name(const char *name) {
    struct name_excerpt excerpt;
    excerpt_write(excerpt.text, name, strlen(name), EXCERPT_NAME);
    return excerpt;
}

char *excerpt_of_error(const char *bytes, size_t length) {
    enum { HALF = EXCERPT_ERROR / 2 };
    if (length <= EXCERPT_ERROR) return excerpt_new(bytes, length, length);
    char *excerpt = malloc(2 * excerpt_size(HALF));
    if (!excerpt) return NULL;
    size_t tail = utf8_boundary(bytes, length, length - HALF);
    excerpt_write(excerpt, bytes, length, HALF);
    excerpt_write(strchr(excerpt, '\0'), bytes + tail, length - tail, HALF);
    return excerpt;
}
