/* What a connection has prepared, by the address of its SQL. Zeroed, it is empty. */
#ifndef CORE_DB_DRIVERS_STATEMENT_CACHE_H
#define CORE_DB_DRIVERS_STATEMENT_CACHE_H

#include <stdlib.h>

struct statement_cache {
    struct statement {
        const char *sql;
        void *prepared; /* the driver's; NULL at first */
        int parameters;
    } * entries;
    size_t count;
};

/* The entry lasts until the next call. NULL if out of memory. */
static inline struct statement *statement_cache_find(struct statement_cache *cache,
                                                     const char *sql) {
    for (size_t i = 0; i < cache->count; i++)
        if (cache->entries[i].sql == sql) return &cache->entries[i];
    struct statement *entries = realloc(cache->entries, (cache->count + 1) * sizeof *entries);
    if (!entries) return NULL;
    cache->entries = entries;
    entries[cache->count] = (struct statement){.sql = sql};
    return &entries[cache->count++];
}

#endif
