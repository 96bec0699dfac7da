#include "core/process/lines.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

enum { FULL = 128 * 1024, MAX_CONTINUATION_BYTES = 3 };

struct chunk {
    STAILQ_ENTRY(chunk) link;
    int stream;
    size_t size, used;
    char bytes[];
};

/* The line that a stream is in the middle of. One byte too many shows that it is too long. */
struct partial {
    size_t size, given; /* the reader has had the first `given` bytes */
    char bytes[PROCESS_MAX_LINE + 1];
};

struct lines {
    pthread_mutex_t lock; /* for `added` and `added_size` */
    STAILQ_HEAD(, chunk) added, taken;
    size_t added_size;
    bool ended;
    struct partial out, err;
};

struct lines *lines_new(void) {
    /* Not zeroed, so that the pages for long lines stay untouched. */
    struct lines *lines = malloc(sizeof *lines);
    if (!lines) return NULL;
    pthread_mutex_init(&lines->lock, NULL);
    STAILQ_INIT(&lines->added);
    STAILQ_INIT(&lines->taken);
    lines->added_size = lines->out.size = lines->out.given = lines->err.size = lines->err.given = 0;
    lines->ended = false;
    return lines;
}

static void drop_first(struct lines *lines) {
    struct chunk *chunk = STAILQ_FIRST(&lines->taken);
    STAILQ_REMOVE_HEAD(&lines->taken, link);
    free(chunk);
}

void lines_free(struct lines *lines) {
    if (!lines) return;
    lines_take(lines, true);
    while (!STAILQ_EMPTY(&lines->taken)) drop_first(lines);
    pthread_mutex_destroy(&lines->lock);
    free(lines);
}

bool lines_add(struct lines *lines, int stream, const char *bytes, size_t size) {
    struct chunk *chunk = malloc(sizeof *chunk + size);
    if (!chunk) return false;
    *chunk = (struct chunk){.stream = stream, .size = size};
    memcpy(chunk->bytes, bytes, size);
    pthread_mutex_lock(&lines->lock);
    STAILQ_INSERT_TAIL(&lines->added, chunk, link);
    lines->added_size += sizeof *chunk + size;
    pthread_mutex_unlock(&lines->lock);
    return true;
}

bool lines_is_full(struct lines *lines) {
    pthread_mutex_lock(&lines->lock);
    bool full = lines->added_size >= FULL;
    pthread_mutex_unlock(&lines->lock);
    return full;
}

bool lines_take(struct lines *lines, bool last) {
    pthread_mutex_lock(&lines->lock);
    bool was_full = lines->added_size >= FULL;
    STAILQ_CONCAT(&lines->taken, &lines->added);
    lines->added_size = 0;
    pthread_mutex_unlock(&lines->lock);
    lines->ended = last;
    return was_full;
}

/* ---- Cutting into lines ---- */

/* Without what the reader has had. */
static struct partial *partial_of(struct lines *lines, int stream) {
    struct partial *partial = stream == STDOUT_FILENO ? &lines->out : &lines->err;
    partial->size -= partial->given;
    memmove(partial->bytes, partial->bytes + partial->given, partial->size);
    partial->given = 0;
    return partial;
}

/* Moves bytes to the partial line. True if that is now complete, or too long. */
static bool extend(struct partial *partial, struct chunk *chunk) {
    const char *from = chunk->bytes + chunk->used;
    size_t left = chunk->size - chunk->used, room = sizeof partial->bytes - partial->size;
    size_t size = left < room ? left : room;
    const char *newline = memchr(from, '\n', size);
    if (newline) size = (size_t)(newline + 1 - from);
    memcpy(partial->bytes + partial->size, from, size);
    partial->size += size;
    chunk->used += size;
    return newline || size == room;
}

static struct process_line give(struct partial *partial, int stream) {
    const char *bytes = partial->bytes;
    size_t size = partial->given = partial->size;
    if (bytes[size - 1] == '\n') {
        size -= size > 1 && bytes[size - 2] == '\r' ? 2 : 1;
    } else if (size > PROCESS_MAX_LINE) {
        size = PROCESS_MAX_LINE;
        for (int i = 0; i < MAX_CONTINUATION_BYTES && (bytes[size] & 0xC0) == 0x80; i++) size--;
        partial->given = size;
    }
    return (struct process_line){bytes, size, stream};
}

bool lines_next(struct lines *lines, struct process_line *line) {
    for (struct chunk *chunk; (chunk = STAILQ_FIRST(&lines->taken)); drop_first(lines)) {
        struct partial *partial = partial_of(lines, chunk->stream);
        if (!extend(partial, chunk)) continue;
        *line = give(partial, chunk->stream);
        return true;
    }
    for (int stream = STDOUT_FILENO; lines->ended && stream <= STDERR_FILENO; stream++) {
        struct partial *partial = partial_of(lines, stream);
        if (!partial->size) continue;
        *line = give(partial, stream);
        return true;
    }
    return false;
}
