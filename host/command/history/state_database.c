#include "host/command/history/state_database.h"

#include "host/api/plugin.h"
#include "host/command/load.h"
#include "host/command/log/logger.h"

#include <lualib.h>

/* The state is there only for its package.cpath. */
static int load_driver(lua_State *L) {
    struct state_database *database = lua_touserdata(L, 1);
    luaL_requiref(L, LUA_LOADLIBNAME, luaopen_package, false);
    if (!(database->driver = plugin_load(L, database->address->plugin)))
        return luaL_error(L, "--state: %s", lua_tostring(L, -1));
    if (!database->driver->describe(database->address->shown, database->label))
        return luaL_error(L, "--state: %s", database->label);
    lua_pushinteger(L, STATUS_SUCCESS);
    return 1;
}

bool state_database_find(const char *where, struct state_database *database) {
    const char *problem;
    database->address = db_address_parse(where, &problem);
    if (database->address && database->address->kind != DB_MEMORY)
        return load_in_new_state(load_driver, database, NULL) == STATUS_SUCCESS;
    logger_fatal("--state: %s",
                 database->address ? "a database in memory would remember nothing" : problem);
    return false;
}
