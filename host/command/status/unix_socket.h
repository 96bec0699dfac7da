/* The control socket's file: making it, finding it and removing it. */
#ifndef HOST_STATUS_UNIX_SOCKET_H
#define HOST_STATUS_UNIX_SOCKET_H

/* Once: listens at `path`, for this user alone. Only a socket that nobody listens on is replaced.
 * No other thread may be creating files. Returns NULL, or what is wrong. */
const char *unix_socket_listen(const char *path, int *listener);

/* `*connection` gives up on a read or write after `timeout_seconds`. Returns NULL, or what is
 * wrong. */
const char *unix_socket_connect(const char *path, int timeout_seconds, int *connection);

/* Removes the file that this process made, unless another has taken its place. `exit` does too. */
void unix_socket_remove(void);

#endif
