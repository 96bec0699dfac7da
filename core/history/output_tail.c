#include "core/history/output_tail.h"

#include <stdlib.h>
#include <string.h>

/* Twice the limit, so that each byte is moved at most once. */
enum { MOST_ROOM = 2 * HISTORY_OUTPUT_LIMIT };

static void keep_last(struct output_tail *tail, size_t size) {
    if (tail->size <= size) return;
    memmove(tail->bytes, tail->bytes + tail->size - size, size);
    tail->size = size;
}

void output_tail_add(struct output_tail *tail, const char *bytes, size_t size) {
    tail->printed += (int64_t)size;
    size_t needed = tail->size + size;
    if (needed > tail->room && tail->room < MOST_ROOM) {
        size_t room = 2 * needed < MOST_ROOM ? 2 * needed : MOST_ROOM;
        char *grown = realloc(tail->bytes, room);
        if (grown) tail->bytes = grown, tail->room = room;
    }
    size_t limit = tail->room / 2, kept = size < limit ? size : limit;
    if (needed <= tail->room)
        kept = size;
    else
        keep_last(tail, limit - kept);
    if (kept) memcpy(tail->bytes + tail->size, bytes + size - kept, kept);
    tail->size += kept;
}

void output_tail_lend(const struct output_tail *tail, struct run_record *record) {
    record->printed = tail->printed;
    record->output_size = tail->size < HISTORY_OUTPUT_LIMIT ? tail->size : HISTORY_OUTPUT_LIMIT;
    record->output = record->output_size ? tail->bytes + tail->size - record->output_size : NULL;
}
