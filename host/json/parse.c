#include "host/json/parse.h"

#include "core/base/utf8.h"

#include <errno.h>
#include <lauxlib.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_UTF8_SIZE = 4 };

/* Each function that reads is false at the first byte that is wrong. */
struct parser {
    lua_State *L;
    const char *at;
};

static bool take(struct parser *parser, char wanted) {
    return *parser->at == wanted && ++parser->at;
}

static bool take_word(struct parser *parser, const char *word) {
    return strncmp(parser->at, word, strlen(word)) == 0 && (parser->at += strlen(word));
}

static bool take_digits(struct parser *parser) {
    const char *first = parser->at;
    while (*parser->at >= '0' && *parser->at <= '9') parser->at++;
    return parser->at > first;
}

static void skip_space(struct parser *parser) {
    while (take(parser, ' ') || take(parser, '\n') || take(parser, '\r') || take(parser, '\t'))
        continue;
}

static bool take_token(struct parser *parser, char wanted) {
    skip_space(parser);
    return take(parser, wanted);
}

/* ---- Numbers ---- */

/* The script may have chosen a locale whose decimal mark is a comma. */
static double read_float(lua_State *L, const char *text) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return luaL_error(L, "not enough memory");
    double number = strtod_l(text, NULL, plain);
    freelocale(plain);
    return number;
}

static bool read_number(struct parser *parser) {
    const char *first = parser->at;
    take(parser, '-');
    if (!take(parser, '0') && !take_digits(parser)) return false;
    const char *whole = parser->at;
    if (take(parser, '.') && !take_digits(parser)) return false;
    if (take(parser, 'e') || take(parser, 'E')) {
        if (!take(parser, '+')) take(parser, '-');
        if (!take_digits(parser)) return false;
    }
    errno = 0;
    long long integer = strtoll(first, NULL, 10);
    if (parser->at == whole && errno == 0)
        lua_pushinteger(parser->L, integer);
    else
        lua_pushnumber(parser->L, read_float(parser->L, first));
    return true;
}

/* ---- Strings ---- */

/* The code of the \u escape at `text`, or -1. */
static long code_at(const char *text) {
    char digits[sizeof "ffff"] = "";
    if (text[0] != '\\' || text[1] != 'u') return -1;
    memcpy(digits, text + 2, strnlen(text + 2, sizeof digits - 1));
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static bool read_escape(struct parser *parser, luaL_Buffer *string) {
    static const char LETTERS[] = "\"\\/bfnrt", MEANINGS[] = "\"\\/\b\f\n\r\t";
    enum { HIGH = 0xd800, LOW = 0xdc00, HALF = 0x400, SIZE = sizeof "\\uffff" - 1 };
    const char *letter = parser->at[1] ? strchr(LETTERS, parser->at[1]) : NULL;
    long code = letter ? MEANINGS[letter - LETTERS] : code_at(parser->at);
    if (code < 0) return false;
    parser->at += letter ? 2 : SIZE;
    long low = code >= HIGH && code < LOW ? code_at(parser->at) - LOW : -1;
    if (low >= 0 && low < HALF) {
        code = 0x10000 + (code - HIGH) * HALF + low;
        parser->at += SIZE;
    }
    lua_pushfstring(parser->L, "%U", code >= HIGH && code < LOW + HALF ? 0xfffdL : code);
    luaL_addvalue(string);
    return true;
}

/* Up to a quote, a backslash, or what no string may hold. */
static size_t take_plain(struct parser *parser) {
    const char *first = parser->at, *at = first;
    for (size_t size; (unsigned char)*at >= ' ' && *at != '"' && *at != '\\' &&
                      (size = utf8_character_size(at, MAX_UTF8_SIZE));)
        at += size;
    parser->at = at;
    return (size_t)(at - first);
}

/* After its opening quote. */
static bool read_string(struct parser *parser) {
    const char *first = parser->at;
    size_t length = take_plain(parser);
    if (take(parser, '"')) return lua_pushlstring(parser->L, first, length);
    luaL_Buffer string;
    luaL_buffinit(parser->L, &string);
    for (luaL_addlstring(&string, first, length); !take(parser, '"');
         luaL_addlstring(&string, first, take_plain(parser))) {
        if (*parser->at != '\\' || !read_escape(parser, &string)) return false;
        first = parser->at;
    }
    luaL_pushresult(&string);
    return true;
}

/* ---- Values ----
 *
 * Open tables are kept on Lua's stack, each with the key that it is about to set, so that depth
 * takes nothing from the C stack. */

static bool read_scalar(struct parser *parser) {
    if (take(parser, '"')) return read_string(parser);
    bool is_true = take_word(parser, "true");
    if (is_true || take_word(parser, "false"))
        lua_pushboolean(parser->L, is_true);
    else if (take_word(parser, "null"))
        lua_pushlightuserdata(parser->L, NULL);
    else
        return read_number(parser);
    return true;
}

/* `index` is 0 in an object. */
static bool read_key(struct parser *parser, lua_Integer index) {
    if (!index) return take_token(parser, '"') && read_string(parser) && take_token(parser, ':');
    lua_pushinteger(parser->L, index);
    return true;
}

static bool read_value(struct parser *parser) {
    lua_State *L = parser->L;
    for (size_t depth = 0;;) {
        luaL_checkstack(L, LUA_MINSTACK, "its JSON is nested too deeply");
        bool is_list = take_token(parser, '[');
        if (is_list || take(parser, '{')) {
            lua_newtable(L);
            if (!take_token(parser, is_list ? ']' : '}')) {
                depth++;
                if (!read_key(parser, is_list)) return false;
                continue;
            }
        } else if (!read_scalar(parser)) {
            return false;
        }
        for (;; depth--) {
            if (depth == 0) return true;
            lua_Integer index = lua_type(L, -2) == LUA_TNUMBER ? lua_tointeger(L, -2) : 0;
            lua_rawset(L, -3);
            if (take_token(parser, index ? ']' : '}')) continue;
            if (!take(parser, ',') || !read_key(parser, index ? index + 1 : 0)) return false;
            break;
        }
    }
}

bool parse_json(lua_State *L, const char *text) {
    struct parser parser = {L, text};
    int top = lua_gettop(L);
    take_word(&parser, "\xef\xbb\xbf");
    if (read_value(&parser) && take_token(&parser, '\0')) {
        if (lua_islightuserdata(L, -1)) lua_pop(L, 1);
        lua_settop(L, top + 1);
        return true;
    }
    lua_settop(L, top);
    if (*parser.at)
        lua_pushfstring(L, "not valid JSON, at byte %I", (lua_Integer)(parser.at - text) + 1);
    else
        lua_pushliteral(L, "not valid JSON: it ends too soon");
    return false;
}
