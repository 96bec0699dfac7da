#include "host/metrics/queue_list.h"

#include "host/base/excerpt.h"

#include <string.h>

enum { MAX_QUEUES = 100 };

struct listing {
    open_queues_visit_fn *visit;
    void *context;
    const char *labels[MAX_QUEUES];
    size_t count;
};

static bool look_alike(const char *one, const char *other) {
    struct name_excerpt a = excerpt_of_name(one), b = excerpt_of_name(other);
    return strcmp(a.text, b.text) == 0;
}

static void visit_if_new(void *context, const struct queue_status *status) {
    struct listing *listing = context;
    if (listing->count == MAX_QUEUES) return;
    for (size_t i = 0; i < listing->count; i++)
        if (look_alike(listing->labels[i], status->label)) return;
    listing->labels[listing->count++] = status->label;
    listing->visit(listing->context, status);
}

void queue_list_each(const struct script_stats *script_stats, open_queues_visit_fn *visit,
                     void *context) {
    struct host *host = script_stats_current_host(script_stats);
    if (host)
        open_queues_each(host, visit_if_new, &(struct listing){.visit = visit, .context = context});
}

bool queue_list_shows_handler(const struct request *summary, const struct backlog *handler) {
    const struct backlog *first = summary->backlogs;
    while (!look_alike(first->handler, handler->handler)) first = first->next;
    return first == handler;
}
