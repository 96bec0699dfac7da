#include "core/api/pool_calendar.h"

#include "core/api/error.h"
#include "core/api/modules.h"
#include "core/io/clock_change.h"
#include "core/pool/pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct pool_calendar {
    struct pool_extension base;
    pthread_mutex_t lock; /* guards the rest */
    struct calendar calendar;
    struct io *io;
    struct clock_watch watch;
};

static void destroy(struct pool_extension *extension) {
    struct pool_calendar *self = (struct pool_calendar *)extension;
    clock_watch_stop(&self->watch);
    io_free(self->io);
    api_free_calendar(self->calendar);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

/* NULL if out of memory. */
static struct pool_calendar *lock(lsched *pool) {
    pthread_mutex_lock(&pool->lock);
    struct pool_calendar *self = (struct pool_calendar *)pool->extension;
    if (!self && (self = malloc(sizeof *self))) {
        *self = (struct pool_calendar){{destroy}, .lock = PTHREAD_MUTEX_INITIALIZER};
        pool->extension = &self->base;
    }
    pthread_mutex_unlock(&pool->lock);
    if (self) pthread_mutex_lock(&self->lock);
    return self;
}

enum lsched_status pool_calendar_load(lsched *pool, struct calendar *calendar) {
    struct pool_calendar *self = lock(pool);
    if (!self) return error_note(LSCHED_NO_MEMORY);
    bool loaded = api_load_calendar(&self->calendar);
    *calendar = self->calendar;
    pthread_mutex_unlock(&self->lock);
    return loaded ? LSCHED_OK : LSCHED_UNAVAILABLE;
}

static void on_clock_change(void *pool) {
    triggers_notice_clock(pool);
}

enum lsched_status pool_calendar_watch_clock(lsched *pool) {
    if (pool->virtual_clock) return LSCHED_OK;
    struct pool_calendar *self = lock(pool);
    if (!self) return error_note(LSCHED_NO_MEMORY);
    if (!self->io) self->io = io_new();
    int error =
        self->io ? clock_watch_start(&self->watch, self->io, on_clock_change, pool) : ENOMEM;
    pthread_mutex_unlock(&self->lock);
    if (!error) return LSCHED_OK;
    return error_explain(error == ENOMEM ? LSCHED_NO_MEMORY : LSCHED_NO_THREAD,
                         "cannot watch the wall clock: %s", strerror(error));
}
