#include "host/command/status/unix_socket.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

static const char *locate(const char *path, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (!*path) return "the path is empty";
    if (strlen(path) >= sizeof address->sun_path)
        return "the path is too long for a socket; keep it under 104 bytes, or make it relative";
    memcpy(address->sun_path, path, strlen(path));
    return NULL;
}

/* The descriptor, or minus the error number. */
static int connect_to(const struct sockaddr_un *address, int timeout_seconds) {
    struct timeval timeout = {.tv_sec = timeout_seconds};
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0) return -errno;
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (connect(connection, (const struct sockaddr *)address, sizeof *address) == 0)
        return connection;
    int error = errno;
    close(connection);
    return -error;
}

const char *unix_socket_connect(const char *path, int timeout_seconds, int *connection) {
    struct sockaddr_un address;
    const char *problem = locate(path, &address);
    if (problem || (*connection = connect_to(&address, timeout_seconds)) >= 0) return problem;
    if (*connection == -ENOENT || *connection == -ECONNREFUSED)
        return "no host is listening there; was it started with --control?";
    if (*connection == -EACCES) return "only the user who started the host may use it";
    return *connection == -EAGAIN ? "the host does not answer" : strerror(-*connection);
}

static const char *remove_if_stale(const struct sockaddr_un *address) {
    struct stat found;
    if (lstat(address->sun_path, &found) != 0) return NULL;
    if (!S_ISSOCK(found.st_mode)) return "it exists, and is not a socket";
    int connection = connect_to(address, 1);
    if (connection >= 0) close(connection);
    if (connection >= 0 || connection == -EAGAIN) return "another process is listening there";
    if (connection != -ECONNREFUSED) return strerror(-connection);
    return unlink(address->sun_path) == 0 ? NULL : strerror(errno);
}

const char *unix_socket_claim(struct unix_socket *unix_socket, const char *path) {
    struct sockaddr_un address;
    const char *problem = locate(path, &address);
    if (problem || (problem = remove_if_stale(&address))) return problem;
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0) return strerror(errno);

    mode_t mask = umask(S_IXUSR | S_IRWXG | S_IRWXO);
    bool bound = bind(listener, (const struct sockaddr *)&address, sizeof address) == 0;
    umask(mask);
    *unix_socket = (struct unix_socket){.listener = listener, .process = getpid()};
    if (bound && listen(listener, SOMAXCONN) == 0 && lstat(path, &unix_socket->made) == 0 &&
        (unix_socket->path = realpath(path, NULL)))
        return NULL;
    problem = errno == ENOENT ? "its folder does not exist" : strerror(errno);
    if (bound) unlink(path);
    close(listener);
    return problem;
}

void unix_socket_remove(const struct unix_socket *unix_socket) {
    struct stat found;
    if (getpid() == unix_socket->process && lstat(unix_socket->path, &found) == 0 &&
        found.st_dev == unix_socket->made.st_dev && found.st_ino == unix_socket->made.st_ino)
        unlink(unix_socket->path);
}

void unix_socket_close(struct unix_socket *unix_socket) {
    unix_socket_remove(unix_socket);
    close(unix_socket->listener);
    free(unix_socket->path);
}
