#include "host/job/job.h"

#include "host/base/arena.h"
#include "host/copy/copy.h"
#include "host/job/host.h"
#include "host/job/observer.h"

#include <stdlib.h>
#include <string.h>

const struct job_extra NO_EXTRA;

enum { WORD = sizeof(uint64_t), EXTRA_WORDS = sizeof NO_EXTRA / WORD };

static char *end_of(struct job *job) {
    return (char *)job->tail + (size_t)job->tail_words * WORD;
}

struct job *job_new(lua_State *L, struct arena *arena, struct state *home,
                    struct scheduler *scheduler, size_t values_size, bool with_extra) {
    size_t words =
        (values_size ? (values_size + WORD - 1) / WORD : 1) + (with_extra ? EXTRA_WORDS : 0);
    struct job *job = arena_allocate(arena, sizeof *job + words * WORD);
    if (!job) raise_no_memory(L);
    static const struct job BLANK = {.base = {.type = &JOB_TYPE, .references = 1},
                                     .placement = PLACE_UNDECIDED,
                                     .extra = (struct job_extra *)&NO_EXTRA};
    memcpy(job, &BLANK, sizeof *job);
    job->scheduler = scheduler;
    job->home = home;
    job->tail_words = (uint8_t)words;
    if (with_extra)
        atomic_init(&job->extra, memset(end_of(job) - sizeof NO_EXTRA, 0, sizeof NO_EXTRA));
    job->borrows = true;
    return job;
}

void job_own(struct job *job) {
    if (!job->borrows) return;
    job->borrows = false;
    shareable_retain(&job->scheduler->base);
}

struct job_extra *job_try_extra(struct job *job) {
    struct job_extra *known = job->extra;
    if (known != &NO_EXTRA) return known;
    struct job_extra *made = calloc(1, sizeof *made);
    if (!made || atomic_compare_exchange_strong(&job->extra, &known, made)) return made;
    free(made);
    return known;
}

struct job_extra *job_extra(lua_State *L, struct job *job) {
    struct job_extra *extra = job_try_extra(job);
    if (!extra) raise_no_memory(L);
    return extra;
}

static void empty_extra(struct job_extra *extra) {
    trigger_release(extra->trigger);
    text_release(extra->reason);
    text_release(extra->group);
    snapshot_release(extra->result);
    snapshot_release(extra->last_error);
}

void job_destroy(struct shareable *object) {
    struct job *job = (struct job *)object;
    text_release(job->name);
    snapshot_release(job->captures.snapshot); /* left only if scheduling it raised */
    free(job->options);
    if (job_has_extra(job)) {
        empty_extra(job->extra);
        if ((char *)(job->extra + 1) != end_of(job)) free(job->extra);
    }
    if (!job->borrows) shareable_release(&job->scheduler->base);
    arena_free(job, (size_t)(end_of(job) - (char *)job));
}

static void count_missed(void *data, uint64_t runs) {
    const struct job *job = data;
    job->extra->missed += runs;
    if (job->scheduler->run_stats) job->scheduler->host->setup.observer->missed(job, runs);
}

enum lsched_status job_schedule(struct job *job, const struct lsched_task *task) {
    struct task_links links = {job->extra->trigger, count_missed};
    return task_schedule(job->scheduler->pool, task, links, &job->id);
}

bool job_decide(struct job *job, enum outcome outcome) {
    uint8_t none = OUTCOME_NONE;
    if (!atomic_compare_exchange_strong(&job->outcome, &none, (uint8_t)outcome)) return false;
    if (outcome == OUTCOME_FAILED) job->scheduler->uncollected++;
    return true;
}

void job_collect(struct job *job) {
    if (!atomic_exchange(&job->collected, true)) job->scheduler->uncollected--;
}

/* ---- Captures ---- */

void job_set_captures(struct job *job, struct captures captures) {
    const struct node *root = snapshot_node(captures.snapshot, captures.root);
    job->captures = captures;
    job->wants_handle = root->kind != N_CLOSURE || root->code->reads_first;
}

int job_push_copy(lua_State *L, const struct job *job) {
    if (job->stage == STAGE_HOME) return 0;
    if (!copy_find(L, job->captures.snapshot, false)) copy_new(L, job->captures.snapshot);
    return lua_gettop(L);
}

void captures_drop(lua_State *L, struct captures *captures) {
    if (!captures->snapshot) return;
    if (L && captures->snapshot->users == 1) copy_drop(L, captures->snapshot, true);
    snapshot_release(captures->snapshot);
    *captures = (struct captures){0};
}

void job_drop_captures(lua_State *L, struct job *job) {
    captures_drop(L, &job->captures);
    if (job->extra->copy_epoch) job->extra->copy_epoch = 0;
}

/* ---- Lists ---- */

void job_list_add(void *context, void *data, bool running) {
    struct job_list *list = context;
    if (list->count == list->capacity) {
        size_t capacity = list->capacity * 2 + 16;
        struct job_entry *entries = realloc(list->entries, capacity * sizeof *entries);
        if (!entries) {
            list->incomplete = true;
            return;
        }
        list->entries = entries;
        list->capacity = capacity;
    }
    shareable_retain(data);
    list->entries[list->count++] = (struct job_entry){data, running};
}

void job_list_free(struct job_list *list) {
    for (size_t i = 0; i < list->count; i++) shareable_release(&list->entries[i].job->base);
    free(list->entries);
    *list = (struct job_list){0};
}
