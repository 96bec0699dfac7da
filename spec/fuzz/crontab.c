/* The crontab reader, which is Lua; crontab.lua has what must hold. Run it from the top folder. */
#include "fuzzing.h"

#include <lauxlib.h>
#include <lualib.h>

/* libFuzzer sees no Lua code, so each step from one line to the next is counted here. */
__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t steps[1 << 14];

static void count_step(lua_State *L, lua_Debug *event) {
    static unsigned last;
    (void)L;
    steps[(last * 251 + (unsigned)event->currentline) % sizeof steps]++;
    last = (unsigned)event->currentline;
}

static void require_ok(lua_State *L, int status) {
    if (status != LUA_OK) fprintf(stderr, "%s\n", lua_tostring(L, -1));
    REQUIRE(status == LUA_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static lua_State *L;
    if (!L) {
        L = luaL_newstate();
        luaL_openlibs(L);
        require_ok(L, luaL_dofile(L, "spec/fuzz/crontab.lua"));
        lua_sethook(L, count_step, LUA_MASKLINE, 0);
    }
    lua_pushvalue(L, 1);
    lua_pushlstring(L, (const char *)data, size);
    require_ok(L, lua_pcall(L, 1, 0, 0));
    lua_gc(L, LUA_GCCOLLECT); /* or libFuzzer takes the garbage for a leak, and searches for it */
    return 0;
}
