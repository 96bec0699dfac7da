/* Whatever runs out while runs are recorded, each is in the database, with the end of its output,
 * or else the log counts it. The driver's own allocations are out of reach. */
#include "../core/testing.h"
#include "core/db/address.h"
#include "core/history/recorder.h"
#include "core/history/tables.h"
#include "inject.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RUNS = 3, LINES = 3 };

static const char LINE[] = "a line of output\n";

static const struct db_driver *driver;
static struct db_address *address;
static lsched_nanos grace;
static _Atomic long lost;

static void ignore_tasks(const struct task_copy *tasks) {
    (void)tasks;
}

static void count_losses(bool is_error, const char *message) {
    if (is_error && strncmp(message, "not recorded", strlen("not recorded")) == 0)
        lost += strtol(strstr(message, "\": ") + 3, NULL, 10);
}

static void record_runs(struct recorder *recorder) {
    for (int i = 0; i < RUNS; i++) {
        struct run_report run = {LINE, "task", .task_length = 4, .attempt = 1};
        struct task_record task = {"task", .schedule = "after", .counts.runs = i};
        recorder_write(recorder, &run, &task);
        for (int line = 0; line < LINES; line++)
            recorder_add_output(recorder, LINE, LINE, strlen(LINE));
        run.outcome = HISTORY_FAILED;
        run.error = "oops";
        run.error_length = 4;
        recorder_write(recorder, &run, &task);
    }
}

/* Empties the table, and returns how many runs had ended. */
static long take_runs(void) {
    static const _Atomic lsched_nanos NO_DEADLINE = LSCHED_NEVER;
    struct connection connection = {driver, &HISTORY_SCHEMA,
                                    .options = {address->where, true, .deadline = &NO_DEADLINE}};
    struct run_query query = {.with_output = true, .has_host = true, .failed = true, .limit = 99};
    struct run_copy *runs = NULL;
    assert_true(connection_connect(&connection) && history_read_runs(&connection, &query, &runs) &&
                connection_run_script(&connection, "DELETE FROM sched_runs"));
    connection_close(&connection);
    long count = 0;
    for (const struct run_copy *each = runs; each; each = each->next, count++) {
        const struct run_record *run = &each->record;
        assert_int_equal(run->printed, LINES * strlen(LINE));
        for (size_t back = 1; back <= run->output_size; back++)
            assert_int_equal(run->output[run->output_size - back],
                             LINE[strlen(LINE) - 1 - (back - 1) % strlen(LINE)]);
    }
    run_copies_free(runs);
    return count;
}

static void trial(void) {
    lost = 0;
    inject_begin();
    struct recorder *recorder = recorder_start(&(struct recorder_config){
        driver, address->where, "state", .on_tasks = ignore_tasks, .log = count_losses});
    if (recorder) {
        assert_null(recorder_await(recorder));
        record_runs(recorder);
        recorder_stop(recorder, grace);
        recorder_free(recorder);
    }
    inject_end();
    assert_true(recorder || inject_has_struck());
    if (recorder && take_runs() + lost != RUNS)
        fail_msg("%s: runs went missing", inject_describe());
}

TEST(one_request_fails) {
    grace = 60 * LSCHED_SECOND;
    for (enum resource resource = MEMORY; resource <= THREAD; resource++)
        assert_true(inject_each(resource, ONCE, 1, trial) > 1);
}

/* Nothing can end this shortage, so it is not waited for. */
TEST(memory_stays_short) {
    grace = 0;
    assert_true(inject_each(MEMORY, FROM_THEN_ON, 1, trial) > 1);
}

int main(void) {
    char folder[] = "/tmp/sched-history-XXXXXX", text[PLUGIN_ERROR_SIZE];
    const char *problem, *modules = getenv("LUA_CPATH");
    if (!mkdtemp(folder)) return EXIT_FAILURE;
    snprintf(text, sizeof text, "%s/state.db", folder);
    address = db_address_parse(text, &problem);
    driver = plugin_open(address->plugin, modules ? modules : "", "LUA_CPATH", text);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_request_fails),
        cmocka_unit_test(memory_stays_short),
    };
    int failed = driver ? cmocka_run_group_tests_name("faults in history", tests, NULL, NULL)
                        : fprintf(stderr, "%s\n", text);
    snprintf(text, sizeof text, "%s-host", address->where);
    remove(text);
    remove(address->where);
    remove(folder);
    free(address);
    return failed;
}
