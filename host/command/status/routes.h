/* What --listen serves: the page, /tasks, /metrics and /healthz. Nothing here changes anything. */
#ifndef HOST_STATUS_ROUTES_H
#define HOST_STATUS_ROUTES_H

#include "host/command/status/http/module.h"

/* Its context is the listen_address. */
http_answer_fn routes_answer;

#endif
