#include "host/api/queue/json.h"

#include "core/lsched.h"
#include "host/json/convert.h"
#include "host/json/parse.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

static int push_text(lua_State *L) {
    const char *text = lua_touserdata(L, 1);
    if (!text) return luaL_error(L, "not enough memory");
    if (strlen(text) > CONVERT_MAX_BYTES)
        return luaL_error(L, "data takes the JSON past the limit of %d bytes", CONVERT_MAX_BYTES);
    lua_pushstring(L, text);
    return 1;
}

static bool encode(lua_State *L, int index) {
    json_t *root = convert_to_json(L, index, CONVERT_STRICT);
    if (!root) return false;
    char *text = json_dumps(root, JSON_COMPACT | JSON_ENCODE_ANY | JSON_SORT_KEYS);
    json_decref(root);
    lua_pushcfunction(L, push_text);
    lua_pushlightuserdata(L, text);
    bool encoded = lua_pcall(L, 1, 1, 0) == LUA_OK;
    free(text);
    return encoded;
}

__attribute__((visibility("default")))
const struct json_module lsched_json = {LSCHED_VERSION, encode, parse_json};
