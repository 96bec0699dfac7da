#include "host/job/job_name.h"

#include <stdio.h>

enum { PLACE_SIZE = LUA_IDSIZE + 16 };

void name_cache_free(struct name_cache *cache) {
    for (int i = 0; i < NAME_CACHE_SIZE; i++) text_release(cache->names[i]);
    *cache = (struct name_cache){0};
}

/* The call may have come through pcall or sched.all. */
static void find_caller(lua_State *L, const char *what, lua_Debug *caller) {
    enum { MAX_LEVEL = 4 };
    for (int level = 1; level <= MAX_LEVEL && lua_getstack(L, level, caller); level++)
        if (lua_getinfo(L, what, caller) && caller->currentline > 0) return;
    strcpy(caller->short_src, "?");
    caller->currentline = 0;
}

int job_name_call_line(lua_State *L) {
    lua_Debug caller;
    find_caller(L, "l", &caller);
    return caller.currentline;
}

static struct text *new_name(lua_State *L, int index, const lua_Debug *caller) {
    char site[PLACE_SIZE];
    size_t site_size = (size_t)sprintf(site, "%s:%d", caller->short_src, caller->currentline) + 1;
    size_t length = lua_rawlen(L, index);
    struct text *name = allocate(L, sizeof *name + length + 1 + site_size);
    *name = (struct text){.references = 1, .length = length};
    memcpy(mempcpy(name->bytes, lua_tostring(L, index), length + 1), site, site_size);
    return name;
}

struct text *job_name_new(lua_State *L, int index) {
    lua_Debug caller;
    find_caller(L, "Sl", &caller);
    return new_name(L, index, &caller);
}

static bool is_place(const char *place, const char *source, int line) {
    size_t length = strlen(source);
    if (strncmp(place, source, length) != 0 || place[length] != ':') return false;
    int number = 0;
    for (const char *digit = place + length + 1; *digit; digit++)
        number = number * 10 + *digit - '0';
    return number == line;
}

struct text *job_name_push_default(lua_State *L, struct name_cache *cache, int function) {
    lua_Debug caller, defined;
    find_caller(L, "Sl", &caller);
    const char *source = caller.short_src;
    int line = caller.currentline;
    if (lua_isfunction(L, function) && !lua_iscfunction(L, function)) {
        lua_pushvalue(L, function);
        lua_getinfo(L, ">S", &defined);
        source = defined.short_src;
        line = defined.linedefined;
    }
    struct text **cached =
        &cache->names[(unsigned)(2 * line - caller.currentline) % NAME_CACHE_SIZE];
    struct text *name = *cached;
    if (name && is_place(name->bytes, source, line) &&
        is_place(job_name_call_site(name), caller.short_src, caller.currentline)) {
        text_push(L, name);
        if (*cached == name) return name; /* unless a finaliser has scheduled meanwhile */
    } else {
        lua_pushfstring(L, "%s:%d", source, line);
    }
    name = new_name(L, -1, &caller);
    text_release(*cached);
    return *cached = name;
}
