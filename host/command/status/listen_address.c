#include "host/command/status/listen_address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const char DIGITS[] = "0123456789", SPACES[] = " \t\r\n";

/* Copies the host of HOST[:...] or [HOST][:...], and returns what follows it; NULL if malformed. */
static const char *take_host(const char *text, char host[NI_MAXHOST]) {
    bool bracketed = *text == '[';
    size_t length = strcspn(text += bracketed, bracketed ? "]" : ":");
    if (length >= NI_MAXHOST || (bracketed && text[length] != ']')) return NULL;
    memcpy(host, text, length);
    host[length] = '\0';
    return text + length + bracketed;
}

static bool is_blank(const char *text) {
    return text[strspn(text, SPACES)] == '\0';
}

const char *listen_address_parse(struct listen_address *address, const char *text) {
    *address = (struct listen_address){0};
    const char *port = text += strspn(text, SPACES);
    if (strstr(text, "://")) return "leave out the scheme, as in localhost:9100";
    if (!is_blank(text + strspn(text, DIGITS))) {
        port = take_host(text, address->host);
        if (!port || *port++ != ':') return "it must be PORT or HOST:PORT";
        if (strchr(port, ':')) return "put an IPv6 address in brackets, as in [::1]:9100";
    }
    char *end;
    unsigned long number = strtoul(port, &end, 10);
    if (strspn(port, DIGITS) == 0 || !is_blank(end) || number > UINT16_MAX)
        return "the port must be a number from 0 to 65535";
    snprintf(address->port, sizeof address->port, "%lu", number);
    if (!*address->host) strcpy(address->host, "127.0.0.1");
    return NULL;
}

static bool is_loopback_address(const char *host) {
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, host, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, host, &six) == 1 &&
           (IN6_IS_ADDR_LOOPBACK(&six) ||
            (IN6_IS_ADDR_V4MAPPED(&six) && six.s6_addr[12] == IN_LOOPBACKNET));
}

/* Asks the socket, since port 0 means any. */
static bool learn_address(struct listen_address *address, int listener) {
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST];
    if (getsockname(listener, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, address->port,
                    sizeof address->port, NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    address->loopback = is_loopback_address(host);
    snprintf(address->url, sizeof address->url,
             strchr(host, ':') ? "http://[%s]:%s/" : "http://%s:%s/", host, address->port);
    return true;
}

/* The descriptor, or minus the error number. */
static int listen_at(struct listen_address *address, const struct addrinfo *info) {
    int listener = socket(info->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0) return -errno;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, info->ai_addr, info->ai_addrlen) == 0 && listen(listener, SOMAXCONN) == 0 &&
        learn_address(address, listener))
        return listener;
    int error = errno;
    close(listener);
    return -error;
}

const char *listen_address_listen(struct listen_address *address, int *listener) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *addresses;
    int error = getaddrinfo(address->host, address->port, &hints, &addresses);
    if (error) return gai_strerror(error);
    /* A port that is taken at one of a name's addresses would have two servers answer to it. */
    *listener = -EADDRNOTAVAIL;
    for (const struct addrinfo *each = addresses; each && *listener < 0 && *listener != -EADDRINUSE;
         each = each->ai_next)
        *listener = listen_at(address, each);
    freeaddrinfo(addresses);
    return *listener < 0 ? strerror(-*listener) : NULL;
}

bool listen_address_accepts_host(const struct listen_address *address, const char *header) {
    if (!address->loopback || !header) return true;
    char host[NI_MAXHOST];
    const char *rest = take_host(header, host);
    if (!rest || (*rest && (*rest != ':' || !is_blank(rest + 1 + strspn(rest + 1, DIGITS)))))
        return false;
    return strcasecmp(host, "localhost") == 0 || strcasecmp(host, address->host) == 0 ||
           is_loopback_address(host);
}
