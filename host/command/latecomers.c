#include "command/latecomers.h"

#include "runtime/scheduler.h"

void latecomers_add(struct latecomers *latecomers, struct task_mark mark, struct job *job) {
    shareable_retain(&job->base);
    latecomers->items[latecomers->count++] = (struct latecomer){mark, job, .struck_off = false};
}

static void let_go(struct latecomer *latecomer) {
    if (latecomer->job) shareable_release(&latecomer->job->base);
    latecomer->job = NULL;
}

bool latecomers_strike_off(struct latecomers *latecomers, struct task_mark mark) {
    for (uint32_t i = 0; i < latecomers->count; i++) {
        struct latecomer *each = &latecomers->items[i];
        if (each->mark.name != mark.name) continue;
        let_go(each);
        return each->struck_off = true;
    }
    return false;
}

void latecomers_forget(struct latecomers *latecomers, const struct host *host) {
    for (uint32_t i = 0; i < latecomers->count; i++) {
        struct latecomer *each = &latecomers->items[i];
        if (each->job && (!host || each->job->scheduler->host == host)) let_go(each);
    }
}
