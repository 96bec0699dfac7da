/* luaL_newstate cannot be given an allocator, so its handlers are matched here. */
#include "host/base/interpreter.h"

#include "host/base/arena.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static void warn_when_on(void *L, const char *piece, int continued);

static void warn_when_off(void *L, const char *piece, int continued) {
    if (!continued && strcmp(piece, "@on") == 0) lua_setwarnf(L, warn_when_on, L);
}

static void write_warning(void *L, const char *piece, int continued) {
    fprintf(stderr, continued ? "%s" : "%s\n", piece);
    lua_setwarnf(L, continued ? write_warning : warn_when_on, L);
}

static void warn_when_on(void *L, const char *piece, int continued) {
    if (continued || piece[0] != '@') {
        fputs("Lua warning: ", stderr);
        write_warning(L, piece, continued);
    } else if (strcmp(piece, "@off") == 0) {
        lua_setwarnf(L, warn_when_off, L);
    }
}

static int panic(lua_State *L) {
    const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "?";
    fprintf(stderr, "sched: unprotected error in a call to Lua: %s\n", message);
    return 0;
}

static lua_State *new_in_arena(void) {
    struct arena *arena = arena_new(false);
    lua_State *L = arena ? lua_newstate(arena_reallocate, arena) : NULL;
    arena_disown(arena);
    return L;
}

lua_State *interpreter_new(const struct lsched_lua_config *config) {
    lua_State *L = config->allocator ? lua_newstate(config->allocator, config->allocator_context)
                                     : new_in_arena();
    if (!L) return NULL;
    lua_atpanic(L, panic);
    lua_setwarnf(L, warn_when_off, L);
    return L;
}
