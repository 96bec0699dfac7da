#include "core/base/plugin.h"

#include "core/lsched.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* The folder of the library or program that this code is in. Empty if it is unknown. */
static char own_folder[PATH_MAX];

/* On loading, because a library's name may be relative to a folder that the program then leaves. */
__attribute__((constructor)) static void find_own_folder(void) {
    Dl_info own, program;
    char file[PATH_MAX] = "";
    bool is_library = dladdr(own_folder, &own) && dladdr((void *)getauxval(AT_PHDR), &program) &&
                      own.dli_fbase != program.dli_fbase;
    if (is_library)
        snprintf(file, sizeof file, "%s", own.dli_fname);
    else if (!realpath("/proc/self/exe", file))
        return;
    if (!realpath(dirname(file), own_folder)) *own_folder = '\0';
}

/* Where a build or an install puts it. */
static bool find_nearby(const char *name, char path[PATH_MAX]) {
    static const char *const NEARBY[] = {"", "/lua", "/lua/5.4", "/../lib/lua/5.4"};
    for (size_t i = 0; *own_folder && i < sizeof NEARBY / sizeof *NEARBY; i++)
        if (snprintf(path, PATH_MAX, "%s%s/%s.so", own_folder, NEARBY[i], name) < PATH_MAX &&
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

/* What to do about the loader's complaint, if that is not plain from it. */
static const char *advice(const char *complaint) {
    return strstr(complaint, ": lua") ? ". It takes Lua from the program: link that with -Wl,-E"
                                      : "";
}

const void *plugin_open(const struct plugin *plugin, const char *search_path, const char *path_name,
                        char error[PLUGIN_ERROR_SIZE]) {
    char path[PATH_MAX];
    bool found = find_nearby(plugin->name, path) || find_on_path(plugin->name, search_path, path);
    if (!found) snprintf(path, sizeof path, "%s.so", plugin->name);
    /* Never closed: some libraries, such as GLib, cannot be unloaded. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *complaint = dlerror();
        /* Had the loader found the file, its complaint would give the whole path. */
        if (!found && strstr(complaint, path) && !strchr(complaint, '/'))
            snprintf(
                error, PLUGIN_ERROR_SIZE,
                "the %s module %s.so is not beside sched or on %s. Add its folder there; or, if "
                "it was never built, install %s (%s) and build again",
                plugin->noun, plugin->name, path_name, plugin->library, plugin->package);
        else
            snprintf(error, PLUGIN_ERROR_SIZE, "cannot load the %s module: %s%s", plugin->noun,
                     complaint, advice(complaint));
        return NULL;
    }
    const char *const *version = dlsym(library, plugin->symbol);
    if (version && strcmp(*version, LSCHED_VERSION) == 0) return version;
    snprintf(error, PLUGIN_ERROR_SIZE, "%.900s is not the %s module of sched " LSCHED_VERSION, path,
             plugin->noun);
    return NULL;
}
