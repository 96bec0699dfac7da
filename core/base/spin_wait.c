#include "core/base/spin_wait.h"

#include "core/base/nanos.h"
#include "core/base/spinlock.h"

/* About as long as the other thread takes to wake, or the two could never fall into step. */
#define LONGEST_SPIN (50 * LSCHED_MICROSECOND)

enum { MAX_BACKOFF = 255 };

bool spin_wait_is_due(struct spin_wait *spin) {
    if (spin->skips == 0) return true;
    spin->skips--;
    return false;
}

bool spin_wait_until(struct spin_wait *spin, bool (*holds)(void *context, lsched_nanos now),
                     void *context, lsched_nanos deadline) {
    lsched_nanos now = nanos_now();
    for (deadline = nanos_min(deadline, now + LONGEST_SPIN); now < deadline; now = nanos_now()) {
        if (holds(context, now)) {
            spin->backoff /= 2;
            return true;
        }
        spin_pause();
    }
    if (spin->backoff < MAX_BACKOFF) spin->backoff = (uint16_t)(2 * spin->backoff + 1);
    spin->skips = spin->backoff;
    return false;
}
