#include "core/history/host_lock.h"

#include "core/base/nanos.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A process that has just been killed takes a moment to let go. */
#define PATIENCE LSCHED_SECOND
#define RETRY_PAUSE (5 * LSCHED_MILLISECOND)

/* ---- SQLite ---- */

/* Never the database itself: to close a descriptor of that would drop SQLite's own locks. */
static int open_file(const struct connection *connection, int flags) {
    char real[PATH_MAX], path[PATH_MAX + sizeof "-host"];
    const char *where = connection->options.where;
    snprintf(path, sizeof path, "%s-host", realpath(where, real) ? real : where);
    return open(path, flags | O_CLOEXEC, 0666);
}

static enum host_lock_status try_file(struct host_lock *lock, struct connection *connection) {
    if (lock->has_file) return HOST_LOCK_HELD;
    lock->file = open_file(connection, O_RDWR | O_CREAT);
    lock->has_file =
        lock->file >= 0 && fcntl(lock->file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
    if (lock->has_file) return HOST_LOCK_HELD;
    int error = errno;
    if (lock->file >= 0) close(lock->file);
    connection_fail(connection, strerror(error));
    return error == EAGAIN ? HOST_LOCK_TAKEN_BY_OTHER : HOST_LOCK_FAILED;
}

static bool file_is_locked(const struct connection *connection) {
    int file = open_file(connection, O_RDONLY);
    if (file < 0) return errno != ENOENT;
    struct flock lock = {.l_type = F_RDLCK};
    fcntl(file, F_OFD_GETLK, &lock);
    close(file);
    return lock.l_type != F_UNLCK;
}

/* ---- PostgreSQL ---- */

#define FIRST_KEY "x'73636864'::integer"         /* spells "schd" */
#define SECOND_KEY "'sched_runs'::regclass::oid" /* tells apart the histories of one database */
#define KEYS "(" FIRST_KEY ", " SECOND_KEY "::integer)::integer"

/* A backend is known by its pid plus this, since a server that restarts may use the same pids. */
#define PID_BASE "extract(epoch FROM pg_postmaster_start_time())::bigint * 4194304"

/* The keepalives free the lock of a machine that has lost its power. */
static const char LOCK_SESSION[] = "SELECT pg_try_advisory_lock" KEYS ","
                                   " set_config('tcp_keepalives_idle', '5', false),"
                                   " set_config('tcp_keepalives_interval', '5', false),"
                                   " set_config('tcp_keepalives_count', '5', false)";
static const char LOCK_TRANSACTION[] =
    "SELECT pg_try_advisory_xact_lock" KEYS ","
    " set_config('idle_in_transaction_session_timeout', '0', true)";
static const char FIND_SELF[] = "SELECT pg_backend_pid() + " PID_BASE;
static const char FIND_HOLDER[] =
    "SELECT pid + " PID_BASE " FROM pg_locks JOIN pg_database ON pg_database.oid = database"
    " WHERE locktype = 'advisory' AND classid = " FIRST_KEY " AND objid = " SECOND_KEY
    " AND datname = current_database() AND granted";

static bool read_integer(struct connection *connection, const char *sql, int64_t *integer) {
    return connection_read_integer(connection, &(struct query){.sql = sql}, integer);
}

/* After a cut that the server has not noticed, the holder is this host's own earlier session. The
 * cut may also lose the answer to `sql`, so the backend is noted before that is sent. */
static enum host_lock_status ask(struct host_lock *lock, struct connection *connection,
                                 const char *sql) {
    int64_t holder, self, granted;
    if (!read_integer(connection, FIND_HOLDER, &holder) ||
        !read_integer(connection, FIND_SELF, &self))
        return HOST_LOCK_FAILED;
    if (holder && holder != self) {
        if (holder != lock->backend) return HOST_LOCK_TAKEN_BY_OTHER;
        connection_fail(connection, "the server has yet to close this host's earlier connection");
        return HOST_LOCK_FAILED;
    }
    lock->backend = self;
    if (!read_integer(connection, sql, &granted)) return HOST_LOCK_FAILED;
    return granted ? HOST_LOCK_HELD : HOST_LOCK_TAKEN_BY_OTHER;
}

/* A pooler would lend a session's lock to other clients, and keep it after this one had died. */
static enum host_lock_status try_behind_pooler(struct host_lock *lock,
                                               struct connection *connection) {
    struct connection *spare = &lock->spare;
    connection_changed(spare);
    if (spare->db) return HOST_LOCK_HELD;
    *spare =
        (struct connection){connection->driver, connection->schema, .options = connection->options};
    enum host_lock_status status = connection_connect(spare) && connection_begin(spare)
                                       ? ask(lock, spare, LOCK_TRANSACTION)
                                       : HOST_LOCK_FAILED;
    /* The last statement keeps its snapshot, which would hold up VACUUM. This one takes none. */
    if (status == HOST_LOCK_HELD && !connection_run(spare, &(struct query){.sql = "SHOW jit"}))
        status = HOST_LOCK_FAILED;
    if (status == HOST_LOCK_FAILED) connection_fail(connection, spare->error);
    if (status != HOST_LOCK_HELD) connection_close(spare);
    return status;
}

static enum host_lock_status try_server(struct host_lock *lock, struct connection *connection) {
    connection_changed(connection);
    if (!connection_connect(connection)) return HOST_LOCK_FAILED;
    if (connection->db->polled) return try_behind_pooler(lock, connection);
    if (lock->session == connection->connections) return HOST_LOCK_HELD;
    enum host_lock_status status = ask(lock, connection, LOCK_SESSION);
    if (status == HOST_LOCK_HELD) lock->session = connection->connections;
    return status;
}

/* ---- Either ---- */

enum host_lock_status host_lock_connect(struct host_lock *lock, struct connection *connection) {
    bool is_file = connection->driver->dialect == DB_SQLITE;
    lsched_nanos limit = nanos_now() + PATIENCE;
    enum host_lock_status status;
    while ((status = (is_file ? try_file : try_server)(lock, connection)) ==
               HOST_LOCK_TAKEN_BY_OTHER &&
           nanos_now() < limit)
        nanosleep(&(struct timespec){.tv_nsec = RETRY_PAUSE}, NULL);
    if (status == HOST_LOCK_TAKEN_BY_OTHER)
        connection_fail(connection, "another host is using it; stop that one, or give each host a "
                                    "state of its own");
    return status != HOST_LOCK_HELD || connection_connect(connection) ? status : HOST_LOCK_FAILED;
}

void host_lock_release(struct host_lock *lock) {
    if (lock->has_file) close(lock->file);
    connection_close(&lock->spare);
    *lock = (struct host_lock){0};
}

bool host_lock_is_held(struct connection *connection, bool *held) {
    int64_t found;
    if (connection->driver->dialect == DB_SQLITE)
        found = file_is_locked(connection);
    else if (!read_integer(connection, FIND_HOLDER, &found))
        return false;
    *held = found;
    return true;
}
