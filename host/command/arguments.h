/* The command line. */
#ifndef HOST_COMMAND_ARGUMENTS_H
#define HOST_COMMAND_ARGUMENTS_H

#include "core/history/recorder.h"
#include "host/lsched_lua.h"

enum exit_status { STATUS_GO_ON = -1, STATUS_SUCCESS, STATUS_FAILURE, STATUS_USAGE };

enum command {
    COMMAND_RUN,
    COMMAND_RUN_TASK,
    COMMAND_CRONTAB,
    COMMAND_CHECK_CRONTAB,
    COMMAND_CHECK,
    COMMAND_NEXT,
    COMMAND_CONTROL,
    COMMAND_HISTORY,
    COMMAND_QUEUE
};

/* A string is NULL if it was not given. */
struct invocation {
    int argc;
    char **argv;
    enum command command;

    /* For a script. */
    int script;       /* its place in argv; 0 if there is none */
    const char *code; /* from -e */
    long workers;     /* negative for the default */
    lsched_nanos grace;
    enum lsched_log_level log_level; /* the least that is shown */
    bool log_json, log_successes;
    const char *control, *listen, *state;
    struct retention keep;
    struct observer *observer; /* set by status_start, if either of those was given */

    /* For `crontab`. */
    int crontabs; /* how many files there are, from `script` on */
    const char *queue;
    bool system;

    /* For `run`, `next` and the control commands. */
    const char *verb;
    const char *operand; /* a cron expression, a task's name, or for `status` part of one */
    const char *zone, *after, *id;
    long count, offset;
    bool epoch, json, all, interrupt, wait;

    /* For `history`, with `state` and some of those. */
    const char *since;
    bool failed, output;
};

/* Answers --help and --version itself, and reports bad usage. */
enum exit_status arguments_parse(int argc, char **argv, struct invocation *invocation);

#endif
