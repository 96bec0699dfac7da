#include "host/command/status/task_list.h"

#include "host/command/status/earlier_runs.h"
#include "host/command/status/name_order.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define OVERDUE_AFTER LSCHED_SECOND

/* BY_STATE, a rank is one of these above an instant. */
enum tier { TIER_RUNNING, TIER_FAILING, TIER_PAUSED, TIER_PENDING };
enum { TIER_SHIFT = 62 - CONDITIONS };
#define LAST_RANK (UINT64_MAX >> CONDITIONS)

/* ---- Order ---- */

static inline bool precedes(const struct task_ref *a, const struct task_ref *b, bool reverse) {
    if (a->rank != b->rank) return (a->rank < b->rank) != reverse;
    int order = a->name != b->name ? name_order_compare(a->name->bytes, b->name->bytes) : 0;
    if (order) return (order < 0) != reverse;
    return a->id != b->id ? a->id < b->id : a->run_stats->number < b->run_stats->number;
}

static int compare(const void *a, const void *b, void *reverse) {
    return precedes(b, a, *(bool *)reverse) - precedes(a, b, *(bool *)reverse);
}

static void swap(struct task_ref *a, struct task_ref *b) {
    struct task_ref kept = *a;
    *a = *b;
    *b = kept;
}

/* Quickselect: afterwards `entries[place]` is where sorting would put it, and splits the rest. */
static void split_at(struct task_ref *entries, size_t count, size_t place, bool reverse) {
    uint64_t random = count;
    for (size_t low = 0, high = count; place < high && high - low > 1;) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        swap(&entries[low + (random >> 32) % (high - low)], &entries[high - 1]);
        const struct task_ref pivot = entries[high - 1];
        size_t split = low;
        /* Swapping every entry is cheaper than a branch that goes either way. */
        for (size_t i = low; i < high - 1; i++) {
            bool before = precedes(&entries[i], &pivot, reverse);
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
    const struct task_query *query;
    struct run_stats *run_stats;
    lsched_nanos now;

    size_t wanted; /* the page and what comes before it */
    size_t capacity;
    struct task_ref cutoff; /* what does not precede this is not wanted */
    bool has_cutoff, restarted;
};

static inline struct task_status task_status_of(struct run_stats *run_stats,
                                                const struct task_view *view, bool restarted) {
    const struct task_stats *stats = run_stats_find(run_stats, view->id);
    bool began = stats && view->state != TASK_WAITING;
    bool goes_by_earlier = restarted && !(stats && counter_get(stats->recorded));
    return (struct task_status){.view = *view,
                                .began = began ? counter_get(stats->began) : NOT_RUNNING,
                                .failing = goes_by_earlier ? earlier_runs_failing(view->data)
                                                           : stats && counter_get(stats->failing)};
}

static enum tier tier_of(const struct task_status *task) {
    if (task->began != NOT_RUNNING) return TIER_RUNNING;
    if (task->failing) return TIER_FAILING;
    return task->view.paused ? TIER_PAUSED : TIER_PENDING;
}

static uint64_t rank_of_instant(lsched_nanos instant) {
    return instant > 0 ? (uint64_t)instant >> (63 - TIER_SHIFT) : 0;
}

static uint64_t rank_of(const struct pass *pass, const struct task_status *task) {
    const struct job *job = task->view.data;
    lsched_nanos due = task->view.state == TASK_WAITING ? task->view.due : pass->now;
    switch (pass->query->order) {
    case BY_STATE:
        return (uint64_t)tier_of(task) << TIER_SHIFT |
               rank_of_instant(task->began != NOT_RUNNING ? task->began : due);
    case BY_NEXT_RUN: return rank_of_instant(due);
    case BY_DURATION:
        return LAST_RANK - (uint64_t)run_stats_last_duration(pass->run_stats, task->view.id);
    case BY_RUNS: return LAST_RANK - job->runs;
    case BY_FAILURES: return LAST_RANK - job->extra->failures;
    default: return 0;
    }
}

/* Most names are their own keys, and encoding a million would take too long. */
static bool has_key(const struct text *name, const char *key) {
    if (*name->bytes != *key && *key != '\\') return false;
    if (!strchr(key, '\\') && name->length < HISTORY_NAME_SIZE / 2)
        return strcmp(name->bytes, key) == 0 && name->length == strlen(key);
    char own[HISTORY_NAME_SIZE];
    history_encode_name(name->bytes, name->length, own);
    return strcmp(own, key) == 0;
}

static bool matches(const struct task_query *query, const struct job *job) {
    if (query->search) return search_finds(query->search, job->name->bytes);
    if (query->key) return has_key(job->name, query->key);
    return !query->name ||
           (strcmp(job->name->bytes, query->name) == 0 && job->name->length == strlen(query->name));
}

static void add_to_sample(struct task_sample *sample, const struct task_ref *entry) {
    if (sample->count < TASK_LIST_MAX_SAMPLE) sample->first[sample->count++] = *entry;
}

static void consider(struct pass *pass, const struct task_view *view) {
    struct task_list *list = pass->list;
    const struct task_query *query = pass->query;
    const struct job *job = view->data;
    struct task_status task = task_status_of(pass->run_stats, view, pass->restarted);
    unsigned conditions = (task.began != NOT_RUNNING) << IS_RUNNING | task.failing << IS_FAILING |
                          view->paused << IS_PAUSED |
                          (view->due < pass->now - OVERDUE_AFTER) << IS_OVERDUE;
    struct task_ref entry = {rank_of(pass, &task), conditions, view->id, pass->run_stats, NULL};
    list->tasks++;
    for (int i = 0; conditions >> i; i++) list->counts[i] += conditions >> i & 1;
    if (view->state == TASK_RUNNING) add_to_sample(&list->on_thread, &entry);
    if (task.failing) add_to_sample(&list->failing, &entry);

    if ((query->conditions & ~conditions) || !matches(query, job)) return;
    list->matches++;
    if (query->order != BY_STATE) entry.name = job->name;
    if (pass->has_cutoff && !precedes(&entry, &pass->cutoff, query->reverse)) return;
    if (entry.name) text_retain(entry.name);
    list->storage[list->stored++] = entry;
}

static void consider_batch(void *context, const struct task_view *views, unsigned count) {
    struct pass *pass = context;
    const struct task_query *query = pass->query;
    if (query->search || query->name || query->key || query->order != BY_STATE) {
        for (unsigned i = 0; i < count; i++)
            __builtin_prefetch(&((const struct job *)views[i].data)->name);
        for (unsigned i = 0; i < count; i++)
            __builtin_prefetch(((const struct job *)views[i].data)->name->bytes);
    }
    for (unsigned i = 0; i < count; i++) consider(pass, &views[i]);
}

/* Either every entry has a name, or none has. */
static void truncate_storage(struct task_list *list, size_t count) {
    for (size_t i = count; i < list->stored && list->storage[i].name; i++)
        text_release(list->storage[i].name);
    list->stored = count;
}

/* The cutoff stays in the storage, which holds its name. */
static void drop_unwanted(struct pass *pass) {
    struct task_list *list = pass->list;
    if (list->stored <= pass->wanted) return;
    split_at(list->storage, list->stored, pass->wanted, pass->query->reverse);
    truncate_storage(list, pass->wanted + 1);
    pass->cutoff = list->storage[pass->wanted];
    pass->has_cutoff = true;
}

/* Between batches, since growing or selecting takes too long for a run queue's lock. */
static bool make_room(struct pass *pass) {
    if (pass->list->stored + TASK_SCAN_BATCH <= pass->capacity) return true;
    if (pass->list->stored / 2 >= pass->wanted + TASK_SCAN_BATCH) {
        drop_unwanted(pass);
        return true;
    }
    pass->capacity = 2 * pass->capacity + (size_t)4 * TASK_SCAN_BATCH;
    struct task_ref *storage = realloc(pass->list->storage, pass->capacity * sizeof *storage);
    if (storage) pass->list->storage = storage;
    return storage;
}

bool task_list_take(struct task_list *list, const struct script_stats *script_stats,
                    const struct task_query *query) {
    *list = (struct task_list){0};
    struct pass pass = {.list = list,
                        .query = query,
                        .wanted = query->offset + query->limit,
                        .restarted = earlier_runs_exist()};
    for (pass.run_stats = script_stats->run_stats; pass.run_stats;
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
    size_t end = list->stored < pass.wanted ? list->stored : pass.wanted;
    if (query->offset >= end) return true;
    bool reverse = query->reverse;
    split_at(list->storage, end, query->offset, reverse);
    list->page = list->storage + query->offset;
    list->count = end - query->offset;
    qsort_r(list->page, list->count, sizeof *list->page, compare, &reverse);
    return true;
}

void task_list_free(struct task_list *list) {
    truncate_storage(list, 0);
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
    lookup->task = task_status_of(lookup->run_stats, views, earlier_runs_exist());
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

bool task_list_parse_id(const struct script_stats *script_stats, const char *id,
                        struct task_ref *entry) {
    char *end;
    unsigned long number = strtoul(id, &end, 10);
    if (*end != '-') return false;
    *entry =
        (struct task_ref){.id = strtoull(end + 1, &end, 16), .run_stats = script_stats->run_stats};
    while (entry->run_stats && entry->run_stats->number != number)
        entry->run_stats = entry->run_stats->next;
    return entry->run_stats && *end == '\0';
}
