#include "host/command/status/search.h"

#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { AS_GIVEN, LOWER, UPPER, FORMS };

/* The cases are worked out beforehand, since decoding a million names would take too long. */
struct search {
    size_t count;
    char openers[FORMS + 1]; /* the bytes that a match can begin with */
    struct letter {
        char forms[FORMS][MB_LEN_MAX];
    } letters[];
};

/* Returns how many bytes it took. One that begins no character stands for itself. */
static size_t read_letter(struct letter *letter, const char *text) {
    wchar_t code;
    size_t size = mbrtowc(&code, text, strnlen(text, MB_LEN_MAX), &(mbstate_t){0});
    bool valid = size < MB_LEN_MAX;
    if (!valid) size = 1;
    for (int form = 0; form < FORMS; form++) {
        if (form == AS_GIVEN || !valid)
            memcpy(letter->forms[form], text, size);
        else
            wcrtomb(letter->forms[form],
                    (wchar_t)(form == LOWER ? towlower : towupper)((wint_t)code), &(mbstate_t){0});
    }
    return size;
}

struct search *search_new(const char *text) {
    struct search *search = calloc(1, sizeof *search + (strlen(text) + 1) * sizeof(struct letter));
    if (!search) return NULL;
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), before = uselocale(utf8);
    while (*text) text += read_letter(&search->letters[search->count++], text);
    uselocale(before);
    if (utf8) freelocale(utf8);
    for (int form = 0; form < FORMS; form++) search->openers[form] = *search->letters->forms[form];
    return search;
}

/* NULL if the name does not begin with the letter. */
static const char *skip_letter(const struct letter *letter, const char *name) {
    for (int form = 0; form < FORMS; form++) {
        const char *wanted = letter->forms[form], *rest = name;
        while (*wanted && *wanted == *rest) wanted++, rest++;
        if (!*wanted) return rest;
    }
    return NULL;
}

bool search_finds(const struct search *search, const char *name) {
    for (; (name = strpbrk(name, search->openers)); name++) {
        const char *rest = name;
        for (size_t i = 0; rest && i < search->count; i++)
            rest = skip_letter(&search->letters[i], rest);
        if (rest) return true;
    }
    return search->count == 0;
}
