#include "core/process/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { CHUNK_SIZE = 64 * 1024 };

static bool is_transient(int error) {
    return error == EAGAIN || error == EINTR;
}

bool stream_write_input(struct input *input, int pipe) {
    ssize_t written = write(pipe, input->bytes + input->sent, input->size - input->sent);
    if (written > 0) input->sent += (size_t)written;
    return (written >= 0 || is_transient(errno)) && input->sent < input->size;
}

static bool reserve(struct capture *capture, size_t needed) {
    if (needed <= capture->capacity) return true;
    size_t capacity = needed < capture->limit / 2 ? needed * 2 : capture->limit;
    char *bytes = realloc(capture->output->bytes, capacity);
    if (!bytes) return false;
    capture->output->bytes = bytes;
    capture->capacity = capacity;
    return true;
}

static void keep(struct capture *capture, const char *bytes, size_t size) {
    struct process_output *output = capture->output;
    if (output->truncated) return;
    size_t room = capture->limit - output->size, kept = size < room ? size : room;
    if (!reserve(capture, output->size + kept)) kept = 0;
    if (kept) memcpy(output->bytes + output->size, bytes, kept);
    output->size += kept;
    output->truncated = kept < size;
}

static void keep_tail(struct process_output *output, const char *bytes, size_t size) {
    size_t new = size < PROCESS_TAIL_SIZE ? size : PROCESS_TAIL_SIZE,
           room = PROCESS_TAIL_SIZE - new;
    size_t old = output->tail_size < room ? output->tail_size : room;
    memmove(output->tail, output->tail + output->tail_size - old, old);
    memcpy(output->tail + old, bytes + size - new, new);
    output->tail_size = old + new;
}

static ssize_t read_chunk(struct capture *capture, int pipe) {
    char chunk[CHUNK_SIZE];
    ssize_t size = read(pipe, chunk, sizeof chunk);
    if (size <= 0 || !capture->output) return size;
    keep(capture, chunk, (size_t)size);
    keep_tail(capture->output, chunk, (size_t)size);
    if (capture->lines && !lines_add(capture->lines, capture->stream, chunk, (size_t)size))
        capture->lines_lost = true;
    return size;
}

bool stream_capture(struct capture *capture, int pipe) {
    ssize_t size = read_chunk(capture, pipe);
    return size > 0 || (size < 0 && is_transient(errno));
}

void stream_capture_rest(struct capture *capture, int pipe) {
    int left = 0;
    ioctl(pipe, FIONREAD, &left);
    for (ssize_t size; left > 0 && (size = read_chunk(capture, pipe)) > 0;) left -= (int)size;
}
