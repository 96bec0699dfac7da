#include "host/command/status/task_list.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define OVERDUE_AFTER LSCHED_SECOND

/* In the order of the list. Running tasks go by their start, and the others by their deadline. */
enum tier { TIER_RUNNING, TIER_FAILING, TIER_PAUSED, TIER_PENDING };

/* A rank is a tier above an instant. */
enum { TIER_SHIFT = 62 };
#define LATEST ((INT64_C(1) << TIER_SHIFT) - 1)

/* ---- Order ---- */

static bool precedes(const struct entry *a, const struct entry *b) {
    if (a->rank != b->rank) return a->rank < b->rank;
    return a->id != b->id ? a->id < b->id : a->ledger->number < b->ledger->number;
}

static int compare(const void *a, const void *b) {
    return precedes(b, a) - precedes(a, b);
}

static void swap(struct entry *a, struct entry *b) {
    struct entry kept = *a;
    *a = *b;
    *b = kept;
}

/* Quickselect: afterwards `entries[place]` is where sorting would put it, and so splits the rest.
 */
static void split_at(struct entry *entries, size_t count, size_t place) {
    uint64_t random = count;
    for (size_t low = 0, high = count; place < high && high - low > 1;) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        swap(&entries[low + (random >> 32) % (high - low)], &entries[high - 1]);
        const struct entry pivot = entries[high - 1];
        size_t split = low;
        /* Swapping every entry is cheaper than a branch that goes either way. */
        for (size_t i = low; i < high - 1; i++) {
            bool before = precedes(&entries[i], &pivot);
            swap(&entries[i], &entries[split]);
            split += before;
        }
        swap(&entries[split], &entries[high - 1]);
        if (place <= split)
            high = split;
        else
            low = split + 1;
    }
}

/* ---- The pass ---- */

struct pass {
    struct listing *listing;
    const struct query *query;
    struct ledger *ledger;
    lsched_nanos now;

    size_t wanted; /* the page and what comes before it */
    size_t kept, capacity;
    struct entry bar; /* once the storage has been full, what does not precede this is not wanted */
    bool has_bar;
};

static struct portrait portray(struct ledger *ledger, const struct sighting *sighting) {
    const struct trace *trace = ledger_find(ledger, sighting->id);
    bool began = trace && sighting->state != TASK_WAITING;
    return (struct portrait){.sighting = *sighting,
                             .began = began ? tally_get(trace->began) : NOT_RUNNING,
                             .failing = trace && tally_get(trace->failing)};
}

static enum tier tier_of(const struct portrait *task) {
    if (task->began != NOT_RUNNING) return TIER_RUNNING;
    if (task->failing) return TIER_FAILING;
    return task->sighting.paused ? TIER_PAUSED : TIER_PENDING;
}

static bool matches(const struct query *query, const struct job *job) {
    if (query->search) return search_finds(query->search, job->name->bytes);
    return !query->name ||
           (strcmp(job->name->bytes, query->name) == 0 && job->name->length == strlen(query->name));
}

static void consider(struct pass *pass, const struct sighting *sighting) {
    struct listing *listing = pass->listing;
    struct portrait task = portray(pass->ledger, sighting);
    enum tier tier = tier_of(&task);
    lsched_nanos instant = tier == TIER_RUNNING              ? task.began
                           : sighting->state == TASK_WAITING ? sighting->due
                                                             : pass->now;
    struct entry entry = {(uint64_t)tier << TIER_SHIFT | (uint64_t)nanos_min(instant, LATEST),
                          sighting->id, pass->ledger};
    listing->tasks++;
    listing->running += tier == TIER_RUNNING;
    listing->failing += task.failing;
    listing->paused += sighting->paused;
    listing->overdue += sighting->due < pass->now - OVERDUE_AFTER;
    if (sighting->state == TASK_RUNNING && listing->seated_count < LISTING_MOST_SEATED)
        listing->seated[listing->seated_count++] = entry;

    if (!matches(pass->query, sighting->data)) return;
    listing->matches++;
    if (!pass->has_bar || precedes(&entry, &pass->bar)) listing->storage[pass->kept++] = entry;
}

static void consider_batch(void *context, const struct sighting *seen, unsigned count) {
    struct pass *pass = context;
    if (pass->query->search || pass->query->name) {
        for (unsigned i = 0; i < count; i++)
            __builtin_prefetch(&((const struct job *)seen[i].data)->name);
        for (unsigned i = 0; i < count; i++)
            __builtin_prefetch(((const struct job *)seen[i].data)->name->bytes);
    }
    for (unsigned i = 0; i < count; i++) consider(pass, &seen[i]);
}

static void drop_unwanted(struct pass *pass) {
    if (pass->kept <= pass->wanted) return;
    split_at(pass->listing->storage, pass->kept, pass->wanted);
    pass->bar = pass->listing->storage[pass->kept = pass->wanted];
    pass->has_bar = true;
}

/* Between batches, since neither way of doing it is brief enough for a queue's lock. */
static bool make_room(struct pass *pass) {
    if (pass->kept + CENSUS_BATCH <= pass->capacity) return true;
    if (pass->kept / 2 >= pass->wanted + CENSUS_BATCH) {
        drop_unwanted(pass);
        return true;
    }
    pass->capacity = 2 * pass->capacity + (size_t)4 * CENSUS_BATCH;
    struct entry *storage = realloc(pass->listing->storage, pass->capacity * sizeof *storage);
    if (storage) pass->listing->storage = storage;
    return storage;
}

bool listing_take(struct listing *listing, struct monitor *monitor, const struct query *query) {
    *listing = (struct listing){0};
    struct pass pass = {.listing = listing, .query = query, .wanted = query->offset + query->limit};
    for (pass.ledger = monitor->ledgers; pass.ledger; pass.ledger = pass.ledger->next) {
        if (ledger_standing(pass.ledger) == STANDING_ON_TRIAL) continue;
        lsched *pool = pass.ledger->scheduler->pool;
        pass.now = lsched_now(pool);
        uint32_t cursor = 0;
        do {
            if (!make_room(&pass)) return false;
        } while (census_step(pool, &cursor, consider_batch, &pass));
    }
    drop_unwanted(&pass);
    if (query->offset >= pass.kept) return true;
    split_at(listing->storage, pass.kept, query->offset);
    listing->page = listing->storage + query->offset;
    listing->count = pass.kept - query->offset;
    qsort(listing->page, listing->count, sizeof *listing->page, compare);
    return true;
}

void listing_free(struct listing *listing) {
    free(listing->storage);
}

/* ---- One task ---- */

struct sitting {
    struct ledger *ledger;
    struct portrait portrait;
};

static void hold(void *context, const struct sighting *seen, unsigned count) {
    (void)count;
    struct sitting *sitting = context;
    sitting->portrait = portray(sitting->ledger, seen);
    sitting->portrait.job = seen->data;
    shareable_retain(seen->data);
}

struct portrait listing_look_up(const struct entry *entry) {
    struct sitting sitting = {.ledger = entry->ledger};
    census_one(entry->ledger->scheduler->pool, entry->id, hold, &sitting);
    return sitting.portrait;
}

void listing_format_id(const struct entry *entry, char id[LISTING_ID_SIZE]) {
    snprintf(id, LISTING_ID_SIZE, "%u-%" PRIx64, entry->ledger->number, entry->id);
}

bool listing_parse_id(const struct monitor *monitor, const char *id, struct entry *entry) {
    char *end;
    unsigned long number = strtoul(id, &end, 10);
    if (*end != '-') return false;
    *entry = (struct entry){.id = strtoull(end + 1, &end, 16), .ledger = monitor->ledgers};
    while (entry->ledger && entry->ledger->number != number) entry->ledger = entry->ledger->next;
    return entry->ledger && *end == '\0';
}
