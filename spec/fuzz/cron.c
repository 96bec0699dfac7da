/* Any text is refused with a reason, or its fire times rise and none is passed over. */
#include "core/calendar/cron.h"
#include "zones.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct cron cron;
    char problem[CRON_PROBLEM_SIZE] = "";
    enum cron_verdict verdict = cron_parse((const char *)data, size, &cron, problem);
    REQUIRE((verdict == CRON_VALID) == !*problem);
    if (verdict == CRON_INVALID) return 0;
    REQUIRE(cron.zone_at + cron.zone_length <= size);
    uint64_t choice = digest(data, size);
    struct zone *zone = some_zone(choice);
    epoch_seconds after = choice % 4
                              ? (epoch_seconds)(choice % UINT32_MAX)
                              : CIVIL_FIRST + (epoch_seconds)choice % (CIVIL_LAST - CIVIL_FIRST);
    for (int i = 0; i < 3; i++) {
        epoch_seconds next = cron_next(&cron, zone, after);
        if (next == CIVIL_NEVER) break;
        REQUIRE(next > after && next <= CIVIL_LAST);
        REQUIRE(cron_next(&cron, zone, next - 1) == next);
        REQUIRE(cron_next(&cron, zone, after + (next - after) / 2) == next);
        after = next;
    }
    return 0;
}
