/* The tasks that a script declared while it loaded, remembered even after they have ended, so that
 * the next version of the script can be compared with it. Zeroed, it is empty. */
#ifndef COMMAND_MANIFEST_H
#define COMMAND_MANIFEST_H

#include "runtime/job.h"

/* What a task is known by in another version of the script. The numbers are hashes. */
struct task_mark {
    uint64_t name;
    uint64_t code;     /* of its function, if its name is only a line, which an edit moves; or 0 */
    uint32_t schedule; /* with the traits below in its low bits */
    bool unique;       /* no other task was declared with its name */
};

enum trait {
    TRAIT_FINITE = 1 << 0, /* it ends by itself: a one-shot, or one with `times` */
    TRAIT_ONCE = 1 << 1,
    TRAIT_DELAYED = 1 << 2, /* a one-shot that is not on the calendar */
    TRAIT_BITS = 3,
};

struct manifest {
    index_vector declarations; /* only the schedule of each, as there may be millions */
    VECTOR(struct series) series;
    VECTOR(struct site) sites; /* one for each name on each scheduler */
    struct map site_by_key;
    struct text *last_name; /* spares a loop the search for its site */
    uint32_t last_site;
};

/* For a job that is about to be scheduled: adds it if that takes no memory and no Lua call. */
bool manifest_try_add(struct manifest *manifest, const struct job *job, lsched_nanos delay);

/* The same in any case, and may raise. `function` is its function's index, or 0 if it has a name.
 */
void manifest_add(lua_State *L, struct manifest *manifest, const struct job *job,
                  lsched_nanos delay, int function);

/* An addition counts only once this has followed it. */
void manifest_confirm(struct manifest *manifest, lsched_id id);

bool manifest_has_name(const struct manifest *manifest, const struct job *job);
struct task_mark manifest_mark(const struct manifest *manifest, uint32_t index);

/* For a job that is in no manifest. `delay` matters only to a one-shot. */
struct task_mark mark_of_job(const struct job *job, lsched_nanos delay);

void manifest_free(struct manifest *manifest);

/* The tasks of a host that have not ended, but for those on a virtual clock. */
struct roll_call {
    struct job_list jobs;
    struct job **declared; /* for each declaration; NULL if it has ended */
    VECTOR(struct job *) others;
    struct map by_id;
};

/* Fills a zeroed roll call, which must be freed even if this raises. `host` is NULL if it has
 * closed.
 */
void roll_call_take(lua_State *L, struct roll_call *roll_call, const struct manifest *manifest,
                    struct host *host);
void roll_call_free(struct roll_call *roll_call);

#endif
