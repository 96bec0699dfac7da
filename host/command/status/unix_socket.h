/* The control socket's file: claiming it, finding it and removing it. */
#ifndef HOST_STATUS_UNIX_SOCKET_H
#define HOST_STATUS_UNIX_SOCKET_H

#include <sys/stat.h>
#include <sys/types.h>

struct unix_socket {
    int listener;
    pid_t process; /* that made it; a forked child must leave it be */
    char *path;    /* absolute, since the script may change folder */
    struct stat made;
};

/* These two return NULL, or a phrase that says what is wrong. */

/* Listens at `path`, for this user alone. Only a socket that nobody listens on is replaced. No
 * other thread may be creating files. */
const char *unix_socket_claim(struct unix_socket *unix_socket, const char *path);

/* `*connection` gives up on a read or write after `timeout_seconds`. */
const char *unix_socket_connect(const char *path, int timeout_seconds, int *connection);

/* Removes the file, unless another has taken its place. */
void unix_socket_remove(const struct unix_socket *unix_socket);

/* Also removes it. */
void unix_socket_close(struct unix_socket *unix_socket);

#endif
