/* Any text is refused with a reason, or is a time that reads back as it is printed. */
#include "core/calendar/iso8601.h"
#include "zones.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct zone *zone = some_zone(digest(data, size));
    epoch_micros time, again;
    const char *problem = iso8601_parse((const char *)data, size, zone, &time);
    if (problem) {
        REQUIRE(*problem);
        return 0;
    }
    epoch_seconds instant = floor_divide(time, CIVIL_MICROS);
    REQUIRE(instant >= CIVIL_FIRST && instant <= CIVIL_LAST);
    char text[ISO8601_SIZE];
    iso8601_format(instant, zone, text);
    int32_t offset = zone_span(zone, instant).offset;
    if (offset % 60 || instant + offset < CIVIL_FIRST || instant + offset > CIVIL_LAST) return 0;
    REQUIRE(!iso8601_parse(text, strlen(text), zone, &again));
    REQUIRE(again == instant * CIVIL_MICROS);
    return 0;
}
