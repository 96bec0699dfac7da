#include "host/reload/task_match.h"

#include <stdlib.h>
#include <string.h>

static uint32_t schedule_of(struct task_key key) {
    return key.schedule & ~(uint32_t)TRAIT_AWAITED;
}

/* 0 if that kind of match is not for such a task. */
static uint64_t hash_of(enum match_kind kind, struct task_key key) {
    bool named = task_key_is_named(key);
    if (kind == MATCH_KEY) return hash_pair(key.identity, schedule_of(key));
    if (kind == MATCH_NAME) return named ? key.identity : 0;
    return !named && key.schedule & TRAIT_CRON ? hash_pair(0, key.schedule) : 0;
}

bool task_index_reserve(struct task_index *index, uint32_t count) {
    size_t buckets = (size_t)count * MATCH_KINDS + 1;
    uint32_t *links = realloc(index->links, 2 * buckets * sizeof *links);
    if (links) index->links = links;
    if (!links && buckets > index->buckets) return false;
    index->buckets = buckets;
    memset(index->links, 0, buckets * sizeof *links);
    return true;
}

/* Entries count from 1, so that 0 ends a chain. */
static uint32_t *link_after(const struct task_index *index, uint32_t entry) {
    return &index->links[index->buckets + entry];
}

/* Drops from its chain the transfers that it finds to be matched. */
static struct transfer *find(const struct task_index *index, struct transfer *transfers,
                             enum match_kind kind, struct task_key key) {
    uint64_t hash = hash_of(kind, key);
    if (!hash || !index->links) return NULL;
    for (uint32_t *link = &index->links[hash % index->buckets]; *link;) {
        struct transfer *transfer = &transfers[(*link - 1) / MATCH_KINDS];
        if (transfer->matched)
            *link = *link_after(index, *link);
        else if (hash_of(kind, transfer->key) == hash)
            return transfer;
        else
            link = link_after(index, *link);
    }
    return NULL;
}

void task_index_fill(struct task_index *index, struct transfer *transfers, uint32_t count) {
    for (uint32_t entry = count * MATCH_KINDS; entry > 0; entry--) {
        struct transfer *transfer = &transfers[(entry - 1) / MATCH_KINDS];
        enum match_kind kind = (entry - 1) % MATCH_KINDS;
        uint64_t hash = transfer->matched ? 0 : hash_of(kind, transfer->key);
        if (!hash) continue;
        struct transfer *namesake =
            kind == MATCH_NAME ? find(index, transfers, kind, transfer->key) : NULL;
        if (namesake) namesake->shares_name = transfer->shares_name = true;
        uint32_t *first = &index->links[hash % index->buckets];
        *link_after(index, entry) = *first;
        *first = entry;
    }
}

/* A delay is often computed, so a new one does not revive a one-shot that has a name to itself. */
static bool stays_finished(const struct transfer *transfer, struct task_key key) {
    struct task_key old = transfer->key;
    if ((old.schedule | key.schedule) & TRAIT_AWAITED || transfer->state == TRANSFER_DEFERRED)
        return false;
    if (old.schedule == key.schedule) return old.schedule & TRAIT_FINITE;
    return !transfer->shares_name && old.schedule & key.schedule & TRAIT_DELAYED;
}

void task_pair(struct transfer *transfer, enum match_kind kind, struct task_key key,
               struct job *successor) {
    transfer->matched = true;
    transfer->retimed |= schedule_of(transfer->key) != schedule_of(key);
    transfer->revived |= !stays_finished(transfer, key);
    transfer->new_code |= kind == MATCH_CRON;
    transfer->key = key;
    if (transfer->state == TRANSFER_DEFERRED) transfer->state = TRANSFER_RUNNING;
    if ((transfer->successor = successor)) shareable_retain(&successor->base);
}

struct transfer *task_match(struct task_index *index, struct transfer *transfers,
                            enum match_kind kind, struct task_key key, struct job *successor) {
    struct transfer *transfer = find(index, transfers, kind, key);
    if (transfer) task_pair(transfer, kind, key, successor);
    return transfer;
}
