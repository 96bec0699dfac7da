/* Connecting to a PostgreSQL server, which may still be starting. */
#ifndef CORE_DB_DRIVERS_POSTGRES_CONNECT_H
#define CORE_DB_DRIVERS_POSTGRES_CONNECT_H

#include "core/db/driver.h"

#include <libpq-fe.h>

/* Blocks. `target` is libpq's target_session_attrs, or NULL. PQstatus tells whether it worked, and
 * the caller calls PQfinish either way. */
PGconn *postgres_connect(const struct db_options *options, const char *target);

#endif
