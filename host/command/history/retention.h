/* How long and how many, as people type them for --keep and --since. */
#ifndef HOST_HISTORY_RETENTION_H
#define HOST_HISTORY_RETENTION_H

#include "core/history/recorder.h"

/* As lsched_parse_duration, and also whole months and years, at their longest. Returns NULL, or
 * what is wrong. */
const char *retention_parse_age(const char *text, size_t length, lsched_nanos *age);

/* An age, a number of runs, "forever", or several with commas between. Changes only what is given.
 * Returns NULL, or what is wrong. */
const char *retention_parse(const char *text, struct retention *retention);

#endif
