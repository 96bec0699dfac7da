/* The Lua code that words the command's reports, and what it shares: lua/sched/layout.lua. */
#ifndef HOST_COMMAND_LAYOUT_H
#define HOST_COMMAND_LAYOUT_H

#include <lauxlib.h>

/* Runs a chunk with the layout functions as its argument, and pushes what it returns. */
void layout_load(lua_State *L, const unsigned char *source, size_t size, const char *name);

#endif
