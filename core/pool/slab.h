/* Slots for tasks. A slot never moves and is not unmapped before slab_free, so any id can be
 * looked up without a lock. Each queue keeps a cache of free slots and trades them with the slab
 * in batches. */
#ifndef CORE_POOL_SLAB_H
#define CORE_POOL_SLAB_H

#include "core/base/chunks.h"
#include "core/pool/task.h"

#include <pthread.h>

enum { SLAB_BATCH = FIRST_CHUNK_SIZE, SLAB_CHUNKS = 22 };

struct slab {
    pthread_mutex_t lock;
    struct task *chunks[SLAB_CHUNKS];
    struct task **free; /* has room for every slot */
    uint32_t free_count;
    _Atomic uint32_t used; /* slots ever handed out */
};

/* Guarded by its owner. Room for two batches keeps a take-and-give loop from trading every time.
 * An array, and not a list, lets slots be fetched from another core's cache ahead of need. */
struct slab_cache {
    uint32_t count;
    struct task *free[2 * SLAB_BATCH];
};

void slab_init(struct slab *slab);
void slab_free(struct slab *slab);

/* A free slot whose `position` is its index, or NULL if out of memory. */
struct task *slab_take(struct slab *slab, struct slab_cache *cache);
void slab_give(struct slab *slab, struct slab_cache *cache, struct task *task);

/* NULL if no such slot was ever handed out. */
struct task *slab_at(struct slab *slab, uint32_t index);

#endif
