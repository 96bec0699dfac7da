/* A job's name: the one that it is given; or else where its function was defined or, for one in C
 * or a callable table, where it is being scheduled. After the name's NUL comes the call site, which
 * then costs a pending job no field. The text's `hash` is of both places, whatever the name. */
#ifndef HOST_JOB_JOB_NAME_H
#define HOST_JOB_JOB_NAME_H

#include "host/base/text.h"

/* Either may be NULL. These two run no finaliser. */
struct text *job_name_default(lua_State *L, const lua_Debug *defined, lua_Debug *caller);

/* The string at `index`, in place of that default. */
struct text *job_name_given(lua_State *L, int index, const struct text *default_name);

/* As in "jobs.lua:14". */
static inline const char *job_name_call_site(const struct text *name) {
    return name->bytes + name->length + 1;
}

#endif
