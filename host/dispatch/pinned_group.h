/* Jobs that change one worker's copy of a snapshot. When the last has ended, what they changed is
 * packed on that worker and written into the originals at home. */
#ifndef HOST_DISPATCH_PINNED_GROUP_H
#define HOST_DISPATCH_PINNED_GROUP_H

#include "host/job/job.h"

/* The caller is its first member. Raises if out of memory. */
struct pinned_group *pinned_group_new(lua_State *L, const struct job *founder,
                                      struct snapshot *snapshot, int worker);

/* Makes room for one more pinned_group_add. All of these come before the first of those. */
void pinned_group_reserve(lua_State *L, struct pinned_group *pinned_group);

/* Makes the job a member, unless it has been released meanwhile. It needs a captures and an extra.
 */
void pinned_group_add(struct pinned_group *pinned_group, struct job *job);

/* Pins a job that is running on a worker to a pinned group of its own there. */
void pinned_group_create_for(lua_State *L, struct job *job, int worker);

/* NULL if the job has none. Only while it runs. */
struct pinned_group *pinned_group_of(struct job *job);

int pinned_group_worker(const struct pinned_group *pinned_group);

/* These may be called on any thread. `last` is a job to end once its changes are home, or NULL;
 * true if the pinned group has taken that on. */
void pinned_group_join(struct pinned_group *pinned_group);
bool pinned_group_leave(struct pinned_group *pinned_group, struct job *last);
bool pinned_group_release_member(struct job *job);

/* For a member that has returned the values from `first` to the top. A new table among them may
 * also be in what the pinned group changes, so they go home again with the changes, as the same
 * tables.
 */
void pinned_group_enclose_results(lua_State *L, struct job *job, int first);

#endif
