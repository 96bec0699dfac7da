/* Zones with odd clock changes, for the calendar's targets. */
#ifndef SPEC_FUZZ_ZONES_H
#define SPEC_FUZZ_ZONES_H

#include "core/calendar/zone.h"
#include "fuzzing.h"

/* Stirs the whole input, so that the seeds can be plain text. */
static inline uint64_t digest(const uint8_t *data, size_t size) {
    uint64_t sum = size;
    for (size_t i = 0; i < size; i++) sum = (sum ^ data[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return sum >> 16;
}

static inline struct zone *some_zone(uint64_t choice) {
    static const char *const NAMES[] = {
        "UTC",          "America/New_York", "Europe/Dublin",     "Australia/Lord_Howe",
        "Pacific/Apia", "Antarctica/Troll", "Africa/Casablanca",
    };
    static struct zone_cache *zone_cache;
    if (!zone_cache) zone_cache = zone_cache_new();
    struct zone *zone = zone_cache_find(zone_cache, NAMES[choice % (sizeof NAMES / sizeof *NAMES)]);
    REQUIRE(zone);
    return zone;
}

#endif
