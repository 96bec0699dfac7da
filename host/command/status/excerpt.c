#include "host/command/status/excerpt.h"

#include "core/base/utf8.h"

#include <stdlib.h>
#include <string.h>

static const char REPLACEMENT[] = "\xef\xbf\xbd", ELLIPSIS[] = "\xe2\x80\xa6";

char *excerpt_new(const char *bytes, size_t length, size_t limit) {
    size_t taken = 0, most = length < limit ? length : limit;
    char *excerpt = malloc(most * strlen(REPLACEMENT) + sizeof ELLIPSIS), *end = excerpt;
    if (!excerpt) return NULL;
    while (taken < most) {
        size_t size = bytes[taken] ? utf8_character_size(bytes + taken, length - taken) : 0;
        if (taken + size > most) break;
        end = size ? mempcpy(end, bytes + taken, size) : stpcpy(end, REPLACEMENT);
        taken += size ? size : 1;
    }
    stpcpy(end, taken < length ? ELLIPSIS : "");
    return excerpt;
}
