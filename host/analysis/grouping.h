/* Decides where jobs run, from the marks on their snapshot alone. Linear in its size.
 *
 * Jobs that reach the same changing node form a group. A group stays home if any member must, and
 * otherwise goes to one worker. A job in no group may run anywhere. A table that is only stored
 * into does not count as changing, if all the jobs that hold it are free to run anywhere. */
#ifndef HOST_ANALYSIS_GROUPING_H
#define HOST_ANALYSIS_GROUPING_H

#include "host/analysis/effects.h"

enum placement { PLACE_HOME, PLACE_ANY, PLACE_PINNED };

/* Why a job is not free to run anywhere. */
enum placement_reason {
    REASON_NONE,
    REASON_IMMOVABLE, /* it holds `cause`, which is immovable */
    REASON_CHANGING,  /* it holds `cause`, which changes */
    REASON_NEIGHBOUR, /* it shares `cause` with a job that stays home */
    REASON_WAITS,     /* it can outlast the moment of its copy while the script is live */
    REASON_UNKNOWN,   /* some other code can reach anything */
    REASON_GROUP,     /* it has a `group` name */
    REASON_ASKED,     /* the caller said that it stays */
};

struct candidate {
    enum role role;
    uint32_t root;
    uint32_t label; /* candidates with one label, unless 0, are grouped; at most their number */
    float rate;     /* runs a second, if it has a period */
    bool stays;

    /* The verdict. */
    bool alone;  /* the only member of its group */
    bool stores; /* through a proxy */
    enum placement placement;
    enum placement_reason reason;
    uint32_t cause;
    uint32_t group; /* a candidate's index, the same throughout a group */
};

struct grouping_rules {
    bool live;     /* the script may still change what the jobs capture, so no group leaves */
    bool all_stay; /* for REASON_UNKNOWN */
    bool may_log;  /* stores into a table can be logged */
};

/* Every candidate holds the snapshot's before_run. Adds the other marks to the snapshot. */
void grouping_decide(lua_State *L, struct snapshot *snapshot, struct candidate *candidates,
                     uint32_t count, struct grouping_rules rules);

#endif
