/* A caller launches its own program, so that launches run in parallel, and posts it to the
 * supervisor's thread. Those that found descriptors or processes short wait there, in order. */
#include "core/process/child.h"

#include "core/base/nanos.h"
#include "core/base/platform.h"

#include <errno.h>
#include <pthread.h>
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
    struct supervisor *supervisor;
    struct program program;
    lsched_nanos timeout;
    _Atomic int references; /* the caller's, the thread's, and one while it is posted */
    _Atomic bool done, stop_wanted;

    /* Under the lock. */
    void (*on_done)(void *context);
    void *context;
    bool posted;
    TAILQ_ENTRY(process) in_mail;

    /* The thread's, once it has been posted. */
    struct launch launch;
    enum stage stage;
    TAILQ_ENTRY(process) in_stage;
};

TAILQ_HEAD(process_list, process);

struct supervisor {
    pthread_mutex_t lock;
    _Atomic size_t holders; /* processes that hold descriptors, or are being launched */
    _Atomic bool has_waiting, stop_wanted, quit_wanted, unheard;
    _Atomic pid_t started_in; /* 0 until the thread starts */
    _Atomic lsched_nanos max_kill_after;

    /* Under the lock. */
    struct process_list mail; /* new, or to be stopped */
    size_t unfinished;
    pthread_cond_t all_finished;
    struct ev_loop *loop; /* NULL until the thread starts */
    pthread_t thread;
    struct wakeup_fd wakeup_fd; /* in place of ev_async, which aborts if it gets no descriptor */

    /* The thread's. */
    ev_io ringing;
    struct process_list waiting, watched;
    lsched_nanos applied_kill_after;
};

static void free_process(struct process *process) {
    program_free(&process->program);
    free(process->child.input.bytes);
    free(process->child.result.out.bytes);
    free(process->child.result.err.bytes);
    free(process);
}

static void drop(struct process *process) {
    if (--process->references == 0) free_process(process);
}

static void try_to_launch(struct process *process, int ceiling) {
    process->supervisor->holders++;
    process->launch = launch_program(&process->program, process->child.input.size > 0, ceiling);
    process->child.deadline = nanos_after(nanos_now(), process->timeout);
    if (!process->launch.pid) process->supervisor->holders--;
}

/* ---- On the supervisor's thread ---- */

/* The analyzer can follow neither the reference count nor TAILQ_REMOVE. */
// NOLINTBEGIN(clang-analyzer-unix.Malloc)

static void move_to(struct process *process, enum stage stage) {
    struct supervisor *supervisor = process->supervisor;
    if (process->stage == STAGE_WAITING) TAILQ_REMOVE(&supervisor->waiting, process, in_stage);
    if (process->stage == STAGE_WATCHED) TAILQ_REMOVE(&supervisor->watched, process, in_stage);
    if (stage == STAGE_WAITING) TAILQ_INSERT_TAIL(&supervisor->waiting, process, in_stage);
    if (stage == STAGE_WATCHED) TAILQ_INSERT_TAIL(&supervisor->watched, process, in_stage);
    process->stage = stage;
    supervisor->has_waiting = !TAILQ_EMPTY(&supervisor->waiting);
}

static void announce(struct child *child) {
    struct process *process = (struct process *)child;
    if (process->supervisor->unheard) return;
    pthread_mutex_lock(&process->supervisor->lock);
    process->done = true;
    if (process->on_done) process->on_done(process->context);
    pthread_mutex_unlock(&process->supervisor->lock);
}

static void retire(struct child *child) {
    struct process *process = (struct process *)child;
    struct supervisor *supervisor = process->supervisor;
    if (process->stage == STAGE_WATCHED) supervisor->holders--;
    move_to(process, STAGE_GONE);
    drop(process);
    pthread_mutex_lock(&supervisor->lock);
    if (--supervisor->unfinished == 0) pthread_cond_broadcast(&supervisor->all_finished);
    pthread_mutex_unlock(&supervisor->lock);
}

static void fail(struct process *process, enum process_failure failure, int error) {
    process->child.result = (struct process_result){.failure = failure, .error = error};
    announce(&process->child);
    retire(&process->child);
}

static void follow_launch(struct process *process) {
    if (!process->launch.pid) {
        fail(process, process->launch.failure, process->launch.error);
        return;
    }
    move_to(process, STAGE_WATCHED);
    child_watch(&process->child, process->supervisor->loop, &process->launch);
    child_hurry(&process->child, process->supervisor->max_kill_after);
}

static void stop(struct process *process) {
    if (process->stage == STAGE_WATCHED) child_stop(&process->child);
    if (process->stage == STAGE_WAITING) fail(process, PROCESS_CANNOT_START, ECANCELED);
}

static bool spare_descriptors(struct supervisor *supervisor) {
    bool any = false;
    for (struct process *each = TAILQ_FIRST(&supervisor->watched); each;
         each = TAILQ_NEXT(each, in_stage))
        any |= child_spare_descriptor(&each->child);
    return any;
}

static void admit_waiting(struct supervisor *supervisor) {
    for (struct process *first; (first = TAILQ_FIRST(&supervisor->waiting));) {
        /* With nobody to wait for, it may use the spare descriptors, and otherwise it fails. */
        bool alone = supervisor->holders == 0;
        try_to_launch(first, alone ? INT_MAX : launch_descriptor_ceiling());
        if (!launch_was_short(&first->launch) || (alone && supervisor->holders == 0))
            follow_launch(first);
        else if (!spare_descriptors(supervisor))
            return;
    }
}

static struct process *take_mail(struct supervisor *supervisor) {
    pthread_mutex_lock(&supervisor->lock);
    struct process *process = TAILQ_FIRST(&supervisor->mail);
    if (process) {
        TAILQ_REMOVE(&supervisor->mail, process, in_mail);
        process->posted = false;
    }
    pthread_mutex_unlock(&supervisor->lock);
    return process;
}

static void read_mail(struct process *process) {
    if (process->stage == STAGE_NEW) {
        if (launch_was_short(&process->launch))
            move_to(process, STAGE_WAITING);
        else
            follow_launch(process);
    }
    if (process->stop_wanted) stop(process);
    drop(process);
}

static void on_wakeup_fd(struct ev_loop *loop, ev_io *ringing, int events) {
    (void)ringing, (void)events;
    struct supervisor *supervisor = ev_userdata(loop);
    wakeup_fd_clear(&supervisor->wakeup_fd);
    for (struct process *process; (process = take_mail(supervisor));) read_mail(process);

    bool stopping = supervisor->stop_wanted;
    lsched_nanos kill_after = supervisor->max_kill_after;
    if (!stopping && kill_after == supervisor->applied_kill_after) return;
    supervisor->applied_kill_after = kill_after;
    for (struct process *each = TAILQ_FIRST(&supervisor->watched); each;
         each = TAILQ_NEXT(each, in_stage)) {
        child_hurry(&each->child, kill_after);
        if (stopping) stop(each);
    }
    while (stopping && supervisor->has_waiting) stop(TAILQ_FIRST(&supervisor->waiting));
}

static void *supervise(void *argument) {
    struct supervisor *supervisor = argument;
    platform_name_thread("sched-exec");
    while (!supervisor->quit_wanted) {
        ev_run(supervisor->loop, EVRUN_ONCE);
        admit_waiting(supervisor);
    }
    ev_invoke(supervisor->loop, &supervisor->ringing, EV_READ);
    while (!TAILQ_EMPTY(&supervisor->watched))
        child_abandon(&TAILQ_FIRST(&supervisor->watched)->child);
    return NULL;
}

// NOLINTEND(clang-analyzer-unix.Malloc)

/* ---- Under the lock ---- */

static int start_thread(struct supervisor *supervisor) {
    if (!wakeup_fd_open(&supervisor->wakeup_fd)) return errno;
    /* poll, because libev reopens its epoll descriptor when a closed pipe lives on in a child that
     * is starting, and aborts if it cannot. */
    struct ev_loop *loop = ev_loop_new(EVBACKEND_POLL | EVFLAG_NOENV | EVFLAG_NOSIGMASK);
    int error = ENOMEM;
    if (loop) {
        ev_set_userdata(loop, supervisor);
        ev_io_init(&supervisor->ringing, on_wakeup_fd, supervisor->wakeup_fd.read_end, EV_READ);
        ev_io_start(loop, &supervisor->ringing);
        supervisor->loop = loop;
        supervisor->started_in = getpid();
        error = pthread_create(&supervisor->thread, NULL, supervise, supervisor);
        if (!error) return 0;
        supervisor->loop = NULL;
        ev_loop_destroy(loop);
    }
    wakeup_fd_close(&supervisor->wakeup_fd);
    return error;
}

static void ring(const struct supervisor *supervisor) {
    if (supervisor->loop) wakeup_fd_signal(&supervisor->wakeup_fd);
}

/* ---- On any thread ---- */

static void post(struct process *process) {
    struct supervisor *supervisor = process->supervisor;
    pthread_mutex_lock(&supervisor->lock);
    if (!process->posted) {
        process->posted = true;
        process->references++;
        TAILQ_INSERT_TAIL(&supervisor->mail, process, in_mail);
    }
    pthread_mutex_unlock(&supervisor->lock);
    ring(supervisor);
}

static struct process *new_process(struct supervisor *supervisor,
                                   const struct process_request *request) {
    struct process *process = malloc(sizeof *process);
    if (!process) return NULL;
    *process = (struct process){
        .child = {.input.size = request->input_size,
                  .max_output = request->max_output,
                  .kill_after = request->kill_after,
                  .on_exit = announce,
                  .on_gone = retire},
        .supervisor = supervisor,
        .timeout = request->timeout,
        .references = 2,
        .on_done = request->on_done,
        .context = request->context,
    };
    struct input *input = &process->child.input;
    if (input->size && (input->bytes = malloc(input->size)))
        memcpy(input->bytes, request->input, input->size);
    if (program_init(&process->program, request) && (input->bytes || !input->size)) return process;
    free_process(process);
    return NULL;
}

int process_start(struct supervisor *supervisor, const struct process_request *request,
                  struct process **started) {
    struct process *process = new_process(supervisor, request);
    if (!process) return ENOMEM;
    pthread_mutex_lock(&supervisor->lock);
    int error = supervisor->stop_wanted ? ECANCELED : 0;
    if (!error && !supervisor->loop) error = start_thread(supervisor);
    if (!error) supervisor->unfinished++;
    pthread_mutex_unlock(&supervisor->lock);
    if (error) {
        free_process(process);
        return error;
    }
    if (supervisor->has_waiting)
        process->launch.error = EMFILE;
    else
        try_to_launch(process, launch_descriptor_ceiling());
    *started = process;
    post(process);
    return 0;
}

const struct process_result *process_result(const struct process *process) {
    return process->done ? &process->child.result : NULL;
}

void process_stop(struct process *process) {
    if (!process->done && !atomic_exchange(&process->stop_wanted, true)) post(process);
}

void process_release(struct process *process) {
    pthread_mutex_lock(&process->supervisor->lock);
    process->on_done = NULL;
    pthread_mutex_unlock(&process->supervisor->lock);
    process_stop(process);
    drop(process);
}

struct supervisor *supervisor_new(void) {
    struct supervisor *supervisor = calloc(1, sizeof *supervisor);
    if (!supervisor) return NULL;
    pthread_mutex_init(&supervisor->lock, NULL);
    pthread_cond_init(&supervisor->all_finished, NULL);
    TAILQ_INIT(&supervisor->mail);
    TAILQ_INIT(&supervisor->waiting);
    TAILQ_INIT(&supervisor->watched);
    supervisor->max_kill_after = supervisor->applied_kill_after = LSCHED_NEVER;
    return supervisor;
}

void supervisor_hurry(struct supervisor *supervisor, lsched_nanos kill_after) {
    pthread_mutex_lock(&supervisor->lock);
    supervisor->max_kill_after = nanos_min(supervisor->max_kill_after, kill_after);
    ring(supervisor);
    pthread_mutex_unlock(&supervisor->lock);
}

void supervisor_stop_all(struct supervisor *supervisor) {
    lsched_nanos last_kill = nanos_after(nanos_now(), supervisor->max_kill_after);
    lsched_nanos deadline = nanos_after(last_kill, TIME_TO_DIE);
    struct timespec until = nanos_to_timespec(deadline);
    pthread_mutex_lock(&supervisor->lock);
    supervisor->stop_wanted = true;
    ring(supervisor);
    while (supervisor->unfinished > 0)
        if (pthread_cond_clockwait(&supervisor->all_finished, &supervisor->lock, CLOCK_MONOTONIC,
                                   &until) != 0)
            break;
    pthread_mutex_unlock(&supervisor->lock);
}

bool supervisor_lost_to_fork(const struct supervisor *supervisor) {
    pid_t started_in = supervisor->started_in;
    return started_in && started_in != getpid();
}

void supervisor_stop_unheard(struct supervisor *supervisor, lsched_nanos kill_after) {
    if (supervisor_lost_to_fork(supervisor)) return;
    supervisor->unheard = true;
    supervisor_hurry(supervisor, kill_after);
    supervisor_stop_all(supervisor);
}

void supervisor_free(struct supervisor *supervisor) {
    if (!supervisor) return;
    if (supervisor->loop) {
        supervisor->quit_wanted = true;
        ring(supervisor);
        pthread_join(supervisor->thread, NULL);
        ev_loop_destroy(supervisor->loop);
        wakeup_fd_close(&supervisor->wakeup_fd);
    }
    pthread_cond_destroy(&supervisor->all_finished);
    pthread_mutex_destroy(&supervisor->lock);
    free(supervisor);
}
