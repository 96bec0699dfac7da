/* The check after a run, which turns a write that the analysis did not foresee into an error. */
#ifndef HOST_DISPATCH_CAPTURE_CHECK_H
#define HOST_DISPATCH_CAPTURE_CHECK_H

#include "host/job/job.h"

enum tenure {
    TENURE_NONE,   /* any change is a fault */
    TENURE_CLAIMS, /* a change to what no other job holds is reported in `claimed` */
    TENURE_OWNS,   /* such a change is expected */
};

struct audit {
    struct cargo cargo;
    bool original; /* check the originals, which are not put right; otherwise the copy */
    enum tenure tenure;
    bool claimed;
};

/* Raises, naming the table, if something has changed that should not have. */
void audit_run(lua_State *L, struct audit *audit);

/* Pushes the message for a change to that node that cannot be kept. */
void audit_push_complaint(lua_State *L, const struct parcel *parcel, uint32_t node,
                          const char *other_holder);

#endif
