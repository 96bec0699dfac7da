/* Analyses a set of jobs' functions, packs what they use and decides where each runs. */
#ifndef HOST_ANALYSIS_PLAN_H
#define HOST_ANALYSIS_PLAN_H

#include "host/analysis/grouping.h"
#include "host/copy/copy.h"

struct plan_request {
    struct candidate *candidates;
    uint32_t count;
    int functions;  /* stack index of a list of the candidates' values */
    int source;     /* stack index of the copy that the jobs' parent ran on, or 0 */
    int before_run; /* stack index of the scheduler's hook, or 0 */
    struct effects_options options;
    struct grouping_rules rules;
    bool libraries_only; /* give up on a job that captures anything else */
};

/* Fills in the verdicts and pushes the originals, a copy that owns the snapshot. Returns NULL, with
 * nothing pushed, if it gave up or its allowance ran out. */
struct copy *plan_make(lua_State *L, const struct plan_request *request);

/* The cheapest test before asking for `libraries_only`: no upvalue is a scalar or a handle. */
bool plan_captures_only_objects(lua_State *L, int function);

/* The test to make next: every upvalue and global that the function names is a library's. */
bool plan_may_be_libraries_only(lua_State *L, int function);

/* For a function that every worker gets its own copy of. Pushes the originals, whose snapshot's one
 * root is the function. If it cannot be copied, pushes the reason and returns NULL. */
struct copy *plan_for_every_worker(lua_State *L, int function, enum role role, bool sets_up_worker);

/* Pushes the reason for a candidate's placement, as in: it captures 'db', which is a file */
void plan_push_reason(lua_State *L, const struct snapshot *snapshot,
                      const struct candidate *candidate, bool live);

#endif
