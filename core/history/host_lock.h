/* The lock that makes one host the only writer of a history. The kernel or the server holds it, so
 * it goes with its process, however that ends. One thread's. */
#ifndef CORE_HISTORY_HOST_LOCK_H
#define CORE_HISTORY_HOST_LOCK_H

#include "core/db/connection.h"

/* Zeroed, it is not held. */
struct host_lock {
    bool has_file;           /* SQLite: `file` is open and locked */
    int file;                /* SQLite: a file beside the database */
    uint64_t session;        /* PostgreSQL: which of the connection's sessions has the lock */
    struct connection spare; /* behind a pooler: holds the lock in a transaction that stays open */
    int64_t backend;         /* PostgreSQL: the server's process that last asked for it, or 0 */
};

enum host_lock_status { HOST_LOCK_HELD, HOST_LOCK_TAKEN_BY_OTHER, HOST_LOCK_FAILED };

/* Connects and takes the lock, unless both are done. Otherwise the connection has the error. */
enum host_lock_status host_lock_connect(struct host_lock *lock, struct connection *connection);

/* After the connection has been closed. */
void host_lock_release(struct host_lock *lock);

/* For a reader, whose connection is open: whether any host has the lock. False after a failure. */
bool host_lock_is_held(struct connection *connection, bool *held);

#endif
