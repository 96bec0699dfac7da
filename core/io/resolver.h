/* Looks up host names. getaddrinfo blocks and cannot be broken off, so it has threads of its own,
 * which belong to the process and end when there is nothing to look up. Any thread may call. */
#ifndef CORE_IO_RESOLVER_H
#define CORE_IO_RESOLVER_H

#include <netdb.h>

struct lookup;

/* Has `done` called on another thread. NULL, with errno set, if it cannot. */
struct lookup *lookup_start(const char *name, int family, void (*done)(void *context),
                            void *context);

/* Once it is done: the addresses; or NULL, and then why. */
const struct addrinfo *lookup_result(const struct lookup *lookup, const char **error);

/* At any time, and `done` is not called afterwards. Accepts NULL. */
void lookup_free(struct lookup *lookup);

#endif
