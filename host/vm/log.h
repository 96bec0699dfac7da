/* Messages, for the command's log, for the application, or else for stderr. Any thread may log, and
 * each message is one write. Users' text cannot pass for a message of its own: control characters
 * and broken UTF-8 are escaped, and every line after the first is indented. */
#ifndef HOST_VM_LOG_H
#define HOST_VM_LOG_H

#include "host/base/text.h"
#include "host/vm/host_setup.h"

#include <stdio.h>

struct log_record {
    enum lsched_log_level level;
    bool failure;            /* of a run */
    const struct text *task; /* the name of the task that it is about, or NULL */
    const char *message;     /* ends in a NUL */
    size_t length;
    uint32_t attempt;      /* 0 if it is not about a run */
    lsched_nanos duration; /* 0 unless that run has ended */
    lua_State *L;          /* in sched.log, with its fields or nil on top; logging may then raise */
};

void log_submit(const struct host_setup *setup, const struct log_record *record);

void log_write(const struct host_setup *setup, enum lsched_log_level level, const struct text *task,
               const char *message, size_t length);
void log_printf(const struct host_setup *setup, enum lsched_log_level level,
                const struct text *task, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Pushes " key=value" for each field of a table, in order of key. */
void log_push_fields(lua_State *L, int table);

/* ---- For whoever writes records as text ---- */

const char *log_level_name(enum lsched_log_level level);

/* Returns the record with sched.log's fields added to its message. It may push that message. */
struct log_record log_flatten(const struct log_record *record);

/* Writes what comes before the message: the task, if there is one. */
void log_put_subject(FILE *line, const struct log_record *record);
void log_put_escaped(FILE *line, const char *bytes, size_t length, const char *newline);

#endif
