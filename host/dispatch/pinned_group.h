/* Jobs that change one worker's copy of a parcel. When the last has ended, what they changed is
 * packed on that worker and written into the originals at home. */
#ifndef HOST_DISPATCH_PINNED_GROUP_H
#define HOST_DISPATCH_PINNED_GROUP_H

#include "host/job/job.h"

/* The caller is its first member. Raises if out of memory. */
struct colony *colony_new(lua_State *L, const struct job *founder, struct parcel *parcel,
                          int worker);

/* Makes room for one more colony_add. All of these come before the first of those. */
void colony_reserve(lua_State *L, struct colony *colony);

/* Makes the job a member, unless it has been released meanwhile. It needs a cargo and an annex. */
void colony_add(struct colony *colony, struct job *job);

/* Pins a job that is running on a worker to a colony of its own there. */
void colony_found(lua_State *L, struct job *job, int worker);

/* NULL if the job has none. Only while it runs. */
struct colony *colony_of(struct job *job);

int colony_worker(const struct colony *colony);

/* These may be called on any thread. `last` is a job to end once its changes are home, or NULL;
 * true if the colony has taken that on. */
void colony_join(struct colony *colony);
bool colony_leave(struct colony *colony, struct job *last);
bool colony_release_member(struct job *job);

/* For a member that has returned the values from `first` to the top. A new table among them may
 * also be in what the colony changes, so they go home again with the changes, as the same tables.
 */
void colony_enclose_results(lua_State *L, struct job *job, int first);

/* Packs what has changed among the nodes that `roots` own, in the copy at `copy`. If anything has,
 * also the value at `enclosure`, unless that is 0. Leaves the packer on the stack. */
struct parcel *changes_pack(lua_State *L, int copy, const uint32_t *roots, uint32_t count,
                            int enclosure);

#endif
