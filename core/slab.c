#include "slab.h"

#include <stdlib.h>

static unsigned chunk_of(uint32_t index) {
    return 31 - (unsigned)__builtin_clz(index / SLAB_BATCH + 1);
}

static struct task *locate(const struct slab *slab, uint32_t index) {
    unsigned chunk = chunk_of(index);
    return &slab->chunks[chunk][index + SLAB_BATCH - ((uint32_t)SLAB_BATCH << chunk)];
}

void slab_init(struct slab *slab) {
    *slab = (struct slab){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void slab_free(struct slab *slab) {
    for (int chunk = 0; chunk < SLAB_CHUNKS; chunk++) free(slab->chunks[chunk]);
    pthread_mutex_destroy(&slab->lock);
}

/* Touches only the new batch, so the rest of a large chunk costs no resident memory. */
static struct task *carve_batch(struct slab *slab) {
    uint32_t first = atomic_load_explicit(&slab->used, memory_order_relaxed);
    unsigned chunk = chunk_of(first);
    if (chunk >= SLAB_CHUNKS) return NULL;
    if (!slab->chunks[chunk])
        slab->chunks[chunk] = malloc(((size_t)SLAB_BATCH << chunk) * sizeof(struct task));
    if (!slab->chunks[chunk]) return NULL;

    struct task *batch = locate(slab, first);
    for (uint32_t i = 0; i < SLAB_BATCH; i++)
        batch[i] = (struct task){.position = first + i,
                                 .next_free = i + 1 < SLAB_BATCH ? &batch[i + 1] : NULL};
    atomic_store_explicit(&slab->used, first + SLAB_BATCH, memory_order_release);
    return batch;
}

static struct task *take_batch(struct slab *slab) {
    pthread_mutex_lock(&slab->lock);
    struct task *batch = slab->batches;
    if (batch)
        slab->batches = batch->next_batch;
    else
        batch = carve_batch(slab);
    pthread_mutex_unlock(&slab->lock);
    return batch;
}

struct task *slab_take(struct slab *slab, struct slab_cache *cache) {
    if (!cache->free) {
        cache->free = cache->spare ? cache->spare : take_batch(slab);
        if (!cache->free) return NULL;
        cache->spare = NULL;
        cache->count = SLAB_BATCH;
    }
    struct task *task = cache->free;
    cache->free = task->next_free;
    cache->count--;
    __builtin_prefetch(cache->free, 1);
    return task;
}

void slab_give(struct slab *slab, struct slab_cache *cache, struct task *task) {
    if (cache->count == SLAB_BATCH) {
        if (cache->spare) {
            pthread_mutex_lock(&slab->lock);
            cache->spare->next_batch = slab->batches;
            slab->batches = cache->spare;
            pthread_mutex_unlock(&slab->lock);
        }
        *cache = (struct slab_cache){.spare = cache->free};
    }
    task->position = task_index(task_id(task));
    atomic_store_explicit(&task->id, 0, memory_order_relaxed);
    task->next_free = cache->free;
    cache->free = task;
    cache->count++;
}

struct task *slab_at(struct slab *slab, uint32_t index) {
    if (index >= atomic_load_explicit(&slab->used, memory_order_acquire)) return NULL;
    return locate(slab, index);
}
