/* PostgreSQL's statements. */
#include "core/queue/statements.h"

/* Not by id, which the planner looks for all through sched_jobs_by_due if the table was empty when
 * it was last analysed. */
#define AMONG(which)                                                                               \
    "ctid = ANY (ARRAY(SELECT ctid FROM sched_jobs WHERE " which " FOR UPDATE SKIP LOCKED))"
#define BY_DUE "sched_jobs" /* the driver's settings leave no other way */

// clang-format off
const char *const POSTGRES_SQL[SQL_STATEMENTS] = {
    SHARED_STATEMENTS,
    [SQL_LISTEN] = "LISTEN sched_jobs",
    [SQL_NOTIFY] = "NOTIFY sched_jobs",
    [SQL_PUT] =
        "INSERT" NEW_JOB ON_SAME_KEY "id = DEFAULT, handler = excluded.handler,"
        " data = excluded.data, schedule = excluded.schedule, due = excluded.due, state = DEFAULT,"
        " attempts = 0, lapses = 0, fence = 0, lease = NULL, slot = NULL, error = NULL"
        " RETURNING id",
    /* All the claims at once, as two arrays. */
    [SQL_FINISH] =
        "DELETE FROM sched_jobs USING unnest($1::bigint[], $2::bigint[]) AS done (id, fence)"
        " WHERE sched_jobs.id = done.id AND sched_jobs.fence = done.fence",
};
// clang-format on
