#include "command/manifest.h"

#include "calendar/appointment.h"
#include "code/code.h"
#include "runtime/host.h"
#include "runtime/scheduler.h"
#include "task.h"

#include <stdlib.h>

/* Declarations from one site, whose tasks were scheduled one straight after another. */
struct series {
    uint64_t first_serial;
    uint32_t first, site;
};

struct site {
    const struct scheduler *scheduler; /* only compared, as it may have gone */
    uint64_t name, code;
    uint32_t declarations;
};

/* ---- Marks ---- */

static uint64_t hash_slice(uint64_t hash, struct slice slice) {
    return key_of_pair(hash, key_of_bytes(slice.bytes, slice.length));
}

/* Leaves out the line numbers. */
static uint64_t hash_code(const struct bytecode *bytecode) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < bytecode->prototypes.count; i++) {
        const struct prototype *each = &bytecode->prototypes.items[i];
        hash = hash_slice(hash, (struct slice){each->code, each->instructions * sizeof(uint32_t)});
    }
    for (uint32_t i = 0; i < bytecode->constants.count; i++)
        hash = hash_slice(hash, bytecode->constants.items[i]);
    for (uint32_t i = 0; i < bytecode->upvalues.count; i++)
        hash = hash_slice(hash, bytecode->upvalues.items[i].name);
    return hash;
}

static uint64_t hash_function(lua_State *L, int index) {
    if (lua_iscfunction(L, index)) return key_of_pair((uintptr_t)lua_tocfunction(L, index), 0);
    return lua_isfunction(L, index) ? hash_code(&code_of(L, index)->bytecode) : key_of_pair(0, 0);
}

/* A periodic task's initial delay is no part of it: that is often computed, and is long past. */
static uint32_t schedule_of(const struct job *job, lsched_nanos delay) {
    const struct appointment *appointment = appointment_of(job);
    bool once = job->kind == LSCHED_ONCE;
    if (once && !appointment) {
        uint64_t nanos = delay > 0 ? (uint64_t)delay : 0;
        uint32_t hash = (uint32_t)(nanos * UINT64_C(0x9e3779b97f4a7c15) >> 32);
        return hash | TRAIT_FINITE | TRAIT_ONCE | TRAIT_DELAYED;
    }
    uint64_t hash = appointment ? appointment_hash(appointment)
                                : key_of_pair((uint64_t)job->annex->period, job->kind);
    hash = key_of_pair(hash, job->annex->times);
    uint32_t traits = once ? TRAIT_FINITE | TRAIT_ONCE : job->annex->times ? TRAIT_FINITE : 0;
    return (uint32_t)(hash >> 32 << TRAIT_BITS) | traits;
}

static uint64_t hash_name(const struct job *job) {
    return key_of_bytes(job->name->bytes, job->name->length);
}

struct task_mark mark_of_job(const struct job *job, lsched_nanos delay) {
    return (struct task_mark){.name = hash_name(job), .schedule = schedule_of(job, delay)};
}

static const struct series *series_of(const struct manifest *manifest, uint32_t index) {
    const struct series *first = manifest->series.items;
    for (uint32_t count = manifest->series.count; count > 1; count -= count / 2)
        if (first[count / 2].first <= index) first += count / 2;
    return first;
}

struct task_mark manifest_mark(const struct manifest *manifest, uint32_t index) {
    const struct site *site = &manifest->sites.items[series_of(manifest, index)->site];
    return (struct task_mark){site->name, site->code, manifest->declarations.items[index],
                              site->declarations == 1};
}

/* ---- Declaring ---- */

static void declare(struct manifest *manifest, const struct job *job, lsched_nanos delay) {
    manifest->declarations.items[manifest->declarations.count] = schedule_of(job, delay);
}

bool manifest_try_add(struct manifest *manifest, const struct job *job, lsched_nanos delay) {
    if (job->name != manifest->last_name ||
        manifest->declarations.count == manifest->declarations.capacity ||
        manifest->series.count == manifest->series.capacity ||
        manifest->sites.items[manifest->last_site].scheduler != job->scheduler)
        return false;
    declare(manifest, job, delay);
    return true;
}

static uint64_t key_of_site(const struct job *job) {
    return key_of_pair(hash_name(job), key_of_pointer(job->scheduler));
}

bool manifest_has_name(const struct manifest *manifest, const struct job *job) {
    return map_get(&manifest->site_by_key, key_of_site(job)) != 0;
}

void manifest_add(lua_State *L, struct manifest *manifest, const struct job *job,
                  lsched_nanos delay, int function) {
    struct site site = {job->scheduler, hash_name(job), 0, 0};
    uint64_t key = key_of_site(job);
    uint32_t known = map_get(&manifest->site_by_key, key);
    if (!known) {
        if (function) site.code = hash_function(L, function);
        known = vector_push(L, manifest->sites, site) + 1;
        *map_slot(L, &manifest->site_by_key, key) = known;
    }
    vector_reserve(L, manifest->declarations, 1);
    vector_reserve(L, manifest->series, 1);
    text_release(manifest->last_name);
    manifest->last_name = text_retain(job->name);
    manifest->last_site = known - 1;
    declare(manifest, job, delay);
}

static bool follows(const struct series *series, struct series next) {
    return series->site == next.site &&
           next.first_serial - series->first_serial == next.first - series->first;
}

void manifest_confirm(struct manifest *manifest, lsched_id id) {
    uint32_t count = manifest->series.count;
    struct series next = {id >> TASK_INDEX_BITS, manifest->declarations.count++,
                          manifest->last_site};
    if (count == 0 || !follows(&manifest->series.items[count - 1], next))
        manifest->series.items[manifest->series.count++] = next;
    manifest->sites.items[manifest->last_site].declarations++;
}

void manifest_free(struct manifest *manifest) {
    free(manifest->declarations.items);
    free(manifest->series.items);
    free(manifest->sites.items);
    map_free(&manifest->site_by_key);
    text_release(manifest->last_name);
    *manifest = (struct manifest){0};
}

/* ---- Finding the jobs ---- */

static uint64_t key_of_task(const struct scheduler *scheduler, uint64_t serial) {
    return key_of_pair(key_of_pointer(scheduler), serial);
}

static void list_jobs(struct scheduler *scheduler, void *jobs) {
    if (!scheduler->virtual_clock) lsched_each(scheduler->pool, job_list_add, jobs);
}

void roll_call_take(lua_State *L, struct roll_call *roll_call, const struct manifest *manifest,
                    struct host *host) {
    uint32_t count = manifest->declarations.count;
    roll_call->declared = allocate(L, (count + 1) * sizeof(struct job *));
    for (uint32_t i = 0; i < count; i++) {
        const struct series *series = series_of(manifest, i);
        uint64_t key = key_of_task(manifest->sites.items[series->site].scheduler,
                                   series->first_serial + i - series->first);
        *map_slot(L, &roll_call->by_id, key) = i + 1;
    }
    if (host) host_each_scheduler(host, list_jobs, &roll_call->jobs);
    if (roll_call->jobs.incomplete) raise_no_memory(L);
    for (size_t i = 0; i < roll_call->jobs.count; i++) {
        struct job *job = roll_call->jobs.entries[i].job;
        uint32_t place =
            map_get(&roll_call->by_id, key_of_task(job->scheduler, job->id >> TASK_INDEX_BITS));
        if (place)
            roll_call->declared[place - 1] = job;
        else
            vector_push(L, roll_call->others, job);
    }
    map_free(&roll_call->by_id);
}

void roll_call_free(struct roll_call *roll_call) {
    job_list_free(&roll_call->jobs);
    free((void *)roll_call->declared);
    free((void *)roll_call->others.items);
    map_free(&roll_call->by_id);
    *roll_call = (struct roll_call){0};
}
