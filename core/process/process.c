/* A caller launches its own program, so that launches run in parallel, and posts it to the I/O
 * thread. Those that found descriptors or processes short wait there, in order. */
#include "core/process/process.h"

#include "core/base/thread.h"
#include "core/process/child.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

/* A process that is stuck in the kernel, or is another user's, can outlast KILL. */
#define TIME_TO_DIE LSCHED_SECOND

enum stage { STAGE_NEW, STAGE_WAITING, STAGE_WATCHED, STAGE_GONE };

struct process {
    struct child child; /* first, so that its callbacks can find the process */
    struct process_table *table;
    struct program program;
    lsched_nanos timeout;
    struct io_work update, release;
    _Atomic bool done, stop_wanted;
    void (*on_done)(void *context), (*on_output)(void *context); /* under the lock */
    void *context;

    /* The I/O thread's, once it has been posted. It is freed when it is both gone and released. */
    struct launch launch;
    enum stage stage;
    bool released;
    TAILQ_ENTRY(process) link;
};

struct process_table {
    struct io *io;
    struct io_work update;
    _Atomic size_t holders; /* processes that hold descriptors, or are being launched */
    _Atomic bool has_waiting, stopping, silent;
    _Atomic pid_t used_in; /* 0 until the first process */
    _Atomic lsched_nanos max_kill_after;

    pthread_mutex_t lock;
    size_t unfinished;
    pthread_cond_t all_finished;

    /* The I/O thread's. */
    TAILQ_HEAD(, process) waiting, watched;
    ev_prepare retry; /* active while any is waiting */
};

static void free_process(struct process *process) {
    program_free(&process->program);
    lines_free(process->child.lines);
    free(process->child.input.bytes);
    free(process->child.result.out.bytes);
    free(process->child.result.err.bytes);
    free(process);
}

static void try_to_launch(struct process *process, int ceiling) {
    process->table->holders++;
    process->launch = launch_program(&process->program, process->child.input.size > 0, ceiling);
    process->child.deadline = nanos_after(nanos_now(), process->timeout);
    if (!process->launch.pid) process->table->holders--;
}

/* ---- On the I/O thread ---- */

/* The analyzer cannot follow TAILQ_REMOVE. */
// NOLINTBEGIN(clang-analyzer-unix.Malloc)

static void move_to(struct process *process, enum stage stage) {
    struct process_table *table = process->table;
    if (process->stage == STAGE_WAITING) TAILQ_REMOVE(&table->waiting, process, link);
    if (process->stage == STAGE_WATCHED) TAILQ_REMOVE(&table->watched, process, link);
    if (stage == STAGE_WAITING) TAILQ_INSERT_TAIL(&table->waiting, process, link);
    if (stage == STAGE_WATCHED) TAILQ_INSERT_TAIL(&table->watched, process, link);
    process->stage = stage;
    table->has_waiting = !TAILQ_EMPTY(&table->waiting);
    (table->has_waiting ? ev_prepare_start : ev_prepare_stop)(io_loop(table->io), &table->retry);
}

static void report_exit(struct child *child) {
    struct process *process = (struct process *)child;
    if (process->table->silent) return;
    pthread_mutex_lock(&process->table->lock);
    process->done = true;
    if (process->on_done) process->on_done(process->context);
    pthread_mutex_unlock(&process->table->lock);
}

static void report_lines(struct child *child) {
    struct process *process = (struct process *)child;
    pthread_mutex_lock(&process->table->lock);
    if (process->on_output) process->on_output(process->context);
    pthread_mutex_unlock(&process->table->lock);
}

static void remove_process(struct child *child) {
    struct process *process = (struct process *)child;
    struct process_table *table = process->table;
    if (process->stage == STAGE_WATCHED) table->holders--;
    move_to(process, STAGE_GONE);
    if (process->released) free_process(process);
    pthread_mutex_lock(&table->lock);
    if (--table->unfinished == 0) pthread_cond_broadcast(&table->all_finished);
    pthread_mutex_unlock(&table->lock);
}

static void fail(struct process *process, enum process_failure failure, int error) {
    process->child.result = (struct process_result){.failure = failure, .error = error};
    report_exit(&process->child);
    remove_process(&process->child);
}

static void follow_launch(struct process *process) {
    if (!process->launch.pid) {
        fail(process, process->launch.failure, process->launch.error);
        return;
    }
    move_to(process, STAGE_WATCHED);
    child_watch(&process->child, io_loop(process->table->io), &process->launch);
    child_cap_grace(&process->child, process->table->max_kill_after);
}

static bool spare_descriptors(struct process_table *table) {
    bool any = false;
    for (struct process *each = TAILQ_FIRST(&table->watched); each; each = TAILQ_NEXT(each, link))
        any |= child_spare_descriptor(&each->child);
    return any;
}

static void launch_waiting(struct ev_loop *loop, ev_prepare *retry, int events) {
    (void)loop, (void)events;
    struct process_table *table = retry->data;
    for (struct process *first; (first = TAILQ_FIRST(&table->waiting));) {
        /* With nobody to wait for, it may use the spare descriptors, and otherwise it fails. */
        bool alone = table->holders == 0;
        try_to_launch(first, alone ? INT_MAX : launch_descriptor_ceiling());
        if (!launch_was_short(&first->launch) || (alone && table->holders == 0))
            follow_launch(first);
        else if (!spare_descriptors(table))
            return;
    }
}

static void update_process(void *context) {
    struct process *process = context;
    if (process->stage == STAGE_NEW && launch_was_short(&process->launch))
        move_to(process, STAGE_WAITING);
    if (process->stage == STAGE_NEW) follow_launch(process);
    if (process->stage == STAGE_WATCHED && process->child.lines) child_throttle(&process->child);
    if (!process->stop_wanted && !process->table->stopping) return;
    if (process->stage == STAGE_WATCHED) child_stop(&process->child);
    if (process->stage == STAGE_WAITING) fail(process, PROCESS_CANNOT_START, ECANCELED);
}

static void release_process(void *context) {
    struct process *process = context;
    process->released = true;
    if (process->stage == STAGE_GONE) free_process(process);
}

static void update_table(void *context) {
    struct process_table *table = context;
    for (struct process *each = TAILQ_FIRST(&table->watched); each; each = TAILQ_NEXT(each, link)) {
        child_cap_grace(&each->child, table->max_kill_after);
        if (table->stopping) child_stop(&each->child);
    }
    while (table->stopping && table->has_waiting) update_process(TAILQ_FIRST(&table->waiting));
}

static void abandon_watched(void *context) {
    struct process_table *table = context;
    while (!TAILQ_EMPTY(&table->watched)) child_abandon(&TAILQ_FIRST(&table->watched)->child);
}

// NOLINTEND(clang-analyzer-unix.Malloc)

/* ---- A process ---- */

static struct process *new_process(struct process_table *table,
                                   const struct process_request *request) {
    struct process *process = malloc(sizeof *process);
    if (!process) return NULL;
    *process = (struct process){
        .child = {.input.size = request->input_size,
                  .max_output = request->max_output,
                  .kill_after = request->kill_after,
                  .lines = request->on_output ? lines_new() : NULL,
                  .on_lines = report_lines,
                  .on_exit = report_exit,
                  .on_gone = remove_process},
        .table = table,
        .timeout = request->timeout,
        .update = {.run = update_process, process},
        .release = {.run = release_process, process},
        .on_done = request->on_done,
        .on_output = request->on_output,
        .context = request->context,
    };
    struct input *input = &process->child.input;
    if (input->size && (input->bytes = malloc(input->size)))
        memcpy(input->bytes, request->input, input->size);
    if (program_init(&process->program, request) && (input->bytes || !input->size) &&
        (process->child.lines || !request->on_output))
        return process;
    free_process(process);
    return NULL;
}

int process_start(struct process_table *table, const struct process_request *request,
                  struct process **started) {
    struct process *process = new_process(table, request);
    if (!process) return ENOMEM;
    pthread_mutex_lock(&table->lock);
    int error = table->stopping ? ECANCELED : table->used_in ? 0 : io_start(table->io);
    if (!error && !table->used_in) table->used_in = getpid();
    if (!error) table->unfinished++;
    pthread_mutex_unlock(&table->lock);
    if (error) {
        free_process(process);
        return error;
    }
    if (table->has_waiting)
        process->launch.error = EMFILE;
    else
        try_to_launch(process, launch_descriptor_ceiling());
    *started = process;
    io_post(table->io, &process->update);
    return 0;
}

const struct process_result *process_result(const struct process *process) {
    return process->done ? &process->child.result : NULL;
}

bool process_take_output(struct process *process) {
    bool last = process->done;
    if (lines_take(process->child.lines, last)) io_post(process->table->io, &process->update);
    return last;
}

bool process_next_line(struct process *process, struct process_line *line) {
    return lines_next(process->child.lines, line);
}

void process_stop(struct process *process) {
    if (!process->done && !atomic_exchange(&process->stop_wanted, true))
        io_post(process->table->io, &process->update);
}

void process_release(struct process *process) {
    pthread_mutex_lock(&process->table->lock);
    process->on_done = process->on_output = NULL;
    pthread_mutex_unlock(&process->table->lock);
    process_stop(process);
    io_post(process->table->io, &process->release);
}

/* ---- The table ---- */

struct process_table *process_table_new(struct io *io) {
    struct process_table *table = malloc(sizeof *table);
    if (!table) return NULL;
    *table = (struct process_table){.io = io,
                                    .update = {.run = update_table, table},
                                    .max_kill_after = LSCHED_NEVER,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .waiting = TAILQ_HEAD_INITIALIZER(table->waiting),
                                    .watched = TAILQ_HEAD_INITIALIZER(table->watched),
                                    .retry = {.data = table, .cb = launch_waiting}};
    thread_init_condition(&table->all_finished);
    return table;
}

void process_table_cap_grace(struct process_table *table, lsched_nanos kill_after) {
    pthread_mutex_lock(&table->lock);
    table->max_kill_after = nanos_min(table->max_kill_after, kill_after);
    if (table->unfinished) io_post(table->io, &table->update);
    pthread_mutex_unlock(&table->lock);
}

void process_table_stop(struct process_table *table) {
    lsched_nanos last_kill = nanos_after(nanos_now(), table->max_kill_after);
    lsched_nanos deadline = nanos_after(last_kill, TIME_TO_DIE);
    pthread_mutex_lock(&table->lock);
    table->stopping = true;
    if (table->unfinished) io_post(table->io, &table->update);
    while (table->unfinished && thread_await(&table->all_finished, &table->lock, deadline))
        continue;
    pthread_mutex_unlock(&table->lock);
}

bool process_table_lost_to_fork(const struct process_table *table) {
    return table->used_in && table->used_in != getpid();
}

void process_table_stop_silently(struct process_table *table, lsched_nanos kill_after) {
    if (process_table_lost_to_fork(table)) return;
    table->silent = true;
    process_table_cap_grace(table, kill_after);
    process_table_stop(table);
}

void process_table_free(struct process_table *table) {
    if (!table) return;
    if (table->used_in) io_call(table->io, abandon_watched, table);
    pthread_cond_destroy(&table->all_finished);
    pthread_mutex_destroy(&table->lock);
    free(table);
}
