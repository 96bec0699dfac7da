/* A job's name is the `name` option, or else the place where its function was defined. For a C
 * function or a callable table, it is the place where the job is scheduled.
 *
 * The call site is stored after the name's NUL, so that a pending job needs no field for it. The
 * text's `hash` covers the definition and the call site, whatever the name is. */
#ifndef HOST_JOB_JOB_NAME_H
#define HOST_JOB_JOB_NAME_H

#include "host/base/text.h"

/* `defined` and `caller` may be NULL. Runs no finaliser. */
struct text *job_name_default(lua_State *L, const lua_Debug *defined, lua_Debug *caller);

/* The string at `index` as a name, with the call site of `default_name`. Runs no finaliser. */
struct text *job_name_given(lua_State *L, int index, const struct text *default_name);

/* As in "jobs.lua:14". */
static inline const char *job_name_call_site(const struct text *name) {
    return name->bytes + name->length + 1;
}

#endif
