/* How long and how many, as people type them for --keep and --since. Each function returns NULL, or
 * a phrase that says what is wrong. */
#ifndef HOST_HISTORY_RETENTION_H
#define HOST_HISTORY_RETENTION_H

#include "core/history/recorder.h"

/* As lsched_parse_duration, and also whole months and years, at their longest. */
const char *retention_parse_age(const char *text, size_t length, lsched_nanos *age);

/* An age, a number of runs, "forever", or several with commas between. Changes only what is given.
 */
const char *retention_parse(const char *text, struct retention *retention);

#endif
