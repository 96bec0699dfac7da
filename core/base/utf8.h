/* Telling well-formed UTF-8 from other bytes. */
#ifndef CORE_BASE_UTF8_H
#define CORE_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>

/* The size of the character that `bytes` begins with, or 0 if it is not one. `length` is not 0. */
static inline size_t utf8_character_size(const char *bytes, size_t length) {
    static const unsigned LEAST[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned first = (unsigned char)bytes[0];
    if (first < 0x80) return 1;
    size_t size = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    if (first < 0xc0 || first >= 0xf8 || size > length) return 0;
    unsigned code = first & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < LEAST[size] || code > 0x10ffff || surrogate ? 0 : size;
}

/* Well formed, and without a NUL. */
static inline bool utf8_is_text(const char *bytes, size_t length) {
    for (size_t at = 0, size; at < length; at += size)
        if (!bytes[at] || !(size = utf8_character_size(bytes + at, length - at))) return false;
    return true;
}

/* The first place from `at` on where a cut would split no character. */
static inline size_t utf8_boundary(const char *bytes, size_t length, size_t at) {
    for (int i = 0; i < 3 && at < length && (bytes[at] & 0xc0) == 0x80; i++) at++;
    return at;
}

/* For a well-formed character: whether a terminal would act on it. */
static inline bool utf8_is_control(const char *character) {
    const unsigned char *bytes = (const unsigned char *)character;
    return bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

#endif
