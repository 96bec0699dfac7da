#include "core/pool/heap_entry.h"

#include <stdlib.h>
#include <string.h>

enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS };

static int compare(const void *a, const void *b) {
    return entry_precedes(b, a) - entry_precedes(a, b);
}

static unsigned digit_of(const struct heap_entry *entry, lsched_nanos least, int shift) {
    return ((uint64_t)entry->due - (uint64_t)least) >> shift & (DIGITS - 1);
}

static void distribute(const struct heap_entry *from, struct heap_entry *to, uint32_t count,
                       lsched_nanos least, int shift) {
    uint32_t next[DIGITS + 1] = {0};
    for (uint32_t i = 0; i < count; i++) next[digit_of(&from[i], least, shift) + 1]++;
    for (int digit = 0; digit < DIGITS; digit++) next[digit + 1] += next[digit];
    for (uint32_t i = 0; i < count; i++) to[next[digit_of(&from[i], least, shift)]++] = from[i];
}

/* A radix sort, on as many bits as the deadlines differ by. */
static void sort_by_deadline(struct heap_entry *entries, uint32_t count,
                             struct heap_entry *scratch) {
    lsched_nanos least = LSCHED_NEVER, most = INT64_MIN;
    for (uint32_t i = 0; i < count; i++) {
        if (entries[i].due < least) least = entries[i].due;
        if (entries[i].due > most) most = entries[i].due;
    }
    struct heap_entry *from = entries, *to = scratch;
    uint64_t range = (uint64_t)most - (uint64_t)least;
    for (int shift = 0; shift < 64 && range >> shift; shift += DIGIT_BITS) {
        distribute(from, to, count, least, shift);
        to = from;
        from = from == entries ? scratch : entries;
    }
    if (from != entries) memcpy(entries, from, count * sizeof *entries);
}

void entries_sort(struct heap_entry *entries, uint32_t count, struct heap_entry *scratch) {
    if (!scratch || count < DIGITS) {
        qsort(entries, count, sizeof *entries, compare);
        return;
    }
    sort_by_deadline(entries, count, scratch);
    for (uint32_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && entries[end].due == entries[first].due;) end++;
        if (end - first > 1) qsort(entries + first, end - first, sizeof *entries, compare);
    }
}
