#include "host/base/map.h"

#include <stdlib.h>

struct __attribute__((packed, aligned(4))) map_entry {
    uint64_t key;
    uint32_t index;
};

static struct map_entry *probe(const struct map *map, uint64_t key) {
    uint32_t mask = map->capacity - 1, at = (uint32_t)(hash_scramble(key) >> 32) & mask;
    while (map->entries[at].key && map->entries[at].key != key) at = (at + 1) & mask;
    return &map->entries[at];
}

static void grow(lua_State *L, struct map *map) {
    if (map->capacity > INT32_MAX / 4) raise_no_memory(L);
    struct map old = *map;
    uint32_t capacity = old.capacity ? old.capacity * 4 : 32;
    map->entries = allocate(L, capacity * sizeof *map->entries);
    map->capacity = capacity;
    for (uint32_t i = 0; i < old.capacity; i++)
        if (old.entries[i].key) *probe(map, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

uint32_t map_get(const struct map *map, uint64_t key) {
    return map->count ? probe(map, key)->index : 0;
}

uint32_t *map_slot(lua_State *L, struct map *map, uint64_t key) {
    if (map->count >= map->capacity / 4 * 3) grow(L, map);
    struct map_entry *entry = probe(map, key);
    map->count += !entry->key;
    entry->key = key;
    return &entry->index;
}

bool map_add(lua_State *L, struct map *map, uint64_t key) {
    uint32_t *slot = map_slot(L, map, key);
    bool added = !*slot;
    *slot = 1;
    return added;
}

void map_free(struct map *map) {
    free(map->entries);
    *map = (struct map){0};
}
