/* The control socket's file: claiming it, finding it and removing it. */
#ifndef HOST_STATUS_UNIX_SOCKET_H
#define HOST_STATUS_UNIX_SOCKET_H

#include <sys/stat.h>
#include <sys/types.h>

struct rendezvous {
    int listener;
    pid_t process; /* that made it; a forked child must leave it be */
    char *path;    /* absolute, since the script may change folder */
    struct stat made;
};

/* These two return NULL, or a phrase that says what is wrong. */

/* Listens at `path`, for this user alone. Only a socket that nobody listens on is replaced. No
 * other thread may be creating files. */
const char *rendezvous_claim(struct rendezvous *rendezvous, const char *path);

/* `*connection` gives up on a read or write after `timeout_seconds`. */
const char *rendezvous_connect(const char *path, int timeout_seconds, int *connection);

/* Removes the file, unless another has taken its place. */
void rendezvous_remove(const struct rendezvous *rendezvous);

/* Also removes it. */
void rendezvous_close(struct rendezvous *rendezvous);

#endif
