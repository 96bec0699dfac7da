#include "command/succession.h"

#include "command/latecomers.h"
#include "command/pairing.h"
#include "nanos.h"
#include "runtime/feed.h"
#include "runtime/host.h"
#include "runtime/interrupt.h"
#include "runtime/scheduler.h"

#include <stdlib.h>

/* A run is looked at again after a twentieth of the time that it has been waited for. */
#define SHORTEST_LOOK LSCHED_MILLISECOND
#define LONGEST_LOOK (250 * LSCHED_MILLISECOND)
enum { LOOKS = 20 };

struct estate {
    VECTOR(struct legacy) legacies;
    index_vector running; /* has room for all */
    struct pairing late;
    lsched_nanos opened;
};

static struct estate estate;
static struct latecomers latecomers; /* of the current script */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void estate_free(struct estate *gone) {
    for (uint32_t i = 0; i < gone->legacies.count; i++)
        legacy_forget(&gone->legacies.items[i], NULL);
    free(gone->legacies.items);
    free(gone->running.items);
    pairing_free(&gone->late);
    *gone = (struct estate){0};
}

static struct job *retained(struct job *job) {
    if (job) shareable_retain(&job->base);
    return job;
}

/* ---- Planning, which may run out of memory and so changes nothing ---- */

struct plan {
    struct succession *succession;
    struct roll_call old, new;
    struct map waiting; /* heirs from the last reload that are still held, to their legacies */
    VECTOR(struct job *) passed_over;
    index_vector unmatched; /* of the new declarations */
    struct pairing pairing;
    struct estate estate;
};

static void add_legacy(lua_State *L, struct plan *plan, struct legacy legacy) {
    vector_reserve(L, plan->estate.legacies, 1);
    legacy.old = retained(legacy.old);
    vector_push(L, plan->estate.legacies, legacy);
}

/* An heir that never got to start is passed over, so that its script can close. */
static void add_old_task(lua_State *L, struct plan *plan, struct task_mark mark, struct job *job) {
    struct legacy legacy = {mark, job, .state = job ? LEGACY_RUNNING : LEGACY_ENDED};
    uint32_t waiting = job ? map_get(&plan->waiting, key_of_pointer(job)) : 0;
    if (waiting) {
        const struct legacy *earlier = &estate.legacies.items[waiting - 1];
        legacy.old = earlier->old;
        legacy.new_timing = earlier->new_timing;
        legacy.paused = earlier->paused || job->pauses > 0;
        legacy.owed = !earlier->final;
        vector_push(L, plan->passed_over, job);
    }
    add_legacy(L, plan, legacy);
}

/* The new script will declare again what the old one scheduled, but no job will be run again for
 * the sake of what it scheduled. A late one-shot has a legacy only as a latecomer. */
static void add_undeclared_task(lua_State *L, struct plan *plan, struct job *job) {
    if (job->kind == LSCHED_ONCE) return;
    if (job->born_in_job && !feed_of(job) && !map_get(&plan->waiting, key_of_pointer(job)))
        add_legacy(L, plan, (struct legacy){mark_of_job(job, 0), job, .state = LEGACY_LINGERING});
    else
        add_old_task(L, plan, mark_of_job(job, 0), job);
}

static void add_latecomer(lua_State *L, struct plan *plan, const struct latecomer *latecomer) {
    struct job *job = latecomer->job;
    if (job && map_get(&plan->waiting, key_of_pointer(job)))
        add_old_task(L, plan, latecomer->mark, job);
    else
        add_legacy(L, plan,
                   (struct legacy){latecomer->mark, job,
                                   .state = job ? LEGACY_LINGERING : LEGACY_ENDED,
                                   .owed = job && job->outcome == OUTCOME_NONE});
    plan->estate.legacies.items[plan->estate.legacies.count - 1].late = true;
}

/* Whether a legacy from the last reload is still open. The script that is now being replaced may
 * not have got as far as its latecomers. */
static bool carries_over(const struct legacy *legacy) {
    if (legacy->heir && legacy->heir->outcome == OUTCOME_NONE) return false;
    return legacy->old ||
           (legacy->late && !legacy->matched && nanos_now() - estate.opened < COMEBACK_LIMIT);
}

static void list_legacies(lua_State *L, struct plan *plan) {
    const struct manifest *manifest = plan->succession->old_manifest;
    for (uint32_t i = 0; i < estate.legacies.count; i++) {
        const struct job *heir = estate.legacies.items[i].heir;
        if (heir) *map_slot(L, &plan->waiting, key_of_pointer(heir)) = i + 1;
    }
    vector_reserve(L, plan->estate.legacies, manifest->declarations.count);
    for (uint32_t i = 0; i < manifest->declarations.count; i++)
        add_old_task(L, plan, manifest_mark(manifest, i), plan->old.declared[i]);
    for (uint32_t i = 0; i < plan->old.others.count; i++)
        add_undeclared_task(L, plan, plan->old.others.items[i]);
    for (uint32_t i = 0; i < latecomers.count; i++)
        if (!latecomers.items[i].struck_off) add_latecomer(L, plan, &latecomers.items[i]);
    for (uint32_t i = 0; i < estate.legacies.count; i++) {
        const struct legacy *each = &estate.legacies.items[i];
        if (carries_over(each))
            add_legacy(L, plan,
                       (struct legacy){each->mark, each->old, .state = each->state,
                                       .owed = each->late && each->owed, .late = each->late});
    }
}

/* Each declared task of the new script becomes an heir, or stays in `plan->new.declared`. */
static void match_heirs(lua_State *L, struct plan *plan) {
    const struct manifest *manifest = plan->succession->new_manifest;
    struct legacy *legacies = plan->estate.legacies.items;
    uint32_t count = manifest->declarations.count, free_legacies = plan->estate.legacies.count;
    vector_reserve(L, plan->unmatched, count);
    uint32_t *unmatched = plan->unmatched.items;
    for (uint32_t i = 0; i < count; i++) unmatched[i] = i;

    for (enum likeness like = 0; like < LIKENESS_COUNT && count && free_legacies; like++) {
        pairing_build(L, &plan->pairing, like, legacies, plan->estate.legacies.count);
        uint32_t left = 0;
        for (uint32_t i = 0; i < count; i++) {
            struct task_mark mark = manifest_mark(manifest, unmatched[i]);
            struct legacy *legacy = pairing_match(&plan->pairing, legacies, mark, !mark.code);
            if (!legacy) {
                unmatched[left++] = unmatched[i];
                continue;
            }
            legacy->heir = retained(plan->new.declared[unmatched[i]]);
            plan->new.declared[unmatched[i]] = NULL;
            free_legacies--;
        }
        count = left;
        pairing_free(&plan->pairing);
    }
}

static int make_plan(lua_State *L) {
    struct plan *plan = lua_touserdata(L, 1);
    const struct succession *succession = plan->succession;
    roll_call_take(L, &plan->old, succession->old_manifest, succession->old_host);
    roll_call_take(L, &plan->new, succession->new_manifest, succession->new_host);
    list_legacies(L, plan);
    match_heirs(L, plan);
    vector_reserve(L, plan->estate.running, plan->estate.legacies.count);
    return 0;
}

static void plan_free(struct plan *plan) {
    roll_call_free(&plan->old);
    roll_call_free(&plan->new);
    map_free(&plan->waiting);
    free((void *)plan->passed_over.items);
    free(plan->unmatched.items);
    pairing_free(&plan->pairing);
    estate_free(&plan->estate);
}

/* ---- Switching, which cannot fail ---- */

/* A script that is parked in sched.run is broken off when that returns. */
static void retire(struct host *host) {
    host->standing = STANDING_RETIRED;
    if (!host->root.parked) interrupt_script(&host->root);
}

static void note_left(struct succession *succession, const struct job *job) {
    if (succession->left++ == 0) succession->left_name = text_retain(job->name);
}

static void count(struct succession *succession, const struct legacy *legacy) {
    bool ended = legacy->state == LEGACY_ENDED;
    if (legacy->state == LEGACY_LINGERING && !legacy->late && legacy->old->outcome == OUTCOME_NONE)
        note_left(succession, legacy->old);
    else if (!legacy->matched)
        succession->removed += legacy->state == LEGACY_STOPPED;
    else if (legacy->heir && ended && legacy->final)
        succession->finished++;
    else if (legacy->heir)
        ++*(ended || legacy->new_timing ? &succession->added : &succession->kept);
}

static bool may_find_heir(const struct legacy *legacy) {
    if (legacy->late) return !legacy->matched;
    if (legacy->state == LEGACY_LINGERING) return legacy->old->outcome == OUTCOME_NONE;
    return !legacy->matched && legacy->state != LEGACY_ENDED &&
           !(legacy->mark.schedule & TRAIT_ONCE);
}

static void watch_if_running(struct legacy *legacy) {
    if (legacy->state != LEGACY_RUNNING || legacy->watched) return;
    legacy->watched = true;
    estate.running.items[estate.running.count++] = (uint32_t)(legacy - estate.legacies.items);
}

/* Keeps only the legacies that are still of use. */
static void settle_all(struct succession *succession) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < estate.legacies.count; i++) {
        struct legacy *legacy = &estate.legacies.items[i];
        count(succession, legacy);
        legacy_settle(legacy);
        succession->awaits_late_heirs |= may_find_heir(legacy);
        if (legacy->state == LEGACY_RUNNING || may_find_heir(legacy)) {
            estate.legacies.items[kept] = *legacy;
            watch_if_running(&estate.legacies.items[kept++]);
        } else {
            legacy_forget(legacy, NULL);
        }
    }
    struct legacy *fewer = realloc(estate.legacies.items, (kept + 1) * sizeof *fewer);
    if (fewer) estate.legacies.items = fewer;
    estate.legacies.count = estate.legacies.capacity = kept;
}

static int index_for_late_heirs(lua_State *L) {
    pairing_build(L, &estate.late, LIKE_NAME, estate.legacies.items, estate.legacies.count);
    return 0;
}

/* The old tasks are held before their script is broken off, since that may cancel some; and they
 * are cancelled after, since the script may be waiting for one. */
static void carry_out(struct plan *plan) {
    struct succession *succession = plan->succession;
    estate_free(&estate);
    estate = plan->estate;
    estate.opened = nanos_now();
    plan->estate = (struct estate){0};
    latecomers_forget(&latecomers, NULL);
    latecomers.count = 0;

    for (uint32_t i = 0; i < estate.legacies.count; i++) legacy_hold(&estate.legacies.items[i]);
    if (succession->old_host) retire(succession->old_host);
    succession->new_host->standing = STANDING_CURRENT;
    for (uint32_t i = 0; i < plan->passed_over.count; i++)
        job_cancel(plan->passed_over.items[i], false);
    settle_all(succession);

    for (uint32_t i = 0; i < succession->new_manifest->declarations.count; i++) {
        if (!plan->new.declared[i]) continue;
        heir_release(plan->new.declared[i]);
        succession->added++;
    }
    for (uint32_t i = 0; i < plan->old.others.count; i++) {
        const struct job *job = plan->old.others.items[i];
        if (job->kind == LSCHED_ONCE && !job->running_in) note_left(succession, job);
    }
}

bool succession_switch(struct succession *succession) {
    struct state *root = &succession->new_host->root;
    struct plan plan = {.succession = succession};
    pthread_mutex_lock(&lock);
    bool planned = state_protect(root, make_plan, &plan, 0);
    if (planned) carry_out(&plan);
    if (!planned || !state_protect(root, index_for_late_heirs, NULL, 0)) lua_pop(root->L, 1);
    pthread_mutex_unlock(&lock);
    plan_free(&plan);
    return planned;
}

/* ---- Afterwards ---- */

static void adopt(struct legacy *legacy, struct job *heir) {
    legacy->heir = retained(heir);
    legacy->new_timing |=
        legacy->state == LEGACY_STOPPED && nanos_now() - estate.opened > COMEBACK_LIMIT;
    legacy_hold(legacy);
    legacy_settle(legacy);
    watch_if_running(legacy);
}

enum lsched_status succession_schedule(const struct manifest *manifest, struct job *job,
                                       struct lsched_task task, struct declaration declaration) {
    struct task_mark mark = mark_of_job(job, declaration.delay);
    enum lsched_status status = heir_schedule(job, task);
    if (status != LSCHED_OK) return status;
    pthread_mutex_lock(&lock);
    bool may_inherit = job->scheduler->host->standing == STANDING_CURRENT &&
                       (declaration.named || !job->born_in_job);
    if (may_inherit && job->kind == LSCHED_ONCE) {
        may_inherit =
            !manifest_has_name(manifest, job) && !latecomers_strike_off(&latecomers, mark);
        if (may_inherit) latecomers_add(&latecomers, mark, job);
    }
    struct legacy *legacy =
        may_inherit ? pairing_match(&estate.late, estate.legacies.items, mark, declaration.named)
                    : NULL;
    if (legacy)
        adopt(legacy, job);
    else
        heir_release(job);
    pthread_mutex_unlock(&lock);
    return status;
}

void succession_strike_off(const struct job *job) {
    pthread_mutex_lock(&lock);
    if (job->scheduler->host->standing == STANDING_CURRENT)
        latecomers_strike_off(&latecomers, mark_of_job(job, 0));
    pthread_mutex_unlock(&lock);
}

static void settle_running(void) {
    uint32_t still = 0;
    for (uint32_t i = 0; i < estate.running.count; i++) {
        struct legacy *legacy = &estate.legacies.items[estate.running.items[i]];
        legacy_hold(legacy);
        legacy_settle(legacy);
        legacy->watched = legacy->state == LEGACY_RUNNING;
        if (legacy->watched) estate.running.items[still++] = estate.running.items[i];
    }
    estate.running.count = still;
}

lsched_nanos succession_advance(void) {
    pthread_mutex_lock(&lock);
    settle_running();
    lsched_nanos now = nanos_now(), pause = SHORTEST_LOOK + (now - estate.opened) / LOOKS;
    lsched_nanos next = estate.running.count ? now + nanos_min(pause, LONGEST_LOOK) : LSCHED_NEVER;
    pthread_mutex_unlock(&lock);
    return next;
}

void succession_forget(const struct host *host) {
    pthread_mutex_lock(&lock);
    for (uint32_t i = 0; i < estate.legacies.count; i++)
        legacy_forget(&estate.legacies.items[i], host);
    latecomers_forget(&latecomers, host);
    settle_running();
    pthread_mutex_unlock(&lock);
}
