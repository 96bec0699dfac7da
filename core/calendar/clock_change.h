/* Notices when the wall clock is set or the machine wakes. Linux says when; elsewhere this looks
 * once a second. */
#ifndef CORE_CALENDAR_CLOCK_CHANGE_H
#define CORE_CALENDAR_CLOCK_CHANGE_H

struct clock_watch;

/* Calls `on_change` on a thread of its own. NULL, with errno set, if it cannot. */
struct clock_watch *clock_watch_start(void (*on_change)(void *context), void *context);

/* Accepts NULL. Waits for a call that is in progress. */
void clock_watch_stop(struct clock_watch *watch);

#endif
