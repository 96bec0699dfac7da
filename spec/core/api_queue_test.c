/* A durable queue through the public calls, on SQLite or on the empty databases in its arguments.
 */
#include "api_testing.h"

#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static char folder[] = "/tmp/sched-queue-XXXXXX", path[64];
static char seen[256]; /* as "json/attempt@second " for each call */
static sem_t called;

static char **databases;

static const char *fresh_or(const char *sqlite) {
    return *databases ? *databases++ : sqlite;
}

static lsched_queue *open_queue(lsched *pool, const char *where) {
    lsched_queue *queue;
    *seen = '\0';
    assert_ok(lsched_queue_open(pool, where, NULL, &queue));
    return queue;
}

#define submit(queue, ...) submit_job(queue, (struct lsched_job){"mail", __VA_ARGS__})
#define handle(queue, ...) lsched_queue_handle(queue, &(struct lsched_handler){"mail", __VA_ARGS__})

static int64_t submit_job(lsched_queue *queue, struct lsched_job job) {
    int64_t id = 0;
    assert_ok(lsched_queue_submit(queue, &job, &id));
    return id;
}

/* Fails with its data, unless that is NULL. */
static const char *note(void *error, const struct lsched_job *job, struct lsched_run *run) {
    sprintf(seen + strlen(seen), "%s/%d@%d ", job->json ? job->json : "none", (int)job->attempt,
            (int)(lsched_now(run->pool) / LSCHED_SECOND));
    return error;
}

TEST(jobs_go_by_time_priority_and_key) {
    lsched *pool = virtual_pool();
    lsched_queue *queue = open_queue(pool, fresh_or(":memory:"));
    submit(queue, "1", .delay = 5 * LSCHED_SECOND);
    submit(queue, .json = NULL);
    submit(queue, "2", .priority = 1);
    submit(queue, "3", .key = "k");
    int64_t id = submit(queue, "4", "k", .delay = LSCHED_SECOND);
    assert_int_equal(submit(queue, "5", "k", .keep_existing = true), id);
    id = submit(queue, .json = "6");
    assert_ok(lsched_queue_cancel(queue, id));
    assert_refused(lsched_queue_cancel(queue, id), LSCHED_ENDED, "no such job");
    assert_ok(handle(queue, .fn = note));
    lsched_advance(pool, HOUR);
    assert_string_equal(seen, "2/1@0 none/1@0 4/1@1 1/1@5 ");
    lsched_queue_close(queue);
    lsched_destroy(pool);
}

TEST(a_failing_job_backs_off_until_it_is_dead) {
    lsched *pool = virtual_pool();
    lsched_queue *queue = open_queue(pool, fresh_or(":memory:"));
    assert_ok(handle(queue, note, "refused", .attempts = 4));
    int64_t id = submit(queue, .json = "1");
    lsched_advance(pool, HOUR);
    assert_string_equal(seen, "1/1@0 1/2@1 1/3@3 1/4@7 ");
    assert_int_equal(lsched_stats(pool).failed, 4);
    assert_ok(lsched_queue_cancel(queue, id)); /* it was kept */
    lsched_queue_close(queue);
    lsched_destroy(pool);
}

static const char *loop(void *attempt, const struct lsched_job *job, struct lsched_run *run) {
    *(_Atomic int64_t *)attempt = job->attempt;
    sem_post(&called);
    while (!lsched_interrupted(run)) sched_yield();
    return NULL;
}

TEST(a_timeout_fails_the_attempt) {
    lsched *pool = real_pool();
    lsched_queue *queue = open_queue(pool, fresh_or(":memory:"));
    _Atomic int64_t attempt;
    assert_ok(handle(queue, loop, &attempt, .attempts = 2, .retry_delay = 1,
                     .timeout = LSCHED_MILLISECOND));
    submit(queue, .json = "1");
    sem_wait(&called);
    sem_wait(&called);
    assert_int_equal(attempt, 2);
    lsched_queue_close(queue);
    lsched_destroy(pool);
}

TEST(closing_in_either_order_gives_a_running_job_back) {
    const char *where = fresh_or(path);
    for (int round = 0; round < 3; round++) {
        lsched *pool = real_pool();
        lsched_queue *queue = open_queue(pool, where);
        _Atomic int64_t attempt;
        if (round == 0) submit(queue, .json = "1");
        assert_ok(handle(queue, loop, .data = &attempt));
        sem_wait(&called);
        assert_int_equal(attempt, 1);
        if (round == 1) lsched_destroy(pool);
        lsched_queue_close(queue);
        if (round != 1) lsched_destroy(pool);
    }
}

static FILE *run_sql(const char *arguments) {
    char command[256];
    snprintf(command, sizeof command, "sqlite3 -init /dev/null -cmd '.timeout 60000' %s %s", path,
             arguments);
    return popen(command, "re"); // NOLINT(cert-env33-c)
}

static const char *lock_database(void *locker, const struct lsched_job *job,
                                 struct lsched_run *run) {
    (void)job, (void)run;
    *(FILE **)locker = run_sql("'BEGIN IMMEDIATE' '.shell echo; sleep 0.1' COMMIT");
    fgetc(*(FILE **)locker);
    sem_post(&called);
    return NULL;
}

TEST(a_cron_job_gets_its_next_time_after_the_scheduler_is_destroyed) {
    lsched *pool = real_pool();
    lsched_queue *queue = open_queue(pool, path);
    pclose(run_sql("\"DELETE FROM sched_jobs; INSERT INTO sched_jobs (handler, key, recurrence) "
                   "VALUES ('mail', 'mail', 'cron once Europe/Berlin 0 0 0 1 1 ? 2199')\""));
    FILE *sql;
    assert_ok(handle(queue, lock_database, .data = &sql));
    sem_wait(&called);
    lsched_destroy(pool);
    lsched_queue_close(queue);
    pclose(sql);
    char due[32] = "";
    sql = run_sql("'SELECT due FROM sched_jobs'");
    assert_non_null(fgets(due, sizeof due, sql));
    pclose(sql);
    assert_string_equal(due, "7226578800000000\n");
}

enum { LINKS = 50, CHAINS = 4 };

static const char *submit_next(void *queue, const struct lsched_job *job, struct lsched_run *run) {
    (void)run;
    struct lsched_job next = {job->handler, .serial = job->serial, .priority = job->priority + 1};
    if (next.priority < LINKS) return lsched_queue_submit(queue, &next, NULL) ? "refused" : NULL;
    sem_post(&called);
    return NULL;
}

TEST(handlers_submit_side_by_side_and_end_with_a_shutdown) {
    lsched *pool = real_pool();
    lsched_queue *queue = open_queue(pool, fresh_or(":memory:"));
    assert_ok(handle(queue, submit_next, queue, .concurrency = CHAINS));
    for (int i = 0; i < CHAINS; i++) submit(queue, .serial = i % 2 ? "odd" : NULL);
    for (int i = 0; i < CHAINS; i++) sem_wait(&called);
    lsched_shutdown(pool);
    assert_true(lsched_wait_idle(pool, LSCHED_NEVER));
    assert_int_equal(lsched_stats(pool).completed, CHAINS * LINKS);
    assert_int_equal(lsched_stats(pool).failed, 0);
    assert_refused(handle(queue, .fn = note), LSCHED_SHUT_DOWN, "shut down");
    lsched_queue_close(queue);
    lsched_destroy(pool);
}

TEST(a_refusal_names_its_cause) {
    lsched *pool = real_pool();
    lsched_queue *queue;
    assert_refused(lsched_queue_open(pool, " ", NULL, &queue), LSCHED_INVALID, "empty");
    assert_refused(lsched_queue_open(pool, folder, NULL, &queue), LSCHED_UNAVAILABLE, folder);
    assert_refused(lsched_queue_open(pool, path, &(struct lsched_queue_config){.lease = 1}, &queue),
                   LSCHED_INVALID, "lease");
    queue = open_queue(pool, fresh_or(":memory:"));
    const struct {
        struct lsched_job job;
        const char *cause;
    } JOBS[] = {{{0}, "handler's name"},
                {{"mail", .json = "\"\xff\""}, "UTF-8"},
                {{"mail", .json = ""}, "ends too soon"},
                {{"mail", .json = "[{\"a\": \"b\\"}, "ends too soon"},
                {{"mail", .json = "{to: 7}"}, "not valid JSON, at byte 2"},
                {{"mail", .json = "[1,]"}, "at byte 4"},
                {{"mail", .json = "[{}}"}, "at byte 4"},
                {{"mail", .json = "01"}, "at byte 2"},
                {{"mail", .json = "\"\\u12\""}, "at byte 3"},
                {{"mail", .json = "\"a\nb\""}, "at byte 3"},
                {{"mail", .key = ""}, "the key"},
                {{"mail", .keep_existing = true}, "needs a key"}};
    for (size_t i = 0; i < COUNT(JOBS); i++)
        assert_refused(lsched_queue_submit(queue, &JOBS[i].job, NULL), LSCHED_INVALID,
                       JOBS[i].cause);
    submit(queue, .json = "\xef\xbb\xbf {\"a\": [-1.5e+3, true, false, null, {}, "
                          "[]],\r\n\"\\u00e9\\n\": \"é\"} ");
    assert_refused(handle(queue, .fn = NULL), LSCHED_INVALID, "no function");
    assert_refused(handle(queue, note, .concurrency = -1), LSCHED_INVALID, "concurrency");
    assert_ok(handle(queue, note, .place = LSCHED_HOME));
    assert_refused(handle(queue, .fn = note), LSCHED_INVALID, "already has a handler");
    lsched_queue_close(queue);
    lsched_destroy(pool);
}

int main(int argc, char **argv) {
    databases = argv + (argc > 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_go_by_time_priority_and_key),
        cmocka_unit_test(a_failing_job_backs_off_until_it_is_dead),
        cmocka_unit_test(a_timeout_fails_the_attempt),
        cmocka_unit_test(closing_in_either_order_gives_a_running_job_back),
        cmocka_unit_test(a_cron_job_gets_its_next_time_after_the_scheduler_is_destroyed),
        cmocka_unit_test(handlers_submit_side_by_side_and_end_with_a_shutdown),
        cmocka_unit_test(a_refusal_names_its_cause),
    };
    if (!mkdtemp(folder)) return EXIT_FAILURE;
    sprintf(path, "%s/jobs.db", folder);
    sem_init(&called, false, 0);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    rmdir(folder);
    return failures;
}
