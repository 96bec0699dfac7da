/* A hash table from addresses and other 64-bit keys to indexes, with no allocation per entry.
 * Neither a key nor a stored index may be 0. Zeroed, it is empty. */
#ifndef HOST_BASE_MAP_H
#define HOST_BASE_MAP_H

#include "core/base/hash.h"
#include "host/base/memory.h"

struct map {
    struct map_entry *entries;
    uint32_t count, capacity;
};

/* 0 if the key is absent. */
uint32_t map_get(const struct map *map, uint64_t key);

/* Where the key's index is kept, until the next call. It holds 0 for a new key. */
uint32_t *map_slot(lua_State *L, struct map *map, uint64_t key);

/* For a map used as a set: true if the key is new. */
bool map_add(lua_State *L, struct map *map, uint64_t key);

void map_free(struct map *map);

static inline uint64_t key_of_pointer(const void *pointer) {
    return (uintptr_t)pointer;
}

static inline uint64_t key_of_indexes(uint32_t a, uint32_t b) {
    return ((uint64_t)a + 1) << 32 | b;
}

#endif
