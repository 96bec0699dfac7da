/* A job's name: the one that it is given; or else where its function was defined or, for one in C
 * or a callable table, where it is being scheduled. After the name's NUL comes the call site, which
 * then costs a pending job no field. */
#ifndef HOST_JOB_JOB_NAME_H
#define HOST_JOB_JOB_NAME_H

#include "host/base/text.h"

#include <string.h>

enum { NAME_CACHE_SIZE = 16 };

/* The default names that a state has made lately. Zeroed, it is empty. */
struct name_cache {
    struct text *names[NAME_CACHE_SIZE];
};

void name_cache_free(struct name_cache *cache);

/* Copies the string at `index`. Runs no finaliser. */
struct text *job_name_new(lua_State *L, int index);

/* Pushes the name. The same as text is the cache's, so retain it before a finaliser can run. */
struct text *job_name_push_default(lua_State *L, struct name_cache *cache, int function);

/* As in "jobs.lua:14". */
static inline const char *job_name_call_site(const struct text *name) {
    return name->bytes + name->length + 1;
}

/* The line of the scheduling call that is in progress. */
int job_name_call_line(lua_State *L);

#endif
