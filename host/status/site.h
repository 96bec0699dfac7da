/* What --listen serves: the page, /tasks, /metrics and /healthz. Nothing here changes anything. */
#ifndef STATUS_SITE_H
#define STATUS_SITE_H

#include "status/endpoint.h"
#include "status/http/module.h"
#include "status/monitor.h"

struct site {
    struct http_handler handler;
    struct monitor *monitor;
    const struct endpoint *endpoint;
    char policy[256]; /* of the response in hand */
};

void site_init(struct site *site, struct monitor *monitor, const struct endpoint *endpoint);

#endif
