/* Any text is refused, or is a rule whose spans fit together. */
#include "core/calendar/tz_rule.h"
#include "zones.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct tz_rule rule;
    if (!tz_rule_parse((const char *)data, size, &rule)) return 0;
    epoch_seconds instant =
        CIVIL_FIRST + (epoch_seconds)digest(data, size) % (CIVIL_LAST - CIVIL_FIRST);
    for (int i = 0; i < 4 && instant <= CIVIL_LAST; i++) {
        struct span span = tz_rule_span(&rule, instant);
        REQUIRE(span.start <= instant && instant < span.end);
        REQUIRE(i == 0 || span.start == instant);
        REQUIRE(tz_rule_span(&rule, span.end - 1).offset == span.offset);
        instant = span.end;
    }
    return 0;
}
