/* The check after a run, which turns a write that the analysis did not foresee into an error. */
#ifndef HOST_DISPATCH_CAPTURE_CHECK_H
#define HOST_DISPATCH_CAPTURE_CHECK_H

#include "host/job/job.h"

enum ownership {
    OWNERSHIP_NONE,   /* any change is a fault */
    OWNERSHIP_CLAIMS, /* a change to what no other job holds is reported in `claimed` */
    OWNERSHIP_OWNS,   /* such a change is expected */
};

struct capture_check {
    struct captures captures;
    bool original; /* check the originals, which are not put right; otherwise the copy */
    enum ownership ownership;
    bool claimed;
};

/* Raises, naming the table, if something has changed that should not have. */
void capture_check_run(lua_State *L, struct capture_check *capture_check);

/* Pushes the message for a change to that node that cannot be kept. */
void capture_check_push_complaint(lua_State *L, const struct snapshot *snapshot, uint32_t node,
                                  const char *other_holder);

#endif
