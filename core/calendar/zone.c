/* The locks are pthread's, since a thread sanitizer cannot see GLib's. */
#include "zone.h"

#include "rules.h"

#include <pthread.h>

/* GLib applies a zone's rule only up to 2999. Later years borrow from the cycle before 2800. */
#define CYCLE (CIVIL_CYCLE_DAYS * CIVIL_DAY)
#define YEAR_2400 INT64_C(13569465600)

/* No zone has ever been this far from Greenwich. */
#define BEYOND_ANY_OFFSET (2 * CIVIL_DAY)

struct zone {
    struct rules rules;
    pthread_mutex_t lock;
    GArray *spans; /* those found so far, in order */
};

struct atlas {
    pthread_mutex_t lock;
    GHashTable *by_name;
    struct zone *local;
};

/* ---- Finding zones ---- */

static struct zone *zone_open(const char *name) {
    struct rules rules;
    if (!rules_open(&rules, name)) return NULL;
    struct zone *zone = g_new(struct zone, 1);
    zone->rules = rules;
    zone->spans = g_array_new(false, false, sizeof(struct span));
    pthread_mutex_init(&zone->lock, NULL);
    return zone;
}

static void zone_close(void *data) {
    struct zone *zone = data;
    rules_close(&zone->rules);
    g_array_unref(zone->spans);
    pthread_mutex_destroy(&zone->lock);
    g_free(zone);
}

struct atlas *atlas_new(void) {
    struct atlas *atlas = g_new0(struct atlas, 1);
    pthread_mutex_init(&atlas->lock, NULL);
    atlas->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, zone_close);
    return atlas;
}

void atlas_free(struct atlas *atlas) {
    if (atlas->local) zone_close(atlas->local);
    g_hash_table_unref(atlas->by_name);
    pthread_mutex_destroy(&atlas->lock);
    g_free(atlas);
}

struct zone *atlas_find(struct atlas *atlas, const char *name) {
    pthread_mutex_lock(&atlas->lock);
    struct zone *zone = name ? g_hash_table_lookup(atlas->by_name, name) : atlas->local;
    if (!zone && (zone = zone_open(name))) {
        if (name)
            g_hash_table_insert(atlas->by_name, zone->rules.name, zone);
        else
            atlas->local = zone;
    }
    pthread_mutex_unlock(&atlas->lock);
    return zone;
}

const char *zone_name(const struct zone *zone) {
    return zone->rules.name;
}

/* ---- Offsets ---- */

static struct span remembered_span(struct zone *zone, epoch_seconds instant) {
    pthread_mutex_lock(&zone->lock);
    const struct span *known = (const struct span *)zone->spans->data;
    guint low = 0, high = zone->spans->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (known[middle].end > instant)
            high = middle;
        else
            low = middle + 1;
    }
    bool found = low < zone->spans->len && known[low].start <= instant;
    struct span span = found ? known[low] : rules_span(&zone->rules, instant);
    if (!found) g_array_insert_val(zone->spans, low, span);
    pthread_mutex_unlock(&zone->lock);
    return span;
}

struct span zone_span(struct zone *zone, epoch_seconds instant) {
    epoch_seconds shift = instant < YEAR_2400 ? 0 : (instant - YEAR_2400) / CYCLE * CYCLE;
    struct span span = remembered_span(zone, instant - shift);
    if (shift) span.start = MAX(span.start, YEAR_2400) + shift;
    span.end = MIN(span.end, YEAR_2400 + CYCLE) + shift;
    return span;
}

epoch_seconds zone_reach(struct zone *zone, local_seconds reading) {
    struct span span = zone_span(zone, reading - BEYOND_ANY_OFFSET);
    while (reading - span.offset >= span.end) span = zone_span(zone, span.end);
    return MAX(reading - span.offset, span.start);
}
