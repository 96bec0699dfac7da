/* Cron and a durable queue, with no Lua: each second enqueues a report, and a handler makes it.
 *     cc reports.c $(pkg-config --cflags --libs lsched) && ./a.out jobs.db */
#include <lsched.h>
#include <stdio.h>

static const char *make_report(void *data, const struct lsched_job *job, struct lsched_run *run) {
    (void)data;
    if (job->attempt == 1) return "the printer is warming up";
    for (int page = 0; page < 100; page++)
        if (lsched_interrupted(run)) return "stopped";
    printf("report %s made at attempt %d\n", job->json, (int)job->attempt);
    lsched_shutdown(run->pool); /* one is enough for an example */
    return NULL;
}

static void order_report(void *queue, struct lsched_run *run) {
    struct lsched_job job = {.handler = "report", .json = "{\"kind\": \"sales\"}"};
    if (lsched_queue_submit(queue, &job, NULL) == LSCHED_OK) return;
    fprintf(stderr, "%s\n", lsched_last_error());
    run->outcome = LSCHED_FAILED;
}

int main(int argc, char **argv) {
    lsched *pool;
    if (lsched_create(NULL, &pool) != LSCHED_OK) return 1;
    lsched_queue *queue = NULL;
    struct lsched_handler handler = {.name = "report",
                                     .fn = make_report,
                                     .retry_delay = 10 * LSCHED_MILLISECOND,
                                     .timeout = 60 * LSCHED_SECOND};
    bool started =
        lsched_queue_open(pool, argc > 1 ? argv[1] : ":memory:", NULL, &queue) == LSCHED_OK &&
        lsched_queue_handle(queue, &handler) == LSCHED_OK &&
        lsched_cron(pool, "* * * * * *", "Europe/Berlin", order_report, queue);
    if (started)
        lsched_wait_idle(pool, LSCHED_NEVER);
    else
        fprintf(stderr, "%s\n", lsched_last_error());
    lsched_destroy(pool);
    lsched_queue_close(queue);
    return !started;
}
