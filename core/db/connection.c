#include "core/db/connection.h"

#include "core/base/nanos.h"

#include <inttypes.h>
#include <stdio.h>

void session_close(struct session *session) {
    if (session->store) session->driver->close(session->store);
    session->store = NULL;
    session->in_transaction = false;
}

bool session_fail(struct session *session, const char *error) {
    snprintf(session->error, sizeof session->error, "%s", error);
    struct store *store = session->store;
    session->failure = store ? store->failure : FAILURE_OTHER;
    if (store) store->broken |= store->failure == FAILURE_STALE;
    if (store && !store->broken && session->in_transaction)
        store->broken = !session->driver->run(store, &(struct query){.statement = SQL_ROLLBACK});
    if (store) store->failure = FAILURE_OTHER;
    if (store && store->broken) session_close(session);
    return session->in_transaction = false;
}

bool session_run(struct session *session, struct query *query) {
    if (query_times(query) == 0) return true;
    return session->driver->run(session->store, query) ||
           session_fail(session, session->store->error);
}

bool session_do(struct session *session, enum statement statement) {
    return session_run(session, &(struct query){.statement = statement});
}

bool session_begin(struct session *session) {
    if (!session->in_transaction) session->in_transaction = session_do(session, SQL_BEGIN);
    return session->in_transaction;
}

bool session_commit(struct session *session) {
    bool committed = !session->in_transaction || session_do(session, SQL_COMMIT);
    session->in_transaction = false;
    return committed;
}

bool session_changed(struct session *session) {
    if (!session->store) return false;
    bool changed = session->driver->changed(session->store);
    if (!session->store->broken) return changed;
    session_close(session);
    return true;
}

static void keep_integer(void *integer, size_t index, const struct datum *columns) {
    (void)index;
    *(int64_t *)integer = columns[0].integer;
}

/* 0 if there is no row. */
static bool read_integer(struct session *session, enum statement statement, int64_t *integer) {
    *integer = 0;
    return session_run(session,
                       &(struct query){statement, .on_row = keep_integer, .context = integer});
}

/* ---- The clock ---- */

void session_set_clock(struct session *session, epoch_micros now) {
    session->origin = now - nanos_now() / LSCHED_MICROSECOND;
}

bool session_read_clock(struct session *session) {
    epoch_micros now;
    if (!read_integer(session, SQL_NOW, &now)) return false;
    session_set_clock(session, now);
    return true;
}

epoch_micros session_now(const struct session *session) {
    return session->origin + nanos_now() / LSCHED_MICROSECOND;
}

/* ---- Connecting ---- */

/* Makes what is missing. Another process may be doing the same. */
static bool create_schema(struct session *session) {
    int64_t parts;
    if (!session_begin(session) || !session_do(session, SQL_LOCK_SCHEMA) ||
        !read_integer(session, SQL_HAS_SCHEMA, &parts))
        return false;
    bool has_our_jobs = parts & HAS_JOBS && parts & (HAS_VERSION | HAS_INDEX);
    return (has_our_jobs || session_do(session, SQL_CREATE_JOBS)) &&
           (parts & HAS_VERSION || session_do(session, SQL_CREATE_VERSION)) &&
           session_commit(session);
}

static bool check_version(struct session *session) {
    int64_t version;
    if (!read_integer(session, SQL_VERSION, &version)) return false;
    if (version == STORE_SCHEMA_VERSION) return true;
    snprintf(session->error, sizeof session->error,
             "its schema is version %" PRId64 ", and this sched knows only version %d%s", version,
             STORE_SCHEMA_VERSION, version > STORE_SCHEMA_VERSION ? "; upgrade sched" : "");
    return false;
}

static bool check_schema(struct session *session) {
    int64_t parts;
    if (!read_integer(session, SQL_HAS_SCHEMA, &parts)) return false;
    if (parts & HAS_VERSION && !check_version(session)) return false;
    if (parts & HAS_VERSION && parts & HAS_JOBS) return true;
    if (!session->options.create) return session_fail(session, "it holds no queue");
    return create_schema(session) && check_version(session);
}

bool session_connect(struct session *session) {
    if (session->store) return true;
    session->store = session->driver->open(&session->options);
    session->options.awaits_server = false;
    if (!session->store) return session_fail(session, lsched_strerror(LSCHED_NO_MEMORY));
    if (session->store->broken) return session_fail(session, session->store->error);
    if (!check_schema(session) || !session_do(session, SQL_SET_UP)) {
        session_close(session);
        return false;
    }
    session->connections++;
    return true;
}
