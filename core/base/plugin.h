/* Parts that need a library of their own. Each is a shared object, loaded on first use and never
 * unloaded, that exports one table. */
#ifndef CORE_BASE_PLUGIN_H
#define CORE_BASE_PLUGIN_H

enum { PLUGIN_ERROR_SIZE = 1024 };

struct plugin {
    const char *name;   /* its file's, without ".so" */
    const char *symbol; /* a structure whose first member is the LSCHED_VERSION it was built with */

    /* For errors, as in "calendar", "GLib" and "libglib2.0-dev". */
    const char *noun, *library, *package;
};

/* Any thread. Looks beside this code; then along `search_path`, which is templates parted by ";" in
 * which "?" stands for the name; then where the system's loader looks, as in an rpath. NULL if it
 * cannot be loaded; `error` then says why, and calls the search path `path_name`. */
const void *plugin_open(const struct plugin *plugin, const char *search_path, const char *path_name,
                        char error[PLUGIN_ERROR_SIZE]);

#endif
