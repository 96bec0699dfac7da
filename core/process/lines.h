/* A program's output on its way from the I/O thread to one reader, who gets it line by line. The
 * I/O thread stops reading while it is full, so a flood waits in the program's pipes. */
#ifndef CORE_PROCESS_LINES_H
#define CORE_PROCESS_LINES_H

#include "core/process/request.h"

struct lines;

/* NULL if out of memory. */
struct lines *lines_new(void);

/* Accepts NULL. */
void lines_free(struct lines *lines);

/* For the I/O thread. False if out of memory. */
bool lines_add(struct lines *lines, int stream, const char *bytes, size_t size);

/* For the I/O thread: whether to stop reading until the reader has taken some. */
bool lines_is_full(struct lines *lines);

/* For the reader. Takes what has been added; if that is the `last`, it ends any unfinished line.
 * Returns whether it was full. */
bool lines_take(struct lines *lines, bool last);

/* The next line of what has been taken, valid until the next call. False if there is none. */
bool lines_next(struct lines *lines, struct process_line *line);

#endif
