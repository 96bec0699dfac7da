/* The locks are pthread's, since a thread sanitizer cannot see GLib's. */
#include "core/calendar/zone.h"

#include "core/calendar/zone_rules.h"

#include <pthread.h>

/* No zone has ever been this far from Greenwich. */
#define BEYOND_ANY_OFFSET (2 * CIVIL_DAY)

struct zone {
    struct zone_rules rules;
    pthread_mutex_t lock;
    GArray *spans; /* those found so far, in order */
};

struct zone_cache {
    pthread_mutex_t lock;
    GHashTable *by_name;
    struct zone *local;
};

/* ---- Finding zones ---- */

static struct zone *zone_open(const char *name) {
    struct zone_rules rules;
    if (!zone_rules_open(&rules, name)) return NULL;
    struct zone *zone = g_new(struct zone, 1);
    zone->rules = rules;
    zone->spans = g_array_new(false, false, sizeof(struct span));
    pthread_mutex_init(&zone->lock, NULL);
    return zone;
}

static void zone_close(void *data) {
    struct zone *zone = data;
    zone_rules_close(&zone->rules);
    g_array_unref(zone->spans);
    pthread_mutex_destroy(&zone->lock);
    g_free(zone);
}

struct zone_cache *zone_cache_new(void) {
    struct zone_cache *cache = g_new0(struct zone_cache, 1);
    pthread_mutex_init(&cache->lock, NULL);
    cache->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, zone_close);
    return cache;
}

void zone_cache_free(struct zone_cache *cache) {
    if (cache->local) zone_close(cache->local);
    g_hash_table_unref(cache->by_name);
    pthread_mutex_destroy(&cache->lock);
    g_free(cache);
}

struct zone *zone_cache_find(struct zone_cache *cache, const char *name) {
    char *key = name ? g_ascii_strdown(name, -1) : NULL;
    pthread_mutex_lock(&cache->lock);
    struct zone *zone = name ? g_hash_table_lookup(cache->by_name, key) : cache->local;
    if (!zone && (zone = zone_open(name))) {
        if (name)
            g_hash_table_insert(cache->by_name, g_steal_pointer(&key), zone);
        else
            cache->local = zone;
    }
    pthread_mutex_unlock(&cache->lock);
    g_free(key);
    return zone;
}

const char *zone_name(const struct zone *zone) {
    return zone->rules.name;
}

/* ---- Offsets ---- */

static struct span cached_span(struct zone *zone, epoch_seconds instant) {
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
    struct span span = found ? known[low] : zone_rules_span(&zone->rules, instant);
    if (!found) g_array_insert_val(zone->spans, low, span);
    pthread_mutex_unlock(&zone->lock);
    return span;
}

struct span zone_span(struct zone *zone, epoch_seconds instant) {
    if (instant < zone->rules.rule_from) return cached_span(zone, instant);
    struct span span = tz_rule_span(&zone->rules.rule, instant);
    span.start = MAX(span.start, zone->rules.rule_from);
    return span;
}

epoch_seconds zone_reach(struct zone *zone, local_seconds reading) {
    struct span span = zone_span(zone, reading - BEYOND_ANY_OFFSET);
    while (reading - span.offset >= span.end) span = zone_span(zone, span.end);
    return MAX(reading - span.offset, span.start);
}
