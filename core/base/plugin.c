#include "core/base/plugin.h"

#include "core/base/platform.h"
#include "core/lsched.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef PLATFORM_LINUX
#include <link.h>
#endif

/* Of the file that this code is in, be that a library or a program. */
static bool find_own_folder(char folder[PATH_MAX]) {
    static const char HERE = 0;
    Dl_info info;
#ifdef PLATFORM_LINUX
    struct link_map *object = NULL;
    dladdr1(&HERE, &info, (void **)&object, RTLD_DL_LINKMAP);
    /* The loader made a library's origin absolute, so a later change of folder does not matter. */
    if (object && *object->l_name && dlinfo(object, RTLD_DI_ORIGIN, folder) == 0) return true;
    if (!realpath("/proc/self/exe", folder)) return false;
#else
    if (!dladdr(&HERE, &info) || !realpath(info.dli_fname, folder)) return false;
#endif
    *strrchr(folder, '/') = '\0';
    return true;
}

/* Where a build or an install puts it. */
static bool find_nearby(const char *name, char path[PATH_MAX]) {
    static const char *const NEARBY[] = {"", "/lua", "/lua/5.4", "/../lib/lua/5.4"};
    char folder[PATH_MAX];
    if (!find_own_folder(folder)) return false;
    for (size_t i = 0; i < sizeof NEARBY / sizeof *NEARBY; i++)
        if (snprintf(path, PATH_MAX, "%s%s/%s.so", folder, NEARBY[i], name) < PATH_MAX &&
            access(path, R_OK) == 0)
            return true;
    return false;
}

static bool find_on_path(const char *name, const char *templates, char path[PATH_MAX]) {
    for (const char *at = templates; *at; at += *at == ';') {
        /* dlopen would look for a bare name among the system's libraries. */
        int length = sprintf(path, "%s", *at == '/' ? "" : "./");
        bool has_name = false;
        for (; *at && *at != ';'; at++) {
            has_name |= *at == '?';
            if (length < PATH_MAX)
                length += snprintf(path + length, (size_t)(PATH_MAX - length), "%s",
                                   *at == '?' ? name : (char[]){*at, '\0'});
        }
        if (has_name && length < PATH_MAX && access(path, R_OK) == 0) return true;
    }
    return false;
}

const void *plugin_open(const struct plugin *plugin, const char *search_path, const char *path_name,
                        char error[PLUGIN_ERROR_SIZE]) {
    char path[PATH_MAX];
    if (!find_nearby(plugin->name, path) && !find_on_path(plugin->name, search_path, path)) {
        snprintf(error, PLUGIN_ERROR_SIZE,
                 "the %s module %s.so is not beside sched or on %s. It needs %s: install %s and "
                 "build again",
                 plugin->noun, plugin->name, path_name, plugin->library, plugin->package);
        return NULL;
    }
    /* Never closed: some libraries, such as GLib, cannot be unloaded. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        snprintf(error, PLUGIN_ERROR_SIZE, "cannot load the %s module, which needs %s (%s): %s",
                 plugin->noun, plugin->library, plugin->package, dlerror());
        return NULL;
    }
    const char *const *version = dlsym(library, plugin->symbol);
    if (version && strcmp(*version, LSCHED_VERSION) == 0) return version;
    snprintf(error, PLUGIN_ERROR_SIZE, "%.900s is not the %s module of sched " LSCHED_VERSION, path,
             plugin->noun);
    return NULL;
}
