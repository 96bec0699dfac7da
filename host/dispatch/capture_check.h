/* The check after a run, which turns a write that the analysis did not foresee into an error. */
#ifndef HOST_DISPATCH_CAPTURE_CHECK_H
#define HOST_DISPATCH_CAPTURE_CHECK_H

#include "host/job/activation.h"

/* The dispatcher's check_captures. */
bool capture_check_run(struct activation *activation);

/* Pushes the message for a change to that node that cannot be kept. */
void capture_check_push_complaint(lua_State *L, const struct snapshot *snapshot, uint32_t node,
                                  const char *other_holder);

#endif
