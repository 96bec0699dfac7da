#include "durable/roster.h"

void roster_each(struct host *host, roster_visit_fn *visit, void *context) {
    (void)host, (void)visit, (void)context;
}

void roster_close(struct host *host) {
    (void)host;
}
