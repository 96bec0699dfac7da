#include "host/job/job_name.h"

#include "core/base/hash.h"

#include <stdio.h>
#include <string.h>

enum { PLACE_SIZE = LUA_IDSIZE + 16 };

static struct text *new_name(lua_State *L, const char *bytes, size_t length, const char *site) {
    size_t site_size = strlen(site) + 1;
    struct text *name = allocate(L, sizeof *name + length + 1 + site_size);
    *name = (struct text){.references = 1, .length = length};
    memcpy(mempcpy(name->bytes, bytes, length + 1), site, site_size);
    return name;
}

struct text *job_name_default(lua_State *L, const lua_Debug *defined, lua_Debug *caller) {
    char site[PLACE_SIZE] = "?:0", place[PLACE_SIZE];
    if (caller && lua_getinfo(L, "Sl", caller) && caller->currentline > 0)
        sprintf(site, "%s:%d", caller->short_src, caller->currentline);
    int length = defined ? sprintf(place, "%s:%d", defined->short_src, defined->linedefined)
                         : sprintf(place, "%s", site);
    struct text *name = new_name(L, place, (size_t)length, site);
    name->hash = (uint32_t)(hash_bytes(name->bytes, name->length + 1 + strlen(site)) >> 24);
    return name;
}

struct text *job_name_given(lua_State *L, int index, const struct text *default_name) {
    size_t length;
    const char *bytes = lua_tolstring(L, index, &length);
    struct text *name = new_name(L, bytes, length, job_name_call_site(default_name));
    name->hash = default_name->hash;
    return name;
}
