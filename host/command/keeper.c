#include "command/keeper.h"

#include "command/edition.h"
#include "command/load.h"
#include "command/logger.h"
#include "command/notify.h"
#include "command/signals.h"
#include "command/succession.h"
#include "nanos.h"
#include "runtime/scheduler.h"
#include "status/status.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum stopping { STOPPING_NOT, STOPPING_GENTLY, STOPPING_BY_FORCE };

/* An edition, as the keeper sees it. */
struct post {
    struct edition edition; /* first, so that it leads here */
    struct post *next;
    struct host *host; /* NULL unless it is open */
    pthread_t thread;  /* the first edition runs on the main thread */
    bool loaded, ended;
    bool abandoned; /* it was on trial, and has been given up */
};

/* `lock` guards all of this and the posts, and is taken before the estate's. */
static struct {
    const struct invocation *invocation;
    pthread_mutex_t lock;
    struct post first, *posts;
    struct post *current; /* outlives its thread, for the sake of its manifest */
    struct post *trial;   /* or NULL */
    struct stores stores;
    bool reload_wanted, failed, must_stop;
    enum stopping stopping;
    lsched_nanos stop_harder_at;
} keeper = {.lock = PTHREAD_MUTEX_INITIALIZER, .stores.lock = PTHREAD_MUTEX_INITIALIZER};

static void unlock_and_wake(void) {
    pthread_mutex_unlock(&keeper.lock);
    signals_wake();
}

/* ---- Reloading. Under the lock. ---- */

static void refuse_reload(const char *why) {
    logger_note(LSCHED_LOG_ERROR, "cannot reload, so the tasks stay as they were: %s", why);
    status_note_reload(why);
    notify_ready("The last reload failed; see the log");
}

static void abandon_trial(const char *why) {
    struct post *trial = keeper.trial;
    keeper.trial = NULL;
    trial->abandoned = true;
    if (trial->host) script_stop(trial->host, true);
    if (why) refuse_reload(why);
}

static void report_reload(const struct succession *result) {
    logger_note(LSCHED_LOG_INFO, "reloaded: %u kept, %u new, %u removed, %u already finished",
                result->kept, result->added, result->removed, result->finished);
    if (result->left)
        logger_note(
            LSCHED_LOG_WARNING,
            "%u task%s scheduled after loading, such as \"%s\", will go on with the old code",
            result->left, result->left == 1 ? "" : "s", result->left_name->bytes);
}

static bool switch_to(struct post *trial) {
    struct post *old = keeper.current;
    struct succession succession = {&old->edition.manifest, &trial->edition.manifest, old->host,
                                    .new_host = trial->host};
    if (!succession_switch(&succession)) {
        abandon_trial(lsched_strerror(LSCHED_NO_MEMORY));
        return false;
    }
    manifest_free(&old->edition.manifest);
    trial->edition.awaits_late_heirs = succession.awaits_late_heirs;
    keeper.current = trial;
    keeper.trial = NULL;
    status_note_reload(NULL);
    report_reload(&succession);
    text_release(succession.left_name);
    return true;
}

/* ---- On an edition's thread ---- */

static void on_opened(struct edition *edition, struct host *host) {
    struct post *post = (struct post *)edition;
    pthread_mutex_lock(&keeper.lock);
    post->host = host;
    if (keeper.stopping || post->abandoned) script_stop(host, false);
    pthread_mutex_unlock(&keeper.lock);
}

static bool on_loaded(struct edition *edition) {
    struct post *post = (struct post *)edition;
    pthread_mutex_lock(&keeper.lock);
    bool loaded = post->loaded = post == keeper.trial ? switch_to(post) : !post->abandoned;
    if (loaded && !keeper.stopping) notify_ready("Running");
    bool keeper_has_work = edition->on_trial || keeper.reload_wanted;
    pthread_mutex_unlock(&keeper.lock);
    if (keeper_has_work) signals_wake();
    return loaded;
}

static void on_failed(void *edition, const char *why) {
    struct post *post = edition;
    pthread_mutex_lock(&keeper.lock);
    if (post == keeper.trial)
        abandon_trial(why);
    else if (!post->abandoned)
        logger_complain("%s", why);
    keeper.must_stop |= post == keeper.current && keeper.posts->next;
    unlock_and_wake();
}

static void on_closing(struct edition *edition) {
    struct post *post = (struct post *)edition;
    pthread_mutex_lock(&keeper.lock);
    succession_forget(post->host);
    post->host = NULL;
    pthread_mutex_unlock(&keeper.lock);
}

static void *serve(void *data) {
    struct post *post = data;
    bool succeeded = edition_run(&post->edition);
    pthread_mutex_lock(&keeper.lock);
    keeper.failed |= !succeeded && !post->abandoned;
    bool outlived = post != keeper.current;
    pthread_mutex_unlock(&keeper.lock);
    /* The next edition's threads allocate from other arenas, and would leave this memory unused. */
    if (outlived) malloc_trim(0);

    pthread_mutex_lock(&keeper.lock);
    post->ended = true;
    unlock_and_wake();
    return NULL;
}

/* ---- On the keeper's thread, under the lock ---- */

static void add_post(struct post *post, bool on_trial) {
    static const struct edition_events EVENTS = {on_opened, on_loaded, on_failed, on_closing};
    *post =
        (struct post){.edition = {.invocation = keeper.invocation,
                                  .events = &EVENTS,
                                  .stores = &keeper.stores,
                                  .on_trial = on_trial,
                                  .repeatable = on_trial || load_is_repeatable(keeper.invocation),
                                  .began = nanos_now()},
                      .next = keeper.posts};
    keeper.posts = post;
}

static const char *start_trial(void) {
    if (keeper.current->edition.overran)
        return "the running script never finished loading; have it call sched.sleep or sched.poll";
    if (!keeper.current->edition.repeatable || !load_is_repeatable(keeper.invocation))
        return "the script came from standard input or a pipe, and cannot be read again";
    struct post *post = malloc(sizeof *post);
    if (!post) return lsched_strerror(LSCHED_NO_MEMORY);
    add_post(post, true);
    if (pthread_create(&post->thread, NULL, serve, post) == 0) {
        keeper.trial = post;
        return NULL;
    }
    keeper.posts = post->next;
    free(post);
    return "no thread can be started for the new script";
}

/* Signals that come during a load add up to one more, as the file may have changed since. */
static void reload_if_wanted(void) {
    if (keeper.trial && nanos_now() >= keeper.trial->edition.began + LOAD_LIMIT)
        abandon_trial("the script neither ended nor waited within 30 s");
    if (!keeper.reload_wanted || keeper.stopping || keeper.trial || !keeper.current->loaded) return;
    keeper.reload_wanted = false;
    notify_reloading();
    const char *problem = start_trial();
    if (problem) refuse_reload(problem);
}

static _Noreturn void exit_without_stuck_runs(void) {
    for (const struct post *post = keeper.posts; post; post = post->next) {
        if (!post->host) continue;
        host_report_stuck(post->host);
        host_kill_programs(post->host);
    }
    if (ftrylockfile(stdout) == 0) fflush(stdout);
    status_abandon();
    logger_close(LSCHED_SECOND);
    _exit(STATUS_FAILURE);
}

static void stop_harder(void) {
    if (keeper.stopping == STOPPING_BY_FORCE) exit_without_stuck_runs();
    bool by_force = ++keeper.stopping == STOPPING_BY_FORCE;
    const struct host *host = keeper.current->host;
    lsched_nanos grace = host ? host->default_scheduler->grace : keeper.invocation->grace;
    keeper.stop_harder_at = nanos_after(nanos_now(), by_force ? SCRIPT_LAST_CHANCE : grace);
    keeper.failed |= by_force;
    if (by_force)
        logger_note(LSCHED_LOG_WARNING, "interrupting the runs that are still in progress");
    if (keeper.trial) abandon_trial(NULL);
    for (const struct post *post = keeper.posts; post; post = post->next)
        if (post->host) script_stop(post->host, by_force);
    if (!by_force) notify_stopping();
}

static void dismiss(struct post *post) {
    manifest_free(&post->edition.manifest);
    if (post == &keeper.first) return;
    pthread_join(post->thread, NULL);
    free(post);
}

/* False once all have ended. */
static bool dismiss_ended(void) {
    bool busy = false;
    for (struct post **link = &keeper.posts, *post; (post = *link);) {
        if (post->ended && post != keeper.current) {
            *link = post->next;
            dismiss(post);
        } else {
            busy |= !post->ended;
            link = &post->next;
        }
    }
    return busy;
}

static lsched_nanos answer(struct requests requests) {
    if (keeper.stopping ? nanos_now() >= keeper.stop_harder_at : keeper.must_stop) stop_harder();
    while (requests.stops-- > 0) stop_harder();
    keeper.reload_wanted |= requests.reload;
    if (requests.reload && !keeper.current->loaded && !keeper.stopping)
        logger_note(LSCHED_LOG_INFO,
                    "the script is still loading, and will be reloaded after that");
    reload_if_wanted();

    lsched_nanos next = succession_advance();
    if (keeper.trial) next = nanos_min(next, keeper.trial->edition.began + LOAD_LIMIT);
    return keeper.stopping ? nanos_min(next, keeper.stop_harder_at) : next;
}

static void *keep_watch(void *unused) {
    platform_name_thread("sched-signals");
    lsched_nanos deadline = LSCHED_NEVER;
    for (bool busy = true; busy;) {
        struct requests requests = signals_await(nanos_min(deadline, notify_alive()));
        pthread_mutex_lock(&keeper.lock);
        if ((busy = dismiss_ended())) deadline = answer(requests);
        pthread_mutex_unlock(&keeper.lock);
    }
    return unused;
}

bool keeper_run(const struct invocation *invocation) {
    keeper.invocation = invocation;
    add_post(keeper.current = &keeper.first, false);
    signals_catch();
    pthread_t thread;
    int error = pthread_create(&thread, NULL, keep_watch, NULL);
    if (error) {
        logger_complain("cannot start a thread for signals: %s", strerror(error));
        return false;
    }
    serve(&keeper.first);
    pthread_join(thread, NULL);
    status_abandon(); /* from here on a signal kills */
    signals_release();
    if (!keeper.stopping) notify_stopping();
    dismiss(keeper.current);
    return !keeper.failed;
}
