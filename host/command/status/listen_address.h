/* The address that --listen names, and the socket that listens there. */
#ifndef HOST_STATUS_LISTEN_ADDRESS_H
#define HOST_STATUS_LISTEN_ADDRESS_H

#include <netdb.h>
#include <stdbool.h>

struct listen_address {
    char host[NI_MAXHOST]; /* without brackets */
    char port[sizeof "65535"];

    /* Known once it listens. */
    bool loopback;
    char url[NI_MAXHOST + sizeof "http://[]:65535/"];
};

/* Reads PORT, :PORT, HOST:PORT or [IPV6]:PORT. With no host it is loopback. Returns NULL, or
 * what is wrong. */
const char *listen_address_parse(struct listen_address *address, const char *text);

/* Opens the socket, and sets `loopback` and `url`. Returns NULL, or what is wrong. */
const char *listen_address_listen(struct listen_address *address, int *listener);

/* False for a Host header that a loopback listener is not known by. It shows that a page from
 * elsewhere has pointed its own name at this machine, to read ours through the user's browser. */
bool listen_address_accepts_host(const struct listen_address *address, const char *header);

#endif
