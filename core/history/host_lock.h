/* The lock that makes one host the only writer of a history. The kernel or the server holds it, so
 * it goes with its process, however that ends. One thread's. */
#ifndef CORE_HISTORY_HOST_LOCK_H
#define CORE_HISTORY_HOST_LOCK_H

#include "core/db/connection.h"

/* Zeroed, it is not held. */
struct host_lock {
    bool has_file; /* SQLite's is on a file beside the database */
    int file;
    uint64_t session;        /* PostgreSQL's is taken by this one of the connection's sessions */
    struct connection spare; /* or, behind a pooler, by a transaction that stays open here */
    int64_t backend;         /* the server's process that last took it for us, or 0 */
};

enum host_lock_status { HOST_LOCK_HELD, HOST_LOCK_TAKEN_BY_OTHER, HOST_LOCK_FAILED };

/* Connects and takes the lock, unless both are done. Otherwise the connection has the error. */
enum host_lock_status host_lock_connect(struct host_lock *lock, struct connection *connection);

/* After the connection has been closed. */
void host_lock_release(struct host_lock *lock);

/* For a reader, whose connection is open: whether any host has the lock. False after a failure. */
bool host_lock_is_held(struct connection *connection, bool *held);

#endif
