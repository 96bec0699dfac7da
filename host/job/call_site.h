/* What scheduling has worked out about one call in the code, with one function as its job. Finding
 * that out again would cost as much as the rest of the call. Only the state's thread may call. */
#ifndef HOST_JOB_CALL_SITE_H
#define HOST_JOB_CALL_SITE_H

#include "host/base/text.h"

struct call_site {
    const void *instruction;
    const void *prototype; /* NULL unless the job is a Lua function */
    struct text *name;     /* for a job that is given none */
    bool takes_task;       /* the function has a parameter, or may have */
    bool is_awaited;       /* the code calls `get` or `wait` on the task next */
    bool cannot_leave;     /* it captures more than libraries, so cannot leave at the call */
};

enum { CALL_SITES = 64 };

struct call_sites {
    int anchors; /* a registry reference; see call_site.c */
    struct call_site sites[CALL_SITES];
};

void call_sites_open(lua_State *L, struct call_sites *sites);
void call_sites_clear(struct call_sites *sites);

/* For the call in progress. It may run finalisers, and the site lasts until another has run. */
struct call_site *call_site_find(lua_State *L, struct call_sites *sites, int function);

#endif
