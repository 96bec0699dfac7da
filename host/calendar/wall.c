#include "calendar/wall.h"

#include "calendar/appointment.h"
#include "nanos.h"
#include "runtime/host.h"
#include "runtime/log.h"
#include "runtime/scheduler.h"

#include <errno.h>
#include <signal.h>

/* How far the origin may be from the truth, which is how late it can make a start. */
#define TOLERANCE (20 * LSCHED_MICROSECOND)
enum { MEASUREMENTS = 4 };

/* ---- Reading ---- */

/* The two clocks cannot be read at one instant, so the true origin is known only within bounds. */
static epoch_micros real_origin(struct wall *wall) {
    for (int attempt = 1;; attempt++) {
        lsched_nanos before = nanos_now(), real = nanos_read(CLOCK_REALTIME), after = nanos_now();
        epoch_micros known = wall->origin;
        lsched_nanos nanos = known * LSCHED_MICROSECOND;
        if (nanos <= real - before && nanos >= real - after - TOLERANCE) return known;
        if (after - before > TOLERANCE / 2 && attempt < MEASUREMENTS) continue;
        epoch_micros measured = floor_divide(real - after, LSCHED_MICROSECOND);
        wall->origin = measured;
        wall->changes++;
        return measured;
    }
}

struct moment wall_read(struct scheduler *scheduler) {
    epoch_micros origin =
        scheduler->virtual_clock ? scheduler->virtual_origin : real_origin(&scheduler->host->wall);
    lsched_nanos now = lsched_now(scheduler->pool);
    return (struct moment){origin, origin + now / LSCHED_MICROSECOND, now};
}

lsched_nanos wall_deadline(struct moment moment, epoch_micros time) {
    if (time <= moment.time) return moment.now;
    if (time == CIVIL_NEVER || time - moment.origin >= LSCHED_NEVER / LSCHED_MICROSECOND)
        return LSCHED_NEVER;
    return (time - moment.origin) * LSCHED_MICROSECOND;
}

/* ---- When it is set ---- */

static void list_if_on_calendar(void *list, void *job, bool running) {
    if (appointment_of(job)) job_list_add(list, job, running);
}

static void plan_again(struct scheduler *scheduler) {
    struct job_list jobs = {0};
    lsched_each(scheduler->pool, list_if_on_calendar, &jobs);
    for (size_t i = 0; i < jobs.count; i++) appointment_notice_clock(jobs.entries[i].job);
    if (jobs.incomplete)
        log_format(&scheduler->host->setup, LSCHED_LOG_ERROR, NULL,
                   "not enough memory to follow a change of the wall clock");
    job_list_free(&jobs);
}

void wall_set_virtual(struct scheduler *scheduler, epoch_micros time) {
    scheduler->virtual_origin = time - lsched_now(scheduler->pool) / LSCHED_MICROSECOND;
    plan_again(scheduler);
}

static void follow_real_clock(struct scheduler *scheduler, void *unused) {
    (void)unused;
    if (!scheduler->virtual_clock) plan_again(scheduler);
}

static void *keep_watch(void *data) {
    struct host *host = data;
    struct wall *wall = &host->wall;
    platform_name_thread("sched-clock");
    while (steps_await(&wall->steps) && !wall->stopping) {
        real_origin(wall);
        uint64_t changes = wall->changes;
        if (changes != wall->followed) host_each_scheduler(host, follow_real_clock, NULL);
        wall->followed = changes;
    }
    if (!wall->stopping)
        log_format(&host->setup, LSCHED_LOG_ERROR, NULL, "cannot watch the wall clock any longer");
    return NULL;
}

static int start_thread(struct host *host) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&host->wall.watcher, NULL, keep_watch, host);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static int start_watching(struct host *host) {
    if (!steps_open(&host->wall.steps)) return errno;
    int error = start_thread(host);
    if (error) steps_close(&host->wall.steps);
    host->wall.watched = !error;
    return error;
}

int wall_watch(struct host *host) {
    if (host->wall.watched) return 0;
    pthread_mutex_lock(&host->lock);
    int error = host->wall.watched ? 0 : start_watching(host);
    pthread_mutex_unlock(&host->lock);
    return error;
}

void wall_stop_watching(struct host *host) {
    struct wall *wall = &host->wall;
    if (!wall->watched) return;
    wall->stopping = true;
    steps_interrupt(&wall->steps);
    pthread_join(wall->watcher, NULL);
    steps_close(&wall->steps);
}
