/* What may be shown of a server's address. */
#ifndef CORE_DB_DRIVERS_POSTGRES_ADDRESS_H
#define CORE_DB_DRIVERS_POSTGRES_ADDRESS_H

#include "core/db/driver.h"

/* As a driver's `describe`. Addresses that can lead to different queues get different names. */
bool postgres_describe(const char *where, char text[DB_TEXT_SIZE]);

/* As a driver's `without_secrets`. */
char *postgres_without_secrets(const char *where);

#endif
