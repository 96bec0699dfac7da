/* A zone's rules as GLib reads them, mended where it reads them wrongly. */
#ifndef LSCHED_RULES_H
#define LSCHED_RULES_H

#include "zone.h"

#include <glib.h>

struct rules {
    GTimeZone *zone;
    GTimeZone *sequel; /* if there is one, it holds from `sequel_from` on */
    epoch_seconds sequel_from;
    char *name;
};

/* `name` is as for atlas_find. False if there is no such zone. */
bool rules_open(struct rules *rules, const char *name);
void rules_close(struct rules *rules);

/* Slow: GLib does not tell when an offset changes, so this searches. */
struct span rules_span(const struct rules *rules, epoch_seconds instant);

#endif
