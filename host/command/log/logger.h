/* The command's log on stderr. Any thread may log, and none waits for the reader. */
#ifndef HOST_LOG_LOGGER_H
#define HOST_LOG_LOGGER_H

#include "host/command/arguments.h"
#include "host/vm/log.h"

/* Call before any file is opened. What has been logged is written out at exit. */
void logger_open(const struct invocation *invocation);

/* For host_setup. */
void logger_take(const struct log_record *record);

/* Logs for the command itself, with no task. */
#define logger_note(level, ...) log_printf(&LOGGER_SETUP, level, NULL, __VA_ARGS__)
extern const struct host_setup LOGGER_SETUP;

/* Says why the command fails. */
#define logger_fatal(...) log_printf(&LOGGER_FATAL, LSCHED_LOG_ERROR, NULL, __VA_ARGS__)
extern const struct host_setup LOGGER_FATAL;

/* For an exit that skips the handlers: writes out what it can within `limit`. */
void logger_close(lsched_nanos limit);

#endif
