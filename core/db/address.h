/* Where a database is, as a user wrote it: a path, a postgresql:// address or libpq's settings. No
 * message here repeats it, since it may hold a password. */
#ifndef CORE_DB_ADDRESS_H
#define CORE_DB_ADDRESS_H

#include "core/base/plugin.h"
#include "core/db/driver.h"

struct db_address {
    const struct plugin *plugin; /* whose table is the struct db_driver to use */
    enum { DB_FILE, DB_SERVER, DB_MEMORY } kind;
    const char *shown; /* for the driver's `describe` */
    char where[];      /* for its `open`; a path is from the root, as the folder may change */
};

/* For the caller to free. Or NULL, and `problem` says what is wrong. */
struct db_address *db_address_parse(const char *text, const char **problem);

#endif
