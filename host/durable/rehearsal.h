/* The recurring jobs that a script would have stored, for `sched check`. */
#ifndef HOST_REHEARSAL_H
#define HOST_REHEARSAL_H

#include "durable/depot.h"

/* In place of submitting the request. */
void rehearsal_note(struct call call, const struct depot *queue, const struct request *request);

/* Appends their rows, as lua/sched/report.lua takes them, to the list on top of the stack. */
void rehearsal_add_rows(lua_State *L);

#endif
