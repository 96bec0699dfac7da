#include "core/pool/retry.h"

#include "core/base/nanos.h"

#include <math.h>

void retry_plan(struct retry *retry, struct lsched_run *run) {
    double growth = fmin(pow(retry->factor, retry->attempt++ - 1), (double)LSCHED_NEVER);
    lsched_nanos delay = nanos_from_seconds(nanos_to_seconds(retry->delay) * growth);
    run->outcome = LSCHED_RETRY;
    run->resume_at = nanos_after(lsched_now(run->pool), nanos_min(delay, retry->max_delay));
}
