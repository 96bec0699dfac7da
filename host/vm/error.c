#include "host/vm/error.h"

#include "host/base/shareable.h"

static const char ERROR_METATABLE = 0;

static int error_to_string(lua_State *L) {
    lua_getfield(L, 1, "message");
    return 1;
}

void push_error_of_kind(lua_State *L, const char *kind) {
    lua_createtable(L, 0, 2);
    lua_insert(L, -2);
    lua_setfield(L, -2, "message");
    lua_pushstring(L, kind);
    lua_setfield(L, -2, "kind");
    push_registry_table(L, &ERROR_METATABLE, NULL);
    if (lua_getfield(L, -1, "__tostring") == LUA_TNIL) {
        /* Bound to a handle, the function, and so the error, can cross. */
        static const struct shareable_type TYPE = {.name = "error"};
        static struct shareable everlasting = {&TYPE, .references = 1};
        shareable_push(L, &everlasting);
        shareable_bind(L, error_to_string, CALL_PLAIN);
        lua_setfield(L, -3, "__tostring");
    }
    lua_pop(L, 1);
    lua_setmetatable(L, -2);
}
