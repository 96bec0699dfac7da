#include "host/job/late_warnings.h"

#include "core/base/hash.h"
#include "core/base/nanos.h"
#include "host/job/host.h"
#include "host/job/scheduler.h"
#include "host/vm/log.h"

#define FULL_POOL_WARNING_INTERVAL (60 * LSCHED_SECOND)

enum { MAX_REASONS_TOLD = 64 };

/* ---- Behind other jobs ---- */

struct reasons_told {
    struct extension base;
    uint64_t hashes[MAX_REASONS_TOLD];
};

static const struct extension_type REASONS_TOLD = {.size = sizeof(struct reasons_told)};

/* True once for each reason, until there have been more than anyone would read. */
static bool is_news(struct host *host, const struct text *reason) {
    struct reasons_told *told = host_extension(host, &REASONS_TOLD);
    if (!told) return false;
    uint64_t hash = hash_bytes(reason->bytes, reason->length);
    pthread_mutex_lock(&told->base.lock);
    int i = 0;
    while (i < MAX_REASONS_TOLD && told->hashes[i] && told->hashes[i] != hash) i++;
    bool news = i < MAX_REASONS_TOLD && !told->hashes[i];
    if (news) told->hashes[i] = hash;
    pthread_mutex_unlock(&told->base.lock);
    return news;
}

void recent_runs_clear(struct recent_runs *recent) {
    for (int i = 0; i < BACKLOGS; i++) text_release(recent->backlogs[i].last_name);
    *recent = (struct recent_runs){0};
}

static void note_turn(struct recent_runs *recent, const struct job *job,
                      const struct lsched_run *run) {
    struct backlog *backlog = &recent->backlogs[job->extra->turns % BACKLOGS];
    if (backlog->turns != job->extra->turns || run->due > backlog->last_stop) {
        text_release(backlog->last_name);
        *backlog = (struct backlog){job->extra->turns, .since = run->started};
    }
    if (recent->last_stop > run->started) backlog->spent += recent->last_stop - run->started;
    backlog->last_stop = recent->last_stop;
    backlog->last_id = job->id;
    if (backlog->spent < HOLD_UP_LIMIT || backlog->last_name == job->name) return;
    text_release(backlog->last_name);
    backlog->last_name = text_retain(job->name);
}

void late_warnings_note_run(const struct state *state, const struct job *job,
                            const struct lsched_run *run) {
    struct recent_runs *recent = state->recent_runs;
    if (run->started - recent->last_stop > PLAINLY_LATE) recent->busy_since = run->started;
    recent->last_stop = nanos_coarse();
    recent->last_id = job->id;
    if (job->extra->turns) note_turn(recent, job, run);
}

static void check_turn(struct recent_runs *recent, const struct job *job,
                       const struct lsched_run *run) {
    const struct job_extra *extra = job->extra;
    struct backlog *backlog = &recent->backlogs[extra->turns % BACKLOGS];
    lsched_nanos before_due = run->due > backlog->since ? run->due - backlog->since : 0;
    if (backlog->turns != extra->turns || backlog->spent - before_due < HOLD_UP_LIMIT ||
        backlog->last_id == job->id || backlog->told == (uintptr_t)extra->reason)
        return;
    backlog->told = (uintptr_t)extra->reason;
    if (!is_news(job->scheduler->host, extra->reason)) return;
    /* Another reason must cost another second, or one backlog could fill the log. */
    backlog->since = run->started;
    backlog->spent = 0;
    log_printf(
        &job->scheduler->host->setup, LSCHED_LOG_WARNING, job->name,
        "was held up for %.1f s by jobs such as \"%s\"; it takes turns with them %s because "
        "%s.\n%s",
        nanos_to_seconds(run->started - run->due), backlog->last_name->bytes,
        job->placement == PLACE_HOME ? "at home" : "on one worker", extra->reason->bytes,
        extra->holds_immovable
            ? "Give each worker its own with sched.per_worker, or keep it at home and submit "
              "only the slow call."
            : "Keep that state in sched.shared, or keep it at home and submit only the slow "
              "call.");
}

/* Any idle worker would have taken the job, so if this one was busy all along, so were they. */
static void check_pool(const struct recent_runs *recent, const struct job *job,
                       const struct lsched_run *run) {
    struct scheduler *scheduler = job->scheduler;
    lsched_nanos warned = scheduler->warned_of_full_pool_at;
    if (run->started - recent->last_stop > PLAINLY_LATE || recent->last_id == job->id ||
        run->started - recent->busy_since < HOLD_UP_LIMIT ||
        (warned && run->started - warned < FULL_POOL_WARNING_INTERVAL) ||
        !atomic_compare_exchange_strong(&scheduler->warned_of_full_pool_at, &warned, run->started))
        return;
    struct lsched_config config = lsched_get_config(scheduler->pool);
    bool can_grow = lsched_stats(scheduler->pool).workers < config.max_workers;
    log_printf(&scheduler->host->setup, LSCHED_LOG_WARNING, job->name,
               can_grow ? "started %.1f s late because every worker was busy.\nJobs are computing "
                          "on all %d workers; give them less to do, or more cores."
                        : "started %.1f s late because every worker was busy.\nIf jobs block, "
                          "raise `workers` (now %d), or use sched.sleep and sched.exec, which hold "
                          "no worker.",
               nanos_to_seconds(run->started - run->due),
               can_grow || config.workers > config.max_workers ? config.workers
                                                               : (int)config.max_workers);
}

void late_warnings_check_start(const struct state *state, const struct job *job,
                               const struct lsched_run *run) {
    if (run->started - run->due < HOLD_UP_LIMIT || job->scheduler->virtual_clock) return;
    if (job->placement == PLACE_ANY)
        check_pool(state->recent_runs, job, run);
    else if (job->extra->turns)
        check_turn(state->recent_runs, job, run);
}

/* ---- By the script ---- */

struct search {
    const struct state *root;
    struct text *name;
    lsched_id id;
};

static void find_oldest_at_home(void *context, void *data, bool running) {
    struct search *search = context;
    const struct job *job = data;
    if (running || job->home != search->root || job->stage > STAGE_HOME) return;
    if (search->name && search->id < job->id) return;
    text_release(search->name);
    search->name = text_retain(job->name);
    search->id = job->id;
}

static void warn_of_busy_script(struct scheduler *scheduler) {
    struct search search = {.root = scheduler->host->root};
    lsched_each(scheduler->pool, find_oldest_at_home, &search);
    if (search.name)
        log_printf(
            &scheduler->host->setup, LSCHED_LOG_WARNING, search.name,
            "cannot start while the script is busy, because it captures the script's "
            "variables.\nCall sched.run, sched.sleep or sched.poll, or use on = \"worker\".");
    text_release(search.name);
}

static void look(void *data, struct lsched_run *run) {
    (void)run;
    struct scheduler *scheduler = data;
    bool overdue = lsched_home_due(scheduler->pool) <= nanos_now() - HOLD_UP_LIMIT;
    if (overdue && !scheduler->host->root->waits.parked &&
        scheduler->host->root->waits.count == scheduler->watched_waits) {
        /* Once for each stretch: the timer is armed again only after the next wait. */
        scheduler->warned_waits = scheduler->watched_waits + 1;
        warn_of_busy_script(scheduler);
    }
    scheduler->watch_at = LSCHED_NEVER;
    late_warnings_arm(scheduler);
}

void late_warnings_arm(struct scheduler *scheduler) {
    struct host *host = scheduler->host;
    uint64_t waits = host->root->waits.count;
    lsched_nanos due = lsched_home_due(scheduler->pool), armed = scheduler->watch_at;
    if (waits % 2 == 1 || due >= armed - 2 * HOLD_UP_LIMIT) return;
    if (scheduler->virtual_clock || host->closing || scheduler->warned_waits == waits + 1) return;

    lsched_nanos now = nanos_now(), at = nanos_after(due > now ? due : now, HOLD_UP_LIMIT);
    if (at >= armed - HOLD_UP_LIMIT ||
        !atomic_compare_exchange_strong(&scheduler->watch_at, &armed, at))
        return;
    scheduler->watched_waits = waits;
    struct lsched_task timer = {
        .fn = look, .data = scheduler, .release = shareable_release_data, .delay = at - now};
    lsched_id id = 0;
    shareable_retain(&scheduler->base);
    if (lsched_schedule(host->timers, &timer, &id) != LSCHED_OK)
        shareable_release(&scheduler->base);
    lsched_cancel(host->timers, atomic_exchange(&scheduler->watch, id));
}

void late_warnings_disarm(struct scheduler *scheduler) {
    lsched_cancel(scheduler->host->timers, atomic_exchange(&scheduler->watch, 0));
    scheduler->watch_at = LSCHED_NEVER;
}
