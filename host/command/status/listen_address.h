/* The address that --listen names, and the socket that listens there. */
#ifndef HOST_STATUS_LISTEN_ADDRESS_H
#define HOST_STATUS_LISTEN_ADDRESS_H

#include <netdb.h>
#include <stdbool.h>

struct endpoint {
    char host[NI_MAXHOST]; /* without brackets */
    char port[sizeof "65535"];

    /* Known once it listens. */
    bool loopback;
    char url[NI_MAXHOST + sizeof "http://[]:65535/"];
};

/* These two return NULL, or a phrase that says what is wrong. */

/* Reads PORT, :PORT, HOST:PORT or [IPV6]:PORT. With no host it is loopback. */
const char *endpoint_parse(struct endpoint *endpoint, const char *text);
const char *endpoint_listen(struct endpoint *endpoint, int *listener);

/* False for a Host header that a loopback listener is not known by. It shows that a page from
 * elsewhere has pointed its own name at this machine, to read ours through the user's browser. */
bool endpoint_accepts_host(const struct endpoint *endpoint, const char *header);

#endif
