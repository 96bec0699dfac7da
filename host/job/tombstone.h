/* Most jobs end with little to tell. That is then written in the handle itself, which becomes a
 * tombstone, and the job is freed at once. Only the job's home may call. */
#ifndef HOST_JOB_TOMBSTONE_H
#define HOST_JOB_TOMBSTONE_H

#include "host/job/job.h"

enum { TOMBSTONE_TEXT_BITS = 10 };

/* The names and reasons that a state's tombstones refer to. Zeroed, it is empty. */
struct tombstones {
    struct text *texts[1 << TOMBSTONE_TEXT_BITS];
};

void tombstones_free(struct tombstones *tombstones);

/* False, with the handle unchanged, if the job's outcome does not fit in it. */
bool tombstone_make(handle_word *handle, const struct job *job);

/* OUTCOME_NONE unless the handle is a tombstone. */
enum outcome tombstone_outcome(handle_word handle);

/* Gives the tombstone at `index` a job again, for calls that need one. */
void tombstone_restore(lua_State *L, int index);

#endif
