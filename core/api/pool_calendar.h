/* What a pool needs for C tasks that follow the wall clock. Made on first use, and freed with the
 * pool. Any thread may call these; a failure is explained for lsched_last_error. */
#ifndef CORE_API_POOL_CALENDAR_H
#define CORE_API_POOL_CALENDAR_H

#include "core/calendar/module.h"
#include "core/lsched.h"

/* The module, and the pool's zones. */
enum lsched_status pool_calendar_load(lsched *pool, struct calendar *calendar);

/* From now on, the pool's triggers are told when the clock is set. */
enum lsched_status pool_calendar_watch_clock(lsched *pool);

#endif
