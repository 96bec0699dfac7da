/* Moves bytes between memory and a child's pipes, which must not block. */
#ifndef CORE_PROCESS_STREAM_H
#define CORE_PROCESS_STREAM_H

#include "core/process/lines.h"

struct input {
    char *bytes;
    size_t size, sent;
};

struct capture {
    struct process_output *output; /* NULL to discard what is read */
    size_t capacity, limit;
    struct lines *lines; /* optional: gets all that is not discarded */
    int stream;
    bool lines_lost;
};

/* Writes what fits. False once all is sent or the reader has gone. SIGPIPE must be blocked. */
bool stream_write_input(struct input *input, int pipe);

/* Reads once, and keeps what is within the limit. False at the end of the stream. */
bool stream_capture(struct capture *capture, int pipe);

/* Reads what the pipe holds now, but does not follow a writer that goes on. */
void stream_capture_rest(struct capture *capture, int pipe);

#endif
