#include "host/reload/declared_tasks.h"

#include "core/pool/task.h"
#include "host/reload/task_chain.h"

#include <stdlib.h>

static int grow(lua_State *L) {
    struct declared_tasks *tasks = lua_touserdata(L, 1);
    vector_reserve(L, tasks->schedules, 1);
    vector_reserve(L, tasks->series, 1);
    return 0;
}

bool declared_tasks_reserve(lua_State *L, struct declared_tasks *tasks) {
    if (tasks->schedules.count < tasks->schedules.capacity &&
        tasks->series.count < tasks->series.capacity)
        return true;
    lua_pushcfunction(L, grow);
    lua_pushlightuserdata(L, tasks);
    bool grown = lua_pcall(L, 1, 0, 0) == LUA_OK;
    if (!grown) lua_pop(L, 1);
    return grown;
}

static struct series series_of(const struct job *job) {
    return (struct series){job->scheduler, task_chain_first(job) >> TASK_INDEX_BITS, .count = 1};
}

static bool continues(const struct series *last, const struct series *next) {
    return last->identity == next->identity && last->scheduler == next->scheduler &&
           last->first_serial + last->count == next->first_serial;
}

void declared_tasks_add(struct declared_tasks *tasks, const struct job *job, struct task_key key) {
    struct series next = series_of(job);
    next.identity = key.identity;
    next.first = tasks->schedules.count++;
    atomic_init(&tasks->schedules.items[next.first], key.schedule);
    uint32_t count = tasks->series.count;
    if (count && continues(&tasks->series.items[count - 1], &next))
        tasks->series.items[count - 1].count++;
    else
        tasks->series.items[tasks->series.count++] = next;
}

/* Series that overlap are equal, so a search finds the one that holds a task. */
static int compare(const void *left, const void *right) {
    const struct series *a = left, *b = right;
    if (a->scheduler != b->scheduler)
        return (uintptr_t)a->scheduler < (uintptr_t)b->scheduler ? -1 : 1;
    return (a->first_serial >= b->first_serial + b->count) -
           (b->first_serial >= a->first_serial + a->count);
}

void declared_tasks_seal(struct declared_tasks *tasks) {
    if (tasks->series.count)
        qsort(tasks->series.items, tasks->series.count, sizeof(struct series), compare);
}

bool declared_tasks_find(const struct declared_tasks *tasks, const struct job *job,
                         uint32_t *number) {
    if (!tasks->series.count) return false;
    struct series wanted = series_of(job);
    const struct series *found =
        bsearch(&wanted, tasks->series.items, tasks->series.count, sizeof wanted, compare);
    if (found) *number = found->first + (uint32_t)(wanted.first_serial - found->first_serial);
    return found;
}

void declared_tasks_note_awaited(struct declared_tasks *tasks, const struct job *job) {
    uint32_t number;
    if (!job->born_in_job && declared_tasks_find(tasks, job, &number) &&
        tasks->schedules.items[number] == SCHEDULE_AT_ONCE)
        atomic_store_explicit(&tasks->schedules.items[number], SCHEDULE_AT_ONCE | TRAIT_AWAITED,
                              memory_order_relaxed);
}

/* A task that is awaited runs at every load. */
void declared_tasks_note_unfinished(struct declared_tasks *tasks, const struct job *job) {
    uint32_t number;
    if (declared_tasks_find(tasks, job, &number)) tasks->schedules.items[number] |= TRAIT_AWAITED;
}

struct declared_task *declared_tasks_list(const struct declared_tasks *tasks,
                                          const struct job_list *jobs) {
    struct declared_task *list = calloc(tasks->schedules.count + 1, sizeof *list);
    if (!list) return NULL;
    for (uint32_t i = 0; i < tasks->series.count; i++) {
        const struct series *series = &tasks->series.items[i];
        for (uint32_t number = series->first; number < series->first + series->count; number++)
            list[number].key = (struct task_key){series->identity, tasks->schedules.items[number]};
    }
    for (size_t i = 0; i < jobs->count; i++) {
        uint32_t number;
        struct job *job = jobs->entries[i].job;
        if (!declared_tasks_find(tasks, job, &number)) continue;
        if (!list[number].job || (int64_t)(job->id - list[number].job->id) > 0)
            list[number].job = job;
    }
    return list;
}

void declared_tasks_free(struct declared_tasks *tasks) {
    free((void *)tasks->schedules.items);
    free(tasks->series.items);
    *tasks = (struct declared_tasks){0};
}
