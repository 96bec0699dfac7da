#include "host/command/status/unix_socket.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

static struct {
    pid_t process; /* a forked child must leave the file be */
    char *path;    /* absolute, since the script may change folder */
    struct stat file;
} made;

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

const char *unix_socket_listen(const char *path, int *listener) {
    struct sockaddr_un address;
    const char *problem = locate(path, &address);
    if (problem || (problem = remove_if_stale(&address))) return problem;
    *listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*listener < 0) return strerror(errno);

    mode_t mask = umask(S_IXUSR | S_IRWXG | S_IRWXO);
    bool bound = bind(*listener, (const struct sockaddr *)&address, sizeof address) == 0;
    umask(mask);
    if (bound && listen(*listener, SOMAXCONN) == 0 && lstat(path, &made.file) == 0 &&
        (made.path = realpath(path, NULL))) {
        made.process = getpid();
        atexit(unix_socket_remove);
        return NULL;
    }
    problem = errno == ENOENT ? "its folder does not exist" : strerror(errno);
    if (bound) unlink(path);
    close(*listener);
    return problem;
}

void unix_socket_remove(void) {
    struct stat found;
    if (getpid() == made.process && lstat(made.path, &found) == 0 &&
        found.st_dev == made.file.st_dev && found.st_ino == made.file.st_ino)
        unlink(made.path);
}
