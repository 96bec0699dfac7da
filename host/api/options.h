/* The options of a task. */
#ifndef HOST_API_OPTIONS_H
#define HOST_API_OPTIONS_H

#include "host/api/api.h"

struct options {
    int name, group, retry, tz; /* stack indexes, or 0 */
    int on, stop_on_error, missed;
    bool on_calendar, missed_given;
    lua_Integer times;
    lsched_nanos timeout, jitter;

    /* From `retry`. */
    lua_Integer attempts;
    lsched_nanos retry_delay, max_retry_delay;
    double retry_factor;
};

/* Reads the table at `index`, which may be nil or 0, and fills the gaps from the scheduler. */
void options_read(struct call call, int index, enum lsched_kind kind, bool on_calendar,
                  const struct scheduler *scheduler, struct options *options);

/* NULL if the job needs none. */
struct job_options *job_options_new(lua_State *L, const struct options *options,
                                    enum lsched_kind kind);

/* Returns a task's trigger, with one reference; NULL if out of memory. It may raise before it has
 * made one. */
typedef struct trigger *trigger_factory(struct call call, const struct options *options);

#endif
