/* The syntax of JSON, as RFC 8259 has it. The text ends in a NUL. */
#ifndef CORE_BASE_JSON_H
#define CORE_BASE_JSON_H

#include "core/base/utf8.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define JSON_ESCAPE_LETTERS "\"\\/bfnrt"

/* Returns the first byte that is wrong, or NULL. `scratch` is at least as long as the text. */
const char *json_find_error(const char *text, char *scratch);

/* ---- Tokens. Each function moves `at` past what it takes. ---- */

static inline bool json_take(const char **at, char wanted) {
    return **at == wanted && ++*at;
}

static inline bool json_take_word(const char **at, const char *word) {
    return strncmp(*at, word, strlen(word)) == 0 && (*at += strlen(word));
}

static inline bool json_take_digits(const char **at) {
    const char *first = *at;
    while (**at >= '0' && **at <= '9') ++*at;
    return *at > first;
}

static inline void json_skip_space(const char **at) {
    while (json_take(at, ' ') || json_take(at, '\n') || json_take(at, '\r') || json_take(at, '\t'))
        continue;
}

static inline bool json_take_token(const char **at, char wanted) {
    json_skip_space(at);
    return json_take(at, wanted);
}

static inline bool json_take_number(const char **at) {
    json_take(at, '-');
    if (!json_take(at, '0') && !json_take_digits(at)) return false;
    if (json_take(at, '.') && !json_take_digits(at)) return false;
    if (json_take(at, 'e') || json_take(at, 'E')) {
        if (!json_take(at, '+')) json_take(at, '-');
        if (!json_take_digits(at)) return false;
    }
    return true;
}

/* The code of the \u escape at `text`, or -1. */
static inline long json_code_at(const char *text) {
    char digits[sizeof "ffff"] = "";
    if (text[0] != '\\' || text[1] != 'u') return -1;
    memcpy(digits, text + 2, strnlen(text + 2, sizeof digits - 1));
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

/* Up to a quote, a backslash, or what no string may hold. */
static inline size_t json_take_plain(const char **at) {
    enum { MAX_SIZE = 4 };
    const char *first = *at, *end = first;
    for (size_t size; (unsigned char)*end >= ' ' && *end != '"' && *end != '\\' &&
                      (size = utf8_character_size(end, MAX_SIZE));)
        end += size;
    *at = end;
    return (size_t)(end - first);
}

#endif
