/* When to try again a database that is away. Zeroed, the last try succeeded. */
#ifndef CORE_DB_BACKOFF_H
#define CORE_DB_BACKOFF_H

#include "core/base/nanos.h"
#include "core/pool/timing.h"

#define BACKOFF_FIRST (50 * LSCHED_MILLISECOND)
#define BACKOFF_LONGEST (2 * LSCHED_SECOND)

struct backoff {
    lsched_nanos pause, retry_at;
};

/* After a failure. The pause doubles, with jitter, and is no longer than `most`. */
static inline void backoff_extend(struct backoff *backoff, lsched_nanos most) {
    backoff->pause =
        backoff->pause ? nanos_min(2 * backoff->pause, BACKOFF_LONGEST) : BACKOFF_FIRST;
    lsched_nanos half = nanos_min(backoff->pause, most) / 2;
    backoff->retry_at = timing_jittered(nanos_now() + half, half, (uintptr_t)backoff);
}

#endif
