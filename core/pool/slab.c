#include "core/pool/slab.h"

#include "core/base/platform.h"

#include <stdlib.h>
#include <string.h>

enum {
    BATCH_BYTES = SLAB_BATCH * sizeof(struct task *),
    PREFETCH_DISTANCE = 12,
    PREFAULTED = 2048
};

static struct task *locate(const struct slab *slab, uint32_t index) {
    return &slab->chunks[chunk_of(index)][index_in_chunk(index)];
}

void slab_init(struct slab *slab) {
    *slab = (struct slab){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void slab_free(struct slab *slab) {
    for (int chunk = 0; chunk < SLAB_CHUNKS; chunk++) free(slab->chunks[chunk]);
    free(slab->free);
    pthread_mutex_destroy(&slab->lock);
}

static bool add_chunk(struct slab *slab, unsigned chunk) {
    size_t slots = chunk_size(chunk);
    struct task **free = realloc(slab->free, 2 * slots * sizeof(struct task *));
    if (!free) return false;
    slab->free = free;
    return (slab->chunks[chunk] = malloc(slots * sizeof(struct task)));
}

/* Touches little beyond the new batch, so the rest of a large chunk costs no resident memory. */
static bool carve_batch(struct slab *slab, struct task **into) {
    uint32_t first = atomic_load_explicit(&slab->used, memory_order_relaxed);
    unsigned chunk = chunk_of(first);
    if (chunk >= SLAB_CHUNKS || (!slab->chunks[chunk] && !add_chunk(slab, chunk))) return false;
    struct task *batch = locate(slab, first);
    if (chunk_size(chunk) >= PREFAULTED && (first + SLAB_BATCH) % PREFAULTED == 0)
        platform_prefault(batch, PREFAULTED * sizeof *batch);
    for (uint32_t i = 0; i < SLAB_BATCH; i++) {
        batch[i] = (struct task){.position = first + i};
        into[SLAB_BATCH - 1 - i] = &batch[i];
    }
    atomic_store_explicit(&slab->used, first + SLAB_BATCH, memory_order_release);
    return true;
}

static bool refill(struct slab *slab, struct slab_cache *cache) {
    pthread_mutex_lock(&slab->lock);
    bool reused = slab->free_count > 0;
    if (reused) memcpy(cache->free, &slab->free[slab->free_count -= SLAB_BATCH], BATCH_BYTES);
    if (reused || carve_batch(slab, cache->free)) cache->count = SLAB_BATCH;
    pthread_mutex_unlock(&slab->lock);
    for (uint32_t i = cache->count; reused && i-- > SLAB_BATCH - PREFETCH_DISTANCE;)
        task_prefetch(cache->free[i]);
    return cache->count > 0;
}

struct task *slab_take(struct slab *slab, struct slab_cache *cache) {
    if (cache->count == 0 && !refill(slab, cache)) return NULL;
    if (--cache->count >= PREFETCH_DISTANCE)
        task_prefetch(cache->free[cache->count - PREFETCH_DISTANCE]);
    return cache->free[cache->count];
}

void slab_give(struct slab *slab, struct slab_cache *cache, struct task *task) {
    if (cache->count == 2 * SLAB_BATCH) {
        pthread_mutex_lock(&slab->lock);
        memcpy(&slab->free[slab->free_count], &cache->free[cache->count = SLAB_BATCH], BATCH_BYTES);
        slab->free_count += SLAB_BATCH;
        pthread_mutex_unlock(&slab->lock);
    }
    task->position = task_index(task_id(task));
    atomic_store_explicit(&task->id, 0, memory_order_release);
    cache->free[cache->count++] = task;
}

struct task *slab_at(struct slab *slab, uint32_t index) {
    if (index >= atomic_load_explicit(&slab->used, memory_order_acquire)) return NULL;
    return locate(slab, index);
}
