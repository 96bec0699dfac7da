#include "calendar/almanac.h"

#include "copy/library.h"
#include "platform.h"
#include "runtime/host.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef PLATFORM_LINUX
#include <link.h>
#endif

#define FILE_NAME CALENDAR_MODULE_NAME ".so"

/* Pushes the folder of the file that this code is in, be that a library or a program. */
static const char *push_own_folder(lua_State *L) {
    static const char HERE = 0;
    Dl_info info;
    char path[PATH_MAX];
#ifdef PLATFORM_LINUX
    struct link_map *object = NULL;
    dladdr1(&HERE, &info, (void **)&object, RTLD_DL_LINKMAP);
    /* The loader made a library's origin absolute, so a later change of folder does not matter. */
    if (object && *object->l_name && dlinfo(object, RTLD_DI_ORIGIN, path) == 0)
        return lua_pushstring(L, path);
    bool found = realpath("/proc/self/exe", path);
#else
    bool found = dladdr(&HERE, &info) && realpath(info.dli_fname, path);
#endif
    if (!found) return lua_pushliteral(L, "/nonexistent");
    return lua_pushlstring(L, path, (size_t)(strrchr(path, '/') - path));
}

/* Pushes the module's path, or nil. Beside us it is where a build or an install put it. */
static const char *push_path(lua_State *L) {
    static const char *const NEARBY[] = {"", "/lua", "/lua/5.4", "/../lib/lua/5.4"};
    const char *folder = push_own_folder(L);
    for (size_t i = 0; i < sizeof NEARBY / sizeof *NEARBY; i++) {
        const char *path = lua_pushfstring(L, "%s%s/" FILE_NAME, folder, NEARBY[i]);
        if (access(path, R_OK) == 0) return path;
        lua_pop(L, 1);
    }
    library_push_search_paths(L);
    const char *templates = lua_isstring(L, -1) ? lua_tostring(L, -1) : "";
    for (size_t length; *templates; templates += length + (templates[length] != '\0')) {
        length = strcspn(templates, LUA_PATH_SEP);
        const char *template = lua_pushlstring(L, templates, length);
        /* dlopen would look for a bare name among the system's libraries. */
        const char *path = luaL_gsub(L, template, LUA_PATH_MARK, CALENDAR_MODULE_NAME);
        if (strstr(template, LUA_PATH_MARK) && access(path, R_OK) == 0)
            return lua_pushfstring(L, "%s%s", *path == '/' ? "" : "./", path);
        lua_pop(L, 2);
    }
    lua_pushnil(L);
    return NULL;
}

/* Leaves values on the stack. After a failure the top one says why. */
static const struct calendar_module *load(lua_State *L) {
    const char *path = push_path(L);
    if (!path) {
        lua_pushliteral(L, "the calendar module " FILE_NAME " is not beside sched or on "
                           "package.cpath. It needs GLib: install libglib2.0-dev and build again");
        return NULL;
    }
    /* Never closed: GLib cannot be unloaded. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        lua_pushfstring(L, "cannot load the calendar module, which needs GLib (libglib2.0-0): %s",
                        dlerror());
        return NULL;
    }
    const struct calendar_module *module = dlsym(library, CALENDAR_MODULE_SYMBOL);
    if (module && strcmp(module->version, LSCHED_VERSION) == 0) return module;
    lua_pushfstring(L, "%s is not the calendar module of sched " LSCHED_VERSION, path);
    return NULL;
}

static void free_almanac(struct almanac *almanac) {
    almanac->module->atlas_free(almanac->atlas);
    free(almanac);
}

const struct almanac *almanac_open(lua_State *L, struct host *host) {
    struct almanac *earlier = host->almanac;
    if (earlier) return earlier;
    int top = lua_gettop(L);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    const struct calendar_module *module = load(L);
    if (!module) {
        lua_copy(L, -1, top + 1);
        lua_settop(L, top + 1);
        return NULL;
    }
    lua_settop(L, top);
    struct almanac *almanac = allocate(L, sizeof *almanac);
    *almanac = (struct almanac){module, module->atlas_new()};
    if (atomic_compare_exchange_strong(&host->almanac, &earlier, almanac)) return almanac;
    free_almanac(almanac);
    return earlier;
}

void almanac_close(struct host *host) {
    if (host->almanac) free_almanac(host->almanac);
}
