#include "runtime/log.h"

#include <stdarg.h>
#include <stdlib.h>

static void put_escaped(FILE *line, const char *bytes, size_t length, bool quoted) {
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)bytes[i];
        if (c == '\n')
            fputs(quoted ? "\\n" : "\n    ", line);
        else if ((c < ' ' && c != '\t') || c == 0x7f)
            fprintf(line, "\\x%02x", c);
        else if (c == '"' && quoted)
            fputs("\\\"", line);
        else
            putc(c, line);
    }
}

static void put_message(FILE *line, enum log_level level, const struct text *task,
                        const char *message, size_t length) {
    static const char *const LEVELS[] = {"debug", "info", "warning", "error"};
    fprintf(line, "sched: %s: ", LEVELS[level]);
    if (task) {
        fputs("task \"", line);
        put_escaped(line, task->bytes, task->length, true);
        fputs("\" ", line);
    }
    put_escaped(line, message, length, false);
    putc('\n', line);
}

void log_write(enum log_level level, const struct text *task, const char *message, size_t length) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *line = open_memstream(&bytes, &size);
    put_message(line ? line : stderr, level, task, message, length);
    if (line && fclose(line) == 0) fwrite(bytes, 1, size, stderr);
    free(bytes);
}

void log_format(enum log_level level, const struct text *task, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message;
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (length < 0) {
        log_write(level, task, "(no memory for this message)",
                  sizeof "(no memory for this message)" - 1);
        return;
    }
    log_write(level, task, message, (size_t)length);
    free(message);
}
