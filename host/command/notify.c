#include "command/notify.h"

#include "command/logger.h"
#include "nanos.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MESSAGE_SIZE = 256 };

static struct {
    struct sockaddr_un address;
    socklen_t size; /* 0 if there is no manager */
} manager;

void notify_open(void) {
    const char *name = getenv("NOTIFY_SOCKET");
    if (!name) return;
    size_t length = strlen(name);
    if ((*name == '/' || *name == '@') && length < sizeof manager.address.sun_path) {
        manager.address.sun_family = AF_UNIX;
        memcpy(manager.address.sun_path, name, length);
        if (*name == '@') manager.address.sun_path[0] = '\0';
        manager.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    } else if (length > 0) {
        logger_note(LSCHED_LOG_WARNING, "NOTIFY_SOCKET \"%s\" is not a Unix socket's address",
                    name);
    }
    unsetenv("NOTIFY_SOCKET");
}

/* A manager with a full queue gets a second, since a lost READY has the service killed. */
static void send_message(const char *message) {
    if (!manager.size) return;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    ssize_t sent = TEMP_FAILURE_RETRY(sendto(fd, message, strlen(message), MSG_NOSIGNAL,
                                             (struct sockaddr *)&manager.address, manager.size));
    if (sent < 0)
        logger_note(LSCHED_LOG_WARNING, "cannot notify the service manager: %s", strerror(errno));
    close(fd);
}

void notify_ready(const char *status) {
    char message[MESSAGE_SIZE];
    snprintf(message, sizeof message, "READY=1\nSTATUS=%s", status);
    send_message(message);
}

void notify_reloading(void) {
    char message[MESSAGE_SIZE];
    snprintf(message, sizeof message, "RELOADING=1\nMONOTONIC_USEC=%" PRId64,
             nanos_now() / LSCHED_MICROSECOND);
    send_message(message);
}

void notify_stopping(void) {
    send_message("STOPPING=1");
}
