/* What --listen serves: the page, /tasks, /metrics and /healthz. Nothing here changes anything. */
#ifndef HOST_STATUS_ROUTES_H
#define HOST_STATUS_ROUTES_H

#include "host/command/status/http/module.h"
#include "host/command/status/listen_address.h"
#include "host/command/status/monitor.h"

struct routes {
    struct http_handler handler;
    struct monitor *monitor;
    const struct listen_address *listen_address;
    char policy[256]; /* of the response in hand */
};

void routes_init(struct routes *routes, struct monitor *monitor,
                 const struct listen_address *listen_address);

#endif
