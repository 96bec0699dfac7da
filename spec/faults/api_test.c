/* Whatever runs out, a call for cron, a timeout or a queue either says why it failed, or keeps its
 * promise. The optional modules' own allocations are not covered. */
#include "../core/testing.h"
#include "inject.h"

#include <semaphore.h>
#include <stdatomic.h>

static lsched *pool;
static enum extent extent;
static sem_t called;
static _Atomic int runs, releases;

static bool succeeds(enum lsched_status status) {
    if (status != LSCHED_OK &&
        (status == LSCHED_INVALID || !inject_has_struck() || !*lsched_last_error()))
        fail_msg("%s: %s", inject_describe(), lsched_last_error());
    return status == LSCHED_OK;
}

static void run_once(void *data, struct lsched_run *run) {
    (void)data;
    runs += !lsched_interrupted(run);
    run->last = true;
}

static void release(void *data) {
    (void)data;
    releases++;
}

static void schedule_tasks(void) {
    runs = releases = 0;
    assert_int_equal(lsched_create(NULL, &pool), LSCHED_OK);
    inject_begin();
    struct lsched_task task = {run_once, NULL, release, .timeout = 3600 * LSCHED_SECOND};
    lsched_id id;
    int accepted =
        succeeds(lsched_schedule_cron(pool, "@yearly", "UTC", LSCHED_MISSED_ONCE, &task, &id));
    if (accepted) assert_int_equal(lsched_trigger(pool, id), LSCHED_OK);
    accepted +=
        succeeds(lsched_schedule_at(pool, lsched_time(pool), LSCHED_MISSED_ONCE, &task, NULL));
    accepted += lsched_schedule(pool, &task, NULL) == LSCHED_OK;
    assert_false(lsched_cron(pool, "61 * * * *", "UTC", run_once, NULL));
    lsched_wait_idle(pool, LSCHED_NEVER);
    lsched_destroy(pool);
    inject_end();
    assert_int_equal(runs, accepted);
    assert_int_equal(releases, accepted);
}

static const char *fail_once(void *data, const struct lsched_job *job, struct lsched_run *run) {
    (void)data, (void)run;
    if (job->attempt == 1) return "not yet";
    sem_post(&called);
    return NULL;
}

static void ignore(void *context, bool is_warning, const char *message) {
    (void)context, (void)is_warning, (void)message;
}

/* The shortage ends before the wait, since no job can be claimed while it lasts. */
static void use_queue(void) {
    sem_init(&called, false, 0);
    assert_int_equal(lsched_create(NULL, &pool), LSCHED_OK);
    inject_begin();
    lsched_queue *queue = NULL;
    struct lsched_queue_config config = {100 * LSCHED_MILLISECOND, .log = ignore};
    struct lsched_handler handler = {"job", fail_once, .concurrency = 2, .retry_delay = 1};
    int64_t id;
    bool is_owed =
        succeeds(lsched_queue_open(pool, ":memory:", &config, &queue)) &&
        succeeds(lsched_queue_submit(queue, &(struct lsched_job){.handler = "other"}, &id)) &&
        succeeds(lsched_queue_cancel(queue, id)) &&
        succeeds(lsched_queue_submit(queue, &(struct lsched_job){"job", "1", .key = "k"}, NULL)) &&
        succeeds(lsched_queue_handle(queue, &handler));
    inject_end();
    if (is_owed) sem_wait(&called);
    if (extent == ONCE) inject_begin(); /* or closing would keep trying for its two seconds */
    lsched_queue_close(queue);
    lsched_destroy(pool);
    inject_end();
}

static void survive(void (*trial)(void)) {
    for (enum resource resource = MEMORY; resource <= THREAD; resource++) {
        assert_true(inject_each(resource, extent = ONCE, 1, trial) > 1);
        assert_true(inject_each(resource, extent = FROM_THEN_ON, 1, trial) > 1);
    }
}

TEST(cron_a_time_and_a_timeout) {
    survive(schedule_tasks);
}

TEST(a_queue) {
    survive(use_queue);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(cron_a_time_and_a_timeout),
                                       cmocka_unit_test(a_queue)};
    return cmocka_run_group_tests_name("faults in cron and queues for C", tests, NULL, NULL);
}
