#include "core/history/records.h"

#include "core/base/nanos.h"
#include "core/base/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const HISTORY_OUTCOMES[] = {"running",     "succeeded", "failed",
                                        "interrupted", "crashed",   NULL};
const char *const TASK_RECORD_STATES[] = {"pending", "finished", "removed", NULL};

epoch_micros history_now(void) {
    return nanos_read(CLOCK_REALTIME) / LSCHED_MICROSECOND;
}

int history_compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

int task_record_compare(const void *left, const void *right) {
    const struct task_record *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->ordinal > b->ordinal) - (a->ordinal < b->ordinal);
}

/* ---- Copies ---- */

static size_t size_of(const char *text) {
    return text ? strlen(text) + 1 : 0;
}

/* Moves `*field` to `place`, and returns the place after it. */
static char *move(const char **field, size_t size, char *place) {
    if (*field) *field = memcpy(place, *field, size);
    return place + size;
}

struct task_copy *task_record_copy(const struct task_record *record) {
    size_t name = size_of(record->name), schedule = size_of(record->schedule);
    struct task_copy *copy = malloc(sizeof *copy + name + schedule);
    if (!copy) return NULL;
    *copy = (struct task_copy){.record = *record};
    move(&copy->record.schedule, schedule, move(&copy->record.name, name, copy->strings));
    return copy;
}

struct run_copy *run_record_copy(const struct run_record *record) {
    size_t task = size_of(record->task), error = size_of(record->error);
    size_t traceback = size_of(record->traceback);
    struct run_copy *copy = malloc(sizeof *copy + task + error + traceback + record->output_size);
    if (!copy) return NULL;
    *copy = (struct run_copy){.record = *record};
    char *rest = move(&copy->record.error, error, move(&copy->record.task, task, copy->strings));
    move(&copy->record.output, record->output_size, move(&copy->record.traceback, traceback, rest));
    return copy;
}

void task_copies_free(struct task_copy *first) {
    for (struct task_copy *each; (each = first); free(each)) first = each->next;
}

void run_copies_free(struct run_copy *first) {
    for (struct run_copy *each; (each = first); free(each)) first = each->next;
}

/* ---- Text ---- */

enum { ENDING_SIZE = 32 };

/* Returns where to write an ending if it does not all fit, or else NULL. */
static char *encode(const char *bytes, size_t length, char *text, size_t room) {
    const char *full = text + room - ENDING_SIZE;
    size_t taken = 0;
    while (taken < length && text < full) {
        size_t size = bytes[taken] ? utf8_character_size(bytes + taken, length - taken) : 0;
        text = size ? mempcpy(text, bytes + taken, size)
                    : text + sprintf(text, "\\x%02x", (unsigned char)bytes[taken]);
        taken += size ? size : 1;
    }
    *text = '\0';
    return taken < length ? text : NULL;
}

/* FNV-1a, since a stored name must outlast any change to core/base/hash.h. */
static uint64_t hash_name(const char *bytes, size_t length) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

void history_encode_name(const char *bytes, size_t length, char name[HISTORY_NAME_SIZE]) {
    char *ending = encode(bytes, length, name, HISTORY_NAME_SIZE);
    if (ending) sprintf(ending, "...%016" PRIx64, hash_name(bytes, length));
}

char *history_encode_error(const char *bytes, size_t length) {
    enum { HALF = HISTORY_ERROR_LIMIT / 2 };
    if (!bytes) return NULL;
    size_t head = length, tail = length;
    if (length > HISTORY_ERROR_LIMIT) {
        head = utf8_boundary(bytes, length, HALF);
        tail = utf8_boundary(bytes, length, length - HALF);
    }
    size_t room = (head + length - tail) * strlen("\\xNN") + (size_t)2 * ENDING_SIZE;
    char *text = malloc(room);
    if (!text) return NULL;
    encode(bytes, head, text, room);
    char *end = stpcpy(strchr(text, '\0'), head < tail ? "..." : "");
    encode(bytes + tail, length - tail, end, room - (size_t)(end - text));
    char *fitted = realloc(text, strlen(text) + 1);
    return fitted ? fitted : text;
}
