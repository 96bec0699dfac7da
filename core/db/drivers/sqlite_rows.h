/* The table sched_rows (a, b, c), which gives one statement many rows of arguments, as unnest does
 * on PostgreSQL. */
#ifndef CORE_DB_DRIVERS_SQLITE_ROWS_H
#define CORE_DB_DRIVERS_SQLITE_ROWS_H

#include "core/db/driver.h"

#include <sqlite3.h>

/* The table's rows are what the query at `*current` binds. Returns SQLite's status. */
int sqlite_rows_register(sqlite3 *db, struct query **current);

#endif
