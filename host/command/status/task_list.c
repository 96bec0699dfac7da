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

static bool precedes(const struct task_ref *a, const struct task_ref *b) {
    if (a->rank != b->rank) return a->rank < b->rank;
    return a->id != b->id ? a->id < b->id : a->run_stats->number < b->run_stats->number;
}

static int compare(const void *a, const void *b) {
    return precedes(b, a) - precedes(a, b);
}

static void swap(struct task_ref *a, struct task_ref *b) {
    struct task_ref kept = *a;
    *a = *b;
    *b = kept;
}

/* Quickselect: afterwards `entries[place]` is where sorting would put it, and splits the rest. */
static void split_at(struct task_ref *entries, size_t count, size_t place) {
    uint64_t random = count;
    for (size_t low = 0, high = count; place < high && high - low > 1;) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        swap(&entries[low + (random >> 32) % (high - low)], &entries[high - 1]);
        const struct task_ref pivot = entries[high - 1];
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
    struct task_list *list;
    const struct query *query;
    struct run_stats *run_stats;
    lsched_nanos now;

    size_t wanted; /* the page and what comes before it */
    size_t kept, capacity;
    struct task_ref cutoff; /* what does not precede this is not wanted */
    bool has_cutoff;
};

static struct task_status task_status_of(struct run_stats *run_stats,
                                         const struct task_view *view) {
    const struct task_stats *stats = run_stats_find(run_stats, view->id);
    bool began = stats && view->state != TASK_WAITING;
    return (struct task_status){.view = *view,
                                .began = began ? counter_get(stats->began) : NOT_RUNNING,
                                .failing = stats && counter_get(stats->failing)};
}

static enum tier tier_of(const struct task_status *task) {
    if (task->began != NOT_RUNNING) return TIER_RUNNING;
    if (task->failing) return TIER_FAILING;
    return task->view.paused ? TIER_PAUSED : TIER_PENDING;
}

static bool matches(const struct query *query, const struct job *job) {
    if (query->search) return search_finds(query->search, job->name->bytes);
    return !query->name ||
           (strcmp(job->name->bytes, query->name) == 0 && job->name->length == strlen(query->name));
}

static void consider(struct pass *pass, const struct task_view *view) {
    struct task_list *list = pass->list;
    struct task_status task = task_status_of(pass->run_stats, view);
    enum tier tier = tier_of(&task);
    lsched_nanos instant = tier == TIER_RUNNING          ? task.began
                           : view->state == TASK_WAITING ? view->due
                                                         : pass->now;
    struct task_ref entry = {(uint64_t)tier << TIER_SHIFT | (uint64_t)nanos_min(instant, LATEST),
                             view->id, pass->run_stats};
    list->tasks++;
    list->running += tier == TIER_RUNNING;
    list->failing += task.failing;
    list->paused += view->paused;
    list->overdue += view->due < pass->now - OVERDUE_AFTER;
    if (view->state == TASK_RUNNING && list->on_thread_count < TASK_LIST_MAX_ON_THREAD)
        list->on_thread[list->on_thread_count++] = entry;

    if (!matches(pass->query, view->data)) return;
    list->matches++;
    if (!pass->has_cutoff || precedes(&entry, &pass->cutoff)) list->storage[pass->kept++] = entry;
}

static void consider_batch(void *context, const struct task_view *views, unsigned count) {
    struct pass *pass = context;
    if (pass->query->search || pass->query->name) {
        for (unsigned i = 0; i < count; i++)
            __builtin_prefetch(&((const struct job *)views[i].data)->name);
        for (unsigned i = 0; i < count; i++)
            __builtin_prefetch(((const struct job *)views[i].data)->name->bytes);
    }
    for (unsigned i = 0; i < count; i++) consider(pass, &views[i]);
}

static void drop_unwanted(struct pass *pass) {
    if (pass->kept <= pass->wanted) return;
    split_at(pass->list->storage, pass->kept, pass->wanted);
    pass->cutoff = pass->list->storage[pass->kept = pass->wanted];
    pass->has_cutoff = true;
}

/* Between batches, since growing or selecting takes too long for a run queue's lock. */
static bool make_room(struct pass *pass) {
    if (pass->kept + TASK_SCAN_BATCH <= pass->capacity) return true;
    if (pass->kept / 2 >= pass->wanted + TASK_SCAN_BATCH) {
        drop_unwanted(pass);
        return true;
    }
    pass->capacity = 2 * pass->capacity + (size_t)4 * TASK_SCAN_BATCH;
    struct task_ref *storage = realloc(pass->list->storage, pass->capacity * sizeof *storage);
    if (storage) pass->list->storage = storage;
    return storage;
}

bool task_list_take(struct task_list *list, const struct monitor *monitor,
                    const struct query *query) {
    *list = (struct task_list){0};
    struct pass pass = {.list = list, .query = query, .wanted = query->offset + query->limit};
    for (pass.run_stats = monitor->run_stats; pass.run_stats;
         pass.run_stats = pass.run_stats->next) {
        if (run_stats_reload_state(pass.run_stats) == RELOAD_STATE_ON_TRIAL) continue;
        lsched *pool = pass.run_stats->scheduler->pool;
        pass.now = lsched_now(pool);
        uint32_t cursor = 0;
        do {
            if (!make_room(&pass)) return false;
        } while (task_scan_step(pool, &cursor, consider_batch, &pass));
    }
    drop_unwanted(&pass);
    if (query->offset >= pass.kept) return true;
    split_at(list->storage, pass.kept, query->offset);
    list->page = list->storage + query->offset;
    list->count = pass.kept - query->offset;
    qsort(list->page, list->count, sizeof *list->page, compare);
    return true;
}

void task_list_free(struct task_list *list) {
    free(list->storage);
}

/* ---- One task ---- */

struct lookup {
    struct run_stats *run_stats;
    struct task_status task;
};

static void hold(void *context, const struct task_view *views, unsigned count) {
    (void)count;
    struct lookup *lookup = context;
    lookup->task = task_status_of(lookup->run_stats, views);
    lookup->task.job = views->data;
    shareable_retain(views->data);
}

struct task_status task_list_look_up(const struct task_ref *entry) {
    struct lookup lookup = {.run_stats = entry->run_stats};
    task_scan_one(entry->run_stats->scheduler->pool, entry->id, hold, &lookup);
    return lookup.task;
}

void task_list_format_id(const struct task_ref *entry, char id[TASK_LIST_ID_SIZE]) {
    snprintf(id, TASK_LIST_ID_SIZE, "%u-%" PRIx64, entry->run_stats->number, entry->id);
}

bool task_list_parse_id(const struct monitor *monitor, const char *id, struct task_ref *entry) {
    char *end;
    unsigned long number = strtoul(id, &end, 10);
    if (*end != '-') return false;
    *entry = (struct task_ref){.id = strtoull(end + 1, &end, 16), .run_stats = monitor->run_stats};
    while (entry->run_stats && entry->run_stats->number != number)
        entry->run_stats = entry->run_stats->next;
    return entry->run_stats && *end == '\0';
}
