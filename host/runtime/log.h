/* Messages, for the application or else stderr. Any thread may log, and each message is one write.
 * Users' text cannot pass for a message of its own: control characters are escaped, and every line
 * after the first is indented. */
#ifndef HOST_LOG_H
#define HOST_LOG_H

#include "runtime/host.h"

/* `task` is the name of the task that the message is about, or NULL. */
void log_write(const struct host_setup *setup, enum lsched_log_level level, const struct text *task,
               const char *message, size_t length);
void log_format(const struct host_setup *setup, enum lsched_log_level level,
                const struct text *task, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Pushes " key=value" for each field of a table, in order of key. */
void log_push_fields(lua_State *L, int table);

#endif
