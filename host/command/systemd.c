#include "host/command/systemd.h"

#include "core/base/nanos.h"
#include "host/command/log/logger.h"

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
    lsched_nanos watchdog_interval, watchdog_due;
} manager = {.watchdog_due = LSCHED_NEVER};

static void read_watchdog(pid_t pid) {
    const char *timeout = getenv("WATCHDOG_USEC"), *watched = getenv("WATCHDOG_PID");
    if (!timeout || !*timeout || (watched && strtol(watched, NULL, 10) != pid)) return;
    char *end;
    long long micros = strtoll(timeout, &end, 10);
    if (*end || micros <= 0) {
        logger_note(LSCHED_LOG_WARNING,
                    "WATCHDOG_USEC \"%s\" is not a positive number of microseconds", timeout);
    } else if (micros < LSCHED_NEVER / LSCHED_MICROSECOND) {
        manager.watchdog_interval = micros * LSCHED_MICROSECOND / 2;
        manager.watchdog_due = 0;
    }
}

static void read_address(void) {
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
}

void systemd_open(pid_t pid) {
    read_address();
    if (manager.size) read_watchdog(pid);
    unsetenv("NOTIFY_SOCKET");
    unsetenv("WATCHDOG_USEC");
    unsetenv("WATCHDOG_PID");
}

/* A manager with a full queue gets a second, since a lost READY has the service killed. */
static void send_message(const char *message) {
    if (!manager.size) return;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    const struct sockaddr *address = (struct sockaddr *)&manager.address;
    ssize_t sent;
    while ((sent = sendto(fd, message, strlen(message), MSG_NOSIGNAL, address, manager.size)) < 0 &&
           errno == EINTR)
        continue;
    if (sent < 0)
        logger_note(LSCHED_LOG_WARNING, "cannot notify the service manager: %s", strerror(errno));
    close(fd);
}

lsched_nanos systemd_watchdog(void) {
    lsched_nanos now = nanos_now();
    if (now >= manager.watchdog_due) {
        manager.watchdog_due = nanos_after(now, manager.watchdog_interval);
        send_message("WATCHDOG=1");
    }
    return manager.watchdog_due;
}

void systemd_ready(const char *status) {
    char message[MESSAGE_SIZE];
    snprintf(message, sizeof message, "READY=1\nSTATUS=%s", status);
    send_message(message);
}

void systemd_reloading(void) {
    char message[MESSAGE_SIZE];
    snprintf(message, sizeof message, "RELOADING=1\nMONOTONIC_USEC=%" PRId64,
             nanos_now() / LSCHED_MICROSECOND);
    send_message(message);
}

void systemd_stopping(void) {
    send_message("STOPPING=1");
}
