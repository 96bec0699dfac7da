/* One entry of the command's log, as text or as a line of JSON. */
#ifndef HOST_LOG_LOG_FORMAT_H
#define HOST_LOG_LOG_FORMAT_H

#include "host/vm/log.h"

struct log_entry {
    struct log_record record;
    const char *count_name; /* optional: the member under which JSON repeats the message's number */
    uint64_t count;
    bool is_fatal; /* why the command fails, which as text has no time or level */
};

enum log_style { STYLE_TEXT, STYLE_COLOUR, STYLE_JSON };

/* Returns the entry and its newline, for the caller to free; or NULL if there is no memory. Raises
 * only for a record that has a Lua state. */
char *log_render(const struct log_entry *entry, enum log_style style, size_t *size);

#endif
