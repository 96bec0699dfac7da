#include "host/command/pid1.h"

#include "host/command/arguments.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KILLED_BY_SIGNAL = 128 }; /* plus its number, as in a shell */

static void reap(pid_t child) {
    int status;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
        if (ended == child)
            _exit(WIFEXITED(status) ? WEXITSTATUS(status) : KILLED_BY_SIGNAL + WTERMSIG(status));
}

/* A terminal's keys signal the whole process group, but its hang-up only the session's leader. */
static bool reached_child(const siginfo_t *info) {
    return info->si_code == SI_KERNEL && info->si_signo != SIGHUP;
}

static _Noreturn void serve_as_init(pid_t child, const sigset_t *blocked) {
    for (;;) {
        siginfo_t info;
        int number = sigwaitinfo(blocked, &info);
        if (number == SIGCHLD)
            reap(child);
        else if (number > 0 && !reached_child(&info))
            kill(child, number);
    }
}

void pid1_fork(void) {
    sigset_t all, before;
    sigfillset(&all);
    signal(SIGCHLD, SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    if (child < 0) {
        perror("sched: cannot fork, as PID 1 must");
        _exit(STATUS_FAILURE);
    }
    if (child > 0) serve_as_init(child, &all);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
