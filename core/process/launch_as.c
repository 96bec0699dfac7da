#include "core/process/launch_as.h"

#include "core/base/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* What the child writes to a pipe if it fails. An exec closes the pipe instead. */
struct report {
    enum process_failure failure;
    int error;
};

/* ---- In the child of a process with threads, where only async-signal-safe calls will do ---- */

/* Leaves the report's pipe just above the streams, and nothing above that. */
static bool set_descriptors(const int *streams, int *report) {
    enum { REPORT = STDERR_FILENO + 1 };
    int moved = fcntl(*report, F_DUPFD_CLOEXEC, REPORT + 1);
    if (moved < 0) return false;
    *report = moved;
    for (int i = STDIN_FILENO; i <= STDERR_FILENO; i++)
        if (dup2(streams[i] < 0 ? open("/dev/null", O_RDONLY) : streams[i], i) < 0) return false;
    if (dup3(*report, REPORT, O_CLOEXEC) < 0) return false;
    *report = REPORT;
    platform_close_from(REPORT + 1);
    return true;
}

static void reset_signals(void) {
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

/* Returns only after a failure, with errno set. */
static enum process_failure become(const struct program *program, const char *path,
                                   const int *streams, int *report) {
    const struct account *account = program->account;
    /* Another user gets a session, and not just a group, so that it cannot type into our terminal.
     */
    if ((account ? setsid() : setpgid(0, 0)) < 0 || !set_descriptors(streams, report))
        return PROCESS_CANNOT_START;
    if (account && (setgroups((size_t)account->group_count, account->groups) != 0 ||
                    setgid(account->entry.pw_gid) != 0 || setuid(account->entry.pw_uid) != 0))
        return PROCESS_BAD_USER;
    if (program->cwd && chdir(program->cwd) != 0) return PROCESS_BAD_CWD;
    reset_signals();
    execve(path, program->argv, program_environment(program));
    return PROCESS_CANNOT_START;
}

/* ---- In the parent ---- */

int launch_as(const struct program *program, const char *path, const int *streams, pid_t *pid,
              enum process_failure *failure) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return errno;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* so that no handler of ours runs in the child */
    struct report report = {PROCESS_CANNOT_START, (*pid = fork()) < 0 ? errno : 0};
    if (*pid == 0) {
        report.failure = become(program, path, streams, &ends[1]);
        report.error = errno;
        _exit(write(ends[1], &report, sizeof report) < 0 ? 126 : 127);
    }
    close(ends[1]);
    if (*pid > 0 && read(ends[0], &report, sizeof report) > 0) waitpid(*pid, NULL, 0);
    close(ends[0]);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    *failure = report.failure;
    return report.error;
}
