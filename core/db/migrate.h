/* Bringing a database up to its schema's version. For connection.c. */
#ifndef CORE_DB_MIGRATE_H
#define CORE_DB_MIGRATE_H

#include "core/db/connection.h"

/* Changes all or nothing. A newer version is refused untouched. */
bool migrate(struct connection *connection);

#endif
