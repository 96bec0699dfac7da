/* The database that --state names. */
#ifndef HOST_HISTORY_STATE_DATABASE_H
#define HOST_HISTORY_STATE_DATABASE_H

#include "core/db/address.h"

struct state_database {
    struct db_address *address; /* for its owner to free */
    const struct db_driver *driver;
    char label[DB_TEXT_SIZE]; /* has no password */
};

/* Loads the driver, and does not connect. False if that fails, which it has then reported. */
bool state_database_find(const char *where, struct state_database *database);

#endif
