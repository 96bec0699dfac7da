/* Reading text that people typed, which need not end in a NUL. Uses no locale. */
#ifndef CORE_BASE_SCANNER_H
#define CORE_BASE_SCANNER_H

#include <stdbool.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct scanner {
    const char *at, *end;
};

static inline bool is_over(const struct scanner *scanner) {
    return scanner->at == scanner->end;
}

/* The next byte, in lower case; -1 at the end. */
static inline int peek(const struct scanner *scanner) {
    int c = is_over(scanner) ? -1 : (unsigned char)*scanner->at;
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static inline bool is_digit(int c) {
    return c >= '0' && c <= '9';
}

/* `word` is in lower case, and the text in any. */
static inline bool accept_part(struct scanner *scanner, const char *word, size_t length) {
    struct scanner ahead = *scanner;
    for (size_t i = 0; i < length; i++, ahead.at++)
        if (peek(&ahead) != (unsigned char)word[i]) return false;
    *scanner = ahead;
    return true;
}

static inline bool accept(struct scanner *scanner, const char *word) {
    return accept_part(scanner, word, strlen(word));
}

static inline bool is_exactly(struct scanner scanner, const char *word) {
    return accept(&scanner, word) && is_over(&scanner);
}

static inline bool accept_space(struct scanner *scanner) {
    return accept(scanner, " ") || accept(scanner, "\t") || accept(scanner, "\r") ||
           accept(scanner, "\n") || accept(scanner, "\xc2\xa0");
}

static inline void skip_spaces(struct scanner *scanner) {
    while (accept_space(scanner)) continue;
}

/* Empty at the end of the text. */
static inline struct scanner scan_word(struct scanner *scanner) {
    skip_spaces(scanner);
    struct scanner word = {scanner->at, scanner->at};
    while (!is_over(scanner) && !accept_space(scanner)) word.end = ++scanner->at;
    return word;
}

/* A huge number is read as some number of six digits. */
static inline bool scan_integer(struct scanner *scanner, int *number) {
    enum { HUGE_NUMBER = 100000 };
    const char *start = scanner->at;
    for (*number = 0; is_digit(peek(scanner)); scanner->at++)
        if (*number < HUGE_NUMBER) *number = *number * 10 + *scanner->at - '0';
    return scanner->at > start;
}

#endif
