/* A job's data, between Lua and JSON. It needs Jansson, so json/ is a shared object of its own. */
#ifndef HOST_QUEUE_JSON_H
#define HOST_QUEUE_JSON_H

#include <lua.h>
#include <stdbool.h>

#define JSON_MODULE_SYMBOL "lsched_json"

struct json_module {
    const char *version; /* must be the LSCHED_VERSION of whoever loads it */

    /* Pushes the text of the value at `index`, with its keys in order; or, if false, what is wrong
     * with it and where. */
    bool (*encode)(lua_State *L, int index);

    /* As parse_json. */
    bool (*decode)(lua_State *L, const char *text);
};

#endif
