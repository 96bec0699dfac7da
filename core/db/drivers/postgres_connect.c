#include "core/db/drivers/postgres_connect.h"

#include "core/base/nanos.h"

#include <inttypes.h>
#include <stdio.h>

#define PING_PAUSE (100 * LSCHED_MILLISECOND)

/* Whether the server takes connections before `limit`, if perhaps not ours. */
static bool await_server(const struct db_options *options, const char *const *keywords,
                         const char *const *values, lsched_nanos limit) {
    while (nanos_now() < nanos_min(limit, *options->deadline)) {
        PGPing answer = PQpingParams(keywords, values, true);
        if (answer == PQPING_OK || answer == PQPING_NO_ATTEMPT) return answer == PQPING_OK;
        nanosleep(&(struct timespec){.tv_nsec = PING_PAUSE}, NULL);
    }
    return false;
}

PGconn *postgres_connect(const struct db_options *options, const char *target) {
    lsched_nanos limit = nanos_now() + options->timeout;
    char seconds[sizeof "9223372036854775807"];
    sprintf(seconds, "%" PRId64, options->timeout / LSCHED_SECOND + 1);
    /* What comes before dbname, the address may override. With SQL_ASCII, bytes come as they are
     * stored; with UTF8, one row that is not would fail its whole statement. */
    const char *keywords[] = {"connect_timeout",
                              "keepalives_idle",
                              "fallback_application_name",
                              "target_session_attrs",
                              "dbname",
                              "client_encoding",
                              NULL};
    const char *values[] = {seconds, "60", "sched", target, options->where, "SQL_ASCII", NULL};
    PGconn *connection = PQconnectdbParams(keywords, values, true);
    if (PQstatus(connection) == CONNECTION_OK || !options->awaits_server ||
        !await_server(options, keywords, values, limit))
        return connection;
    PQfinish(connection);
    return PQconnectdbParams(keywords, values, true);
}
