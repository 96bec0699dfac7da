/* Times as text. */
#ifndef CORE_CALENDAR_ISO8601_H
#define CORE_CALENDAR_ISO8601_H

#include "core/calendar/zone.h"

enum { ISO8601_SIZE = 48 };

/* Reads a date, then perhaps a space or T and a time, then perhaps an offset. Without an offset
 * the time is in `zone`, as zone_reach finds it. Returns NULL, or a static phrase that says what
 * is wrong. */
const char *iso8601_parse(const char *text, size_t length, struct zone *zone, epoch_micros *time);

/* As in 2031-03-30T03:00:00+02:00. */
void iso8601_format(epoch_seconds instant, struct zone *zone, char text[ISO8601_SIZE]);

#endif
