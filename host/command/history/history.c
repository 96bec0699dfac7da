#include "host/command/history/history.h"

#include "host/command/history/outcome.h"
#include "host/command/history/saved_tasks.h"
#include "host/command/log/logger.h"
#include "host/command/reload/supervisor.h"
#include "host/command/status/kept_runs.h"
#include "host/job/activation.h"

#include <stdlib.h>
#include <unistd.h>

static struct state_database database;
static struct recorder *recorder;
static pid_t process;
static bool has_page;
static _Atomic bool stopped;

/* ---- Runs. A named job has its name to itself, so that is the key of its run. ---- */

static struct run_report report_of(const struct job *job) {
    return (struct run_report){job->name, job->name->bytes, .task_length = job->name->length,
                               .attempt = job_attempt(job)};
}

static void on_began(struct run_listener *listener, const struct run_event *event) {
    (void)listener;
    if (!event->job->recorded) return;
    struct run_report report = report_of(event->job);
    saved_tasks_note_run(event->job, event->run ? event : NULL, &report);
}

static void on_ended(struct run_listener *listener, const struct run_event *event) {
    if (!event->job->recorded) return;
    if (!event->run) on_began(listener, event);
    struct run_report report = report_of(event->job);
    report.outcome = history_outcome_of(event);
    if (event->outcome != RUN_SUCCEEDED)
        report.error = run_event_error(event, &report.error_length);
    report.traceback = run_event_traceback(event, &report.traceback_length);
    saved_tasks_note_run(event->job, event->run ? event : NULL, &report);
}

/* ---- Output ---- */

/* The streams are flushed once more at exit, when the run may be in a state that has closed. */
static void copy_output(const struct vm *vm, const char *bytes, size_t size) {
    if (stopped) return;
    const struct activation *current = state_current((const struct state *)vm);
    if (!current) return;
    if (current->job->recorded) recorder_add_output(recorder, current->job->name, bytes, size);
    if (has_page) kept_runs_add_output(current->job, bytes, size);
}

/* The one field that the log adds to a program's line is no part of what that printed. */
static bool has_only_stream(lua_State *L) {
    int fields = lua_gettop(L);
    lua_pushliteral(L, "stream");
    lua_pushnil(L);
    bool only = lua_istable(L, fields) && lua_next(L, fields) && lua_rawequal(L, -2, -3);
    lua_settop(L, fields + 2);
    only = only && !lua_next(L, fields);
    lua_settop(L, fields);
    return only;
}

/* Only sched.log is called from within the run. */
static void copy_logged(const struct log_record *record, const char *bytes, size_t size) {
    if (record->L)
        copy_output(&state_of(record->L)->vm, bytes, size);
    else if (recorder)
        recorder_add_output(recorder, record->task, bytes, size);
}

/* The line about a run's end says nothing that its record does not. */
static void take_record(const struct log_record *record) {
    if (record->task && !record->failure && !record->duration) {
        int top = record->L ? lua_gettop(record->L) : 0;
        struct log_record bare = *record;
        bare.task = NULL;
        if (bare.L && !has_only_stream(bare.L)) bare = log_flatten(&bare);
        copy_logged(record, bare.message, bare.length);
        copy_logged(record, "\n", 1);
        if (record->L) lua_settop(record->L, top);
    }
    logger_take(record);
}

void history_listen(struct host_setup *setup) {
    static struct run_listener listener = {on_began, on_ended, NULL};
    if (!recorder && !has_page) return;
    setup->copy_output = copy_output;
    setup->take_record = take_record;
    if (!recorder) return;
    setup->listener = &listener;
    setup->task_store = &SAVED_TASKS;
    setup->note_change = saved_tasks_note_change;
}

const struct state_database *history_database(void) {
    return recorder ? &database : NULL;
}

struct recorder *history_recorder(void) {
    return recorder;
}

/* ---- Starting and stopping ---- */

static void stop_host(const char *why) {
    logger_note(LSCHED_LOG_ERROR, "cannot use the state \"%s\", so this host stops: %s",
                database.label, why);
    supervisor_fail();
}

static void log_message(bool is_error, const char *message) {
    logger_note(is_error ? LSCHED_LOG_ERROR : LSCHED_LOG_INFO, "%s", message);
}

/* The recorder stays, as a run that is stuck may yet use it. */
void history_stop(lsched_nanos limit) {
    stopped = true;
    if (recorder && process == getpid()) recorder_stop(recorder, limit);
}

static void stop_at_exit(void) {
    history_stop(HISTORY_EXIT_GRACE);
}

bool history_start(const struct invocation *invocation) {
    has_page = invocation->listen != NULL;
    if (!invocation->state) {
        if (has_page) atexit(stop_at_exit);
        return true;
    }
    if (!state_database_find(invocation->state, &database)) return false;
    recorder = recorder_start(
        &(struct recorder_config){database.driver, database.address->where, database.label,
                                  invocation->keep, supervisor_restore, stop_host, log_message});
    process = getpid();
    saved_tasks_open(recorder);
    atexit(stop_at_exit);
    const char *refusal =
        recorder ? recorder_await(recorder) : "there are not enough threads, descriptors or memory";
    if (refusal) logger_fatal("cannot use the state \"%s\": %s", database.label, refusal);
    return !refusal;
}
