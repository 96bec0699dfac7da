/* How long a trigger lives, and when its task may be released. */
#include "testing.h"

#include "core/queue/queue_trigger.h"

static lsched *virtual_pool(void) {
    struct lsched_config config = lsched_defaults();
    config.virtual_clock = true;
    config.delayed_after_shutdown = false;
    lsched *pool;
    assert_int_equal(lsched_create(&config, &pool), LSCHED_OK);
    return pool;
}

static int runs, releases;

static void run_if_triggered(void *trigger, struct lsched_run *run) {
    runs += trigger_begin(trigger, run) == TRIGGER_RUN;
}

static void count_release(void *data) {
    (void)data;
    releases++;
}

static lsched_id schedule(struct trigger *trigger, enum lsched_kind kind) {
    struct lsched_task task = {run_if_triggered, trigger, count_release, .kind = kind};
    lsched_id id;
    runs = releases = 0;
    assert_int_equal(
        task_schedule(trigger->pool, &task, (struct task_links){.trigger = trigger}, &id),
        LSCHED_OK);
    return id;
}

static enum trigger_verdict put_off(struct trigger *trigger, const struct lsched_run *run) {
    (void)run;
    trigger_set_due(trigger, LSCHED_SECOND);
    return TRIGGER_WAIT;
}

static void describe(struct trigger *trigger, struct trigger_description *description) {
    (void)trigger, (void)description;
}

TEST(a_deadline_that_shutdown_forbids_ends_the_task_only_after_the_call) {
    static const struct trigger_type TYPE = {put_off, .describe = describe};
    struct trigger trigger = {&TYPE, 1, .pool = virtual_pool()};
    schedule(&trigger, LSCHED_ONCE);
    lsched_shutdown(trigger.pool);
    trigger_set_due(&trigger, LSCHED_SECOND);
    assert_int_equal(releases, 0);
    lsched_advance(trigger.pool, 0);
    assert_int_equal(releases, 1);
    assert_int_equal(runs, 0);
    lsched_destroy(trigger.pool);
}

TEST(a_queue_forgets_a_trigger_whose_task_has_ended) {
    lsched *pool = virtual_pool();
    struct queue *queue = queue_open(&(struct queue_config){.where = "never opened"});
    struct trigger *trigger = queue_trigger_new(
        pool, queue, &(struct queue_trigger_config){"mail", .options.attempts = 1});
    lsched_id id = schedule(trigger, LSCHED_RECURRING);
    assert_true(queue_has_consumer(queue, "mail"));
    lsched_cancel(pool, id);
    assert_false(queue_has_consumer(queue, "mail"));
    assert_int_equal(trigger->references, 1);
    trigger_release(trigger);
    queue_close(queue);
    lsched_destroy(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deadline_that_shutdown_forbids_ends_the_task_only_after_the_call),
        cmocka_unit_test(a_queue_forgets_a_trigger_whose_task_has_ended),
    };
    return cmocka_run_group_tests_name("trigger", tests, NULL, NULL);
}
