/* Jobs that change one worker's copy of a snapshot. When the last has ended, what they changed is
 * packed on that worker and written into the originals at home. */
#ifndef HOST_DISPATCH_PINNED_GROUP_H
#define HOST_DISPATCH_PINNED_GROUP_H

#include "host/job/job.h"

/* The caller is its first member. Raises if out of memory. */
struct pinned_group *pinned_group_new(lua_State *L, const struct job *founder,
                                      struct snapshot *snapshot, int worker);

/* Makes room for one more member. Reserve for every member before adding any. */
void pinned_group_reserve(lua_State *L, struct pinned_group *pinned_group);

/* Makes the job a member, unless it has been released meanwhile. The job must have its captures and
 * an extra. */
void pinned_group_add(struct pinned_group *pinned_group, struct job *job);

/* Pins a job that is running on a worker to a pinned group of its own there. */
void pinned_group_create_for(lua_State *L, struct job *job, int worker);

/* NULL if the job has none. Only while it runs. */
struct pinned_group *pinned_group_of(struct job *job);

int pinned_group_worker(const struct pinned_group *pinned_group);

/* Any thread: keeps the group's changes from going home until pinned_group_leave. */
void pinned_group_join(struct pinned_group *pinned_group);

/* Any thread. `last` is NULL, or a job to end once the group's changes are home. True if the group
 * will end that job; otherwise the caller must. */
bool pinned_group_leave(struct pinned_group *pinned_group, struct job *last);

/* Any thread, as the core releases the job. True if its group will end it. */
bool pinned_group_release_member(struct job *job);

/* For a member that has returned the values from `first` to the top. A new table among them may
 * also be stored in a capture, so they go home with the group's changes, and stay one table. */
void pinned_group_enclose_results(lua_State *L, struct job *job, int first);

#endif
