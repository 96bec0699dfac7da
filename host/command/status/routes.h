/* What --listen serves: the page, /tasks, /metrics and /healthz. Nothing here changes anything. */
#ifndef HOST_STATUS_ROUTES_H
#define HOST_STATUS_ROUTES_H

#include "host/command/status/http/module.h"
#include "host/command/status/listen_address.h"
#include "host/command/status/monitor.h"

struct site {
    struct http_handler handler;
    struct monitor *monitor;
    const struct endpoint *endpoint;
    char policy[256]; /* of the response in hand */
};

void site_init(struct site *site, struct monitor *monitor, const struct endpoint *endpoint);

#endif
