#include "host/job/scheduler.h"

#include <stdlib.h>

static void free_scheduler(struct shareable *object) {
    pthread_mutex_destroy(&((struct scheduler *)object)->configuring);
    free(object);
}

const struct shareable_type SCHEDULER_TYPE = {
    .name = "scheduler", .user_values = 1, .destroy = free_scheduler};

enum lsched_state scheduler_status(struct scheduler *scheduler) {
    enum lsched_state state = lsched_state(scheduler->pool);
    bool owes_hook =
        hooks_have(&scheduler->hooks, HOOK_ON_TERMINATED) && !scheduler->termination_announced;
    return state == LSCHED_TERMINATED && owes_hook ? LSCHED_SHUTDOWN : state;
}

const struct shareable *scheduler_for_placement(const struct scheduler *scheduler) {
    const struct hooks *hooks = &scheduler->hooks;
    return hooks_have(hooks, HOOK_DECORATE) || hooks_have(hooks, HOOK_ON_REJECT) ? NULL
                                                                                 : &scheduler->base;
}

void host_each_scheduler(struct host *host, void (*visit)(struct scheduler *, void *),
                         void *context) {
    struct scheduler *visited = NULL;
    for (;;) {
        pthread_mutex_lock(&host->lock);
        struct scheduler *next = visited ? visited->next : host->schedulers;
        if (next) shareable_retain(&next->base);
        pthread_mutex_unlock(&host->lock);
        if (visited) shareable_release(&visited->base);
        if (!(visited = next)) return;
        visit(visited, context);
    }
}

bool host_is_running_jobs(struct host *host) {
    bool running = false;
    pthread_mutex_lock(&host->lock);
    for (struct scheduler *each = host->schedulers; each; each = each->next)
        running |= lsched_stats(each->pool).active > 0;
    pthread_mutex_unlock(&host->lock);
    return running;
}
