#include "host/json/parse.h"

#include "core/base/json.h"

#include <errno.h>
#include <lauxlib.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

/* Each function that reads is false at the first byte that is wrong. */
struct parser {
    lua_State *L;
    const char *at;
};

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
    if (!json_take_number(&parser->at)) return false;
    errno = 0;
    char *whole;
    long long integer = strtoll(first, &whole, 10);
    if (parser->at == whole && errno == 0)
        lua_pushinteger(parser->L, integer);
    else
        lua_pushnumber(parser->L, read_float(parser->L, first));
    return true;
}

/* ---- Strings ---- */

static bool read_escape(struct parser *parser, luaL_Buffer *string) {
    static const char LETTERS[] = JSON_ESCAPE_LETTERS, MEANINGS[] = "\"\\/\b\f\n\r\t";
    enum { HIGH = 0xd800, LOW = 0xdc00, HALF = 0x400, SIZE = sizeof "\\uffff" - 1 };
    const char *letter = parser->at[1] ? strchr(LETTERS, parser->at[1]) : NULL;
    long code = letter ? MEANINGS[letter - LETTERS] : json_code_at(parser->at);
    if (code < 0) return false;
    parser->at += letter ? 2 : SIZE;
    long low = code >= HIGH && code < LOW ? json_code_at(parser->at) - LOW : -1;
    if (low >= 0 && low < HALF) {
        code = 0x10000 + (code - HIGH) * HALF + low;
        parser->at += SIZE;
    }
    lua_pushfstring(parser->L, "%U", code >= HIGH && code < LOW + HALF ? 0xfffdL : code);
    luaL_addvalue(string);
    return true;
}

/* After its opening quote. */
static bool read_string(struct parser *parser) {
    const char *first = parser->at;
    size_t length = json_take_plain(&parser->at);
    if (json_take(&parser->at, '"')) return lua_pushlstring(parser->L, first, length);
    luaL_Buffer string;
    luaL_buffinit(parser->L, &string);
    for (luaL_addlstring(&string, first, length); !json_take(&parser->at, '"');
         luaL_addlstring(&string, first, json_take_plain(&parser->at))) {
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
    if (json_take(&parser->at, '"')) return read_string(parser);
    bool is_true = json_take_word(&parser->at, "true");
    if (is_true || json_take_word(&parser->at, "false"))
        lua_pushboolean(parser->L, is_true);
    else if (json_take_word(&parser->at, "null"))
        lua_pushlightuserdata(parser->L, NULL);
    else
        return read_number(parser);
    return true;
}

/* `index` is 0 in an object. */
static bool read_key(struct parser *parser, lua_Integer index) {
    if (!index)
        return json_take_token(&parser->at, '"') && read_string(parser) &&
               json_take_token(&parser->at, ':');
    lua_pushinteger(parser->L, index);
    return true;
}

static bool read_value(struct parser *parser) {
    lua_State *L = parser->L;
    for (size_t depth = 0;;) {
        luaL_checkstack(L, LUA_MINSTACK, "its JSON is nested too deeply");
        bool is_list = json_take_token(&parser->at, '[');
        if (is_list || json_take(&parser->at, '{')) {
            lua_newtable(L);
            if (!json_take_token(&parser->at, is_list ? ']' : '}')) {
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
            if (json_take_token(&parser->at, index ? ']' : '}')) continue;
            if (!json_take(&parser->at, ',') || !read_key(parser, index ? index + 1 : 0))
                return false;
            break;
        }
    }
}

bool parse_json(lua_State *L, const char *text) {
    struct parser parser = {L, text};
    int top = lua_gettop(L);
    json_take_word(&parser.at, "\xef\xbb\xbf");
    if (read_value(&parser) && json_take_token(&parser.at, '\0')) {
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
