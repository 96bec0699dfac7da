/* Messages on stderr. Any thread may log, and each message is one write.
 * Users' text cannot pass for a message of its own: control characters are escaped, and every line
 * after the first is indented. */
#ifndef HOST_LOG_H
#define HOST_LOG_H

#include "base/text.h"

enum log_level { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR };

/* `task` is the name of the task that the message is about, or NULL. */
void log_write(enum log_level level, const struct text *task, const char *message, size_t length);
void log_format(enum log_level level, const struct text *task, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Pushes " key=value" for each field of a table, in order of key. */
void log_push_fields(lua_State *L, int table);

#endif
