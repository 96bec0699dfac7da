#include "host/api/plugin.h"

#include "core/base/platform.h"
#include "core/lsched.h"
#include "host/copy/library.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef PLATFORM_LINUX
#include <link.h>
#endif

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
static const char *push_path(lua_State *L, const char *name) {
    static const char *const NEARBY[] = {"", "/lua", "/lua/5.4", "/../lib/lua/5.4"};
    const char *folder = push_own_folder(L);
    for (size_t i = 0; i < sizeof NEARBY / sizeof *NEARBY; i++) {
        const char *path = lua_pushfstring(L, "%s%s/%s.so", folder, NEARBY[i], name);
        if (access(path, R_OK) == 0) return path;
        lua_pop(L, 1);
    }
    library_push_search_paths(L);
    const char *templates = lua_isstring(L, -1) ? lua_tostring(L, -1) : "";
    for (size_t length; *templates; templates += length + (templates[length] != '\0')) {
        length = strcspn(templates, LUA_PATH_SEP);
        const char *template = lua_pushlstring(L, templates, length);
        /* dlopen would look for a bare name among the system's libraries. */
        const char *path = luaL_gsub(L, template, LUA_PATH_MARK, name);
        if (strstr(template, LUA_PATH_MARK) && access(path, R_OK) == 0)
            return lua_pushfstring(L, "%s%s", *path == '/' ? "" : "./", path);
        lua_pop(L, 2);
    }
    lua_pushnil(L);
    return NULL;
}

/* Leaves values on the stack. After a failure the top one says why. */
static const void *load(lua_State *L, const struct plugin *plugin) {
    const char *path = push_path(L, plugin->name);
    if (!path) {
        lua_pushfstring(L,
                        "the %s module %s.so is not beside sched or on package.cpath. It needs %s: "
                        "install %s and build again",
                        plugin->noun, plugin->name, plugin->library, plugin->package);
        return NULL;
    }
    /* Never closed: some libraries, such as GLib, cannot be unloaded. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        lua_pushfstring(L, "cannot load the %s module, which needs %s (%s): %s", plugin->noun,
                        plugin->library, plugin->package, dlerror());
        return NULL;
    }
    const char *const *version = dlsym(library, plugin->symbol);
    if (version && strcmp(*version, LSCHED_VERSION) == 0) return version;
    lua_pushfstring(L, "%s is not the %s module of sched " LSCHED_VERSION, path, plugin->noun);
    return NULL;
}

const void *plugin_load(lua_State *L, const struct plugin *plugin) {
    int top = lua_gettop(L);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    const void *table = load(L, plugin);
    if (!table) lua_copy(L, -1, top + 1);
    lua_settop(L, table ? top : top + 1);
    return table;
}
