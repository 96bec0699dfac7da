#include "core/pool/sorted_ring.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 16, LOOK_AHEAD = 8 };

static void close_gaps(struct lane *lane) {
    uint32_t span = lane->span;
    lane->span = lane->count = 0;
    for (uint32_t i = 0; i < span; i++) {
        struct entry entry = *lane_at(lane, lane->first + i);
        if (entry.task) lane_append(lane, entry);
    }
}

bool lane_reserve(struct lane *lane, uint32_t more) {
    if (lane->span + more <= lane->capacity) return true;
    if (lane->count < lane->span / 2) close_gaps(lane);
    struct lane grown = *lane;
    if (!grown.capacity) grown.capacity = FIRST_CAPACITY;
    while (grown.capacity < lane->span + more) grown.capacity *= 2;
    if (grown.capacity == lane->capacity) return true;
    if (!(grown.entries = malloc(grown.capacity * sizeof *grown.entries))) return false;
    for (uint32_t i = 0; i < lane->span; i++)
        *lane_at(&grown, lane->first + i) = *lane_at(lane, lane->first + i);
    free(lane->entries);
    *lane = grown;
    return true;
}

void lane_remove(struct lane *lane, const struct task *task) {
    lane_at(lane, task->position)->task = NULL;
    lane->count--;
    for (; lane->span > 0 && !lane_at(lane, lane->first)->task; lane->span--) lane->first++;
    while (lane->span > 0 && !lane_last(lane)->task) lane->span--;
    if (lane->span <= LOOK_AHEAD) return;
    const struct task *coming = lane_at(lane, lane->first + LOOK_AHEAD)->task;
    if (coming) task_prefetch(coming);
}
