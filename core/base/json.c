#include "core/base/json.h"

/* After its opening quote. */
static bool take_string(const char **at) {
    for (json_take_plain(at); !json_take(at, '"'); json_take_plain(at)) {
        if (json_code_at(*at) >= 0)
            *at += strlen("\\uffff");
        else if (json_take(at, '\\') && **at && strchr(JSON_ESCAPE_LETTERS, **at))
            ++*at;
        else
            return false;
    }
    return true;
}

static bool take_scalar(const char **at) {
    if (json_take(at, '"')) return take_string(at);
    return json_take_word(at, "true") || json_take_word(at, "false") ||
           json_take_word(at, "null") || json_take_number(at);
}

/* Takes nothing in a list, whose items have no key. */
static bool take_key(const char **at, char closer) {
    return closer == ']' ||
           (json_take_token(at, '"') && take_string(at) && json_take_token(at, ':'));
}

/* `closers` is a stack of the brackets that are awaited. */
static bool take_value(const char **at, char *closers) {
    for (size_t depth = 0;;) {
        bool is_list = json_take_token(at, '[');
        if (is_list || json_take(at, '{')) {
            closers[depth] = is_list ? ']' : '}';
            if (!json_take_token(at, closers[depth])) {
                if (!take_key(at, closers[depth++])) return false;
                continue;
            }
        } else if (!take_scalar(at)) {
            return false;
        }
        while (depth > 0 && json_take_token(at, closers[depth - 1])) depth--;
        if (depth == 0) return true;
        if (!json_take(at, ',') || !take_key(at, closers[depth - 1])) return false;
    }
}

const char *json_find_error(const char *text, char *scratch) {
    json_take_word(&text, "\xef\xbb\xbf");
    return take_value(&text, scratch) && json_take_token(&text, '\0') ? NULL : text;
}
