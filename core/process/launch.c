#include "core/process/launch.h"

#include "core/base/platform.h"
#include "core/process/launch_as.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Few enough that 500 programs, at two each, fit under the usual limit of 1024. */
enum { SPARE_DESCRIPTORS = 8 };

int launch_descriptor_ceiling(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur > INT_MAX) return INT_MAX;
    return (int)limit.rlim_cur - SPARE_DESCRIPTORS;
}

bool launch_was_short(const struct launch *launch) {
    return launch->error == EMFILE || launch->error == ENFILE || launch->error == EAGAIN;
}

static void close_all(int descriptors[STREAM_COUNT]) {
    for (int i = 0; i < STREAM_COUNT; i++) {
        if (descriptors[i] != NO_DESCRIPTOR) close(descriptors[i]);
        descriptors[i] = NO_DESCRIPTOR;
    }
}

/* The caller closes both ends, even after a failure. */
static int open_pipe(int stream, int *ours, int *theirs, int ceiling) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return errno;
    *ours = ends[stream == STDIN_FILENO];
    *theirs = ends[stream != STDIN_FILENO];
    if (*ours >= ceiling) return EMFILE;
    if (fcntl(*ours, F_SETFL, O_NONBLOCK) != 0) return errno;
    if (*theirs >= STREAM_COUNT) return 0;

    /* Our own standard streams are closed, and setting up one of the child's could replace this. */
    int moved = fcntl(*theirs, F_DUPFD_CLOEXEC, STREAM_COUNT);
    if (moved < 0) return errno;
    close(*theirs);
    *theirs = moved;
    return 0;
}

static int add_actions(posix_spawn_file_actions_t *actions, const int theirs[STREAM_COUNT],
                       const char *cwd) {
    int error = 0;
    for (int i = 0; i < STREAM_COUNT && !error; i++)
        error = theirs[i] == NO_DESCRIPTOR
                    ? posix_spawn_file_actions_addopen(actions, i, "/dev/null", O_RDONLY, 0)
                    : posix_spawn_file_actions_adddup2(actions, theirs[i], i);
    if (!error && cwd) error = posix_spawn_file_actions_addchdir_np(actions, cwd);
#if PLATFORM_SPAWN_CLOSES
    /* What io.open and most libraries open is not close-on-exec. */
    if (!error) error = posix_spawn_file_actions_addclosefrom_np(actions, STREAM_COUNT);
#endif
    return error;
}

static void init_attributes(posix_spawnattr_t *attributes) {
    sigset_t none, all;
    sigemptyset(&none);
    /* sigfillset omits glibc's own two signals, which the child would then find ignored. */
    memset(&all, UCHAR_MAX, sizeof all);
    posix_spawnattr_init(attributes);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setpgroup(attributes, 0);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                             POSIX_SPAWN_SETPGROUP);
}

static int spawn(const struct program *program, const char *path, const int theirs[STREAM_COUNT],
                 pid_t *pid) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    init_attributes(&attributes);
    int error = add_actions(&actions, theirs, program->cwd);
    if (!error)
        error = posix_spawn(pid, path, &actions, &attributes, program->argv,
                            program_environment(program));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static struct launch failed(enum process_failure failure, int error) {
    return (struct launch){0, {NO_DESCRIPTOR, NO_DESCRIPTOR, NO_DESCRIPTOR}, failure, error};
}

struct launch launch_program(const struct program *program, bool has_input, int ceiling) {
    if (program->account_error) return failed(PROCESS_BAD_USER, program->account_error);
    /* posix_spawn would not say which of the two was missing. */
    int error = program->account ? 0 : program_check_cwd(program);
    if (error) return failed(PROCESS_BAD_CWD, error);
    char path[PATH_MAX];
    error = program_locate(program, path);
    if (error) return failed(error == ENOENT ? PROCESS_NOT_ON_PATH : PROCESS_CANNOT_START, error);

    struct launch launch = {.pipes = {NO_DESCRIPTOR, NO_DESCRIPTOR, NO_DESCRIPTOR}};
    int theirs[STREAM_COUNT] = {NO_DESCRIPTOR, NO_DESCRIPTOR, NO_DESCRIPTOR};
    enum process_failure failure = PROCESS_CANNOT_START;
    for (int i = has_input ? STDIN_FILENO : STDOUT_FILENO; i < STREAM_COUNT && !error; i++)
        error = open_pipe(i, &launch.pipes[i], &theirs[i], ceiling);
    if (!error)
        error = program->account || !PLATFORM_SPAWN_CLOSES
                    ? launch_as(program, path, theirs, &launch.pid, &failure)
                    : spawn(program, path, theirs, &launch.pid);
    close_all(theirs);
    if (!error) return launch;
    close_all(launch.pipes);
    /* The system says the same of a missing interpreter as of a missing program. */
    if (failure == PROCESS_CANNOT_START && error == ENOENT && !program_check_file(program, path))
        error = ENOEXEC;
    return failed(failure, error);
}
