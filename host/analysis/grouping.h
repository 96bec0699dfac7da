/* Decides where jobs run, from the marks on their snapshot alone. Linear in its size.
 *
 * Jobs that reach the same changing node form a group. A group stays home if any member must, and
 * otherwise goes to one worker. A job in no group may run anywhere. */
#ifndef HOST_ANALYSIS_GROUPING_H
#define HOST_ANALYSIS_GROUPING_H

#include "host/copy/snapshot.h"

enum placement { PLACE_HOME, PLACE_ANY, PLACE_PINNED };

/* Why a job is not free to run anywhere. */
enum placement_reason {
    REASON_NONE,
    REASON_IMMOVABLE, /* it holds `cause`, which is immovable */
    REASON_CHANGING,  /* it holds `cause`, which changes */
    REASON_NEIGHBOUR, /* it shares `cause` with a job that stays home */
    REASON_WAITS,     /* it can outlast the moment of its copy while the script is live */
    REASON_GROUP,     /* it has a `group` name */
    REASON_ASKED,     /* the caller said that it stays */
};

struct candidate {
    uint32_t root;
    uint32_t label;     /* candidates with one label, unless 0, are grouped; at most their number */
    uint32_t followers; /* further jobs that will take its verdict */
    bool stays, periodic;
    bool suspended; /* `root` is the coroutine of a run that is waiting at home */
    bool probe;     /* not a job: only asks what `root` reaches */

    /* The verdict. */
    bool alone; /* the only member of its group */
    enum placement placement;
    enum placement_reason reason;
    uint32_t cause;
    uint32_t group; /* a candidate's index, the same throughout a group */
    uint32_t watch; /* every node to check after a run is reached from here; may be 0 */
};

/* With `live`, the script may still change what the jobs capture, so no group leaves. Adds the
 * other marks to the snapshot, and nodes for the groups' `watch`. */
void grouping_decide(lua_State *L, struct snapshot *snapshot, struct candidate *candidates,
                     uint32_t count, bool live);

#endif
