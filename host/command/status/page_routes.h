/* The JSON that only the page asks for, under /api/. It may change with the page. An answer that
 * needs a database waits for a moment at most, and is otherwise 202: the page then asks again. */
#ifndef HOST_STATUS_PAGE_ROUTES_H
#define HOST_STATUS_PAGE_ROUTES_H

#include "host/command/status/exchange.h"

/* Takes `sort`, `reverse`, `limit`, `state`, and `search` or `key`. */
enum http_status page_routes_overview(struct exchange *exchange);

/* Takes `ids`. */
enum http_status page_routes_tasks(struct exchange *exchange);

/* Takes `key`; and `limit` and `failed`, or the `id` of one run to give in full. `memory` leaves
 * the state alone. */
enum http_status page_routes_runs(struct exchange *exchange);

/* Takes the `queue`, and `limit`. */
enum http_status page_routes_dead_jobs(struct exchange *exchange);

#endif
