/* Any text is a duration or is refused with a reason, and a refusal writes nothing. */
#include "fuzzing.h"
#include "lsched.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    lsched_nanos duration = INT64_MIN;
    const char *problem = lsched_parse_duration((const char *)data, size, &duration);
    REQUIRE(problem ? *problem && duration == INT64_MIN : duration != INT64_MIN);
    return 0;
}
