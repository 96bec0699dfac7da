/* The command line. */
#ifndef HOST_COMMAND_ARGUMENTS_H
#define HOST_COMMAND_ARGUMENTS_H

#include "host/lsched_lua.h"

enum exit_status { STATUS_GO_ON = -1, STATUS_SUCCESS, STATUS_FAILURE, STATUS_USAGE };

/* The words of `sched next`. */
struct next_request {
    const char *expression, *zone, *after; /* NULL if not given */
    long count;
    bool epoch;
};

/* The words of `sched status`, `pause`, `resume`, `trigger` and `cancel`. */
struct control_request {
    const char *verb;      /* NULL if it is none of those */
    const char *name, *id; /* NULL if not given; for status, part of a name */
    long offset, limit;
    bool json, all, interrupt;
};

struct invocation {
    int argc;
    char **argv;
    int script;       /* its place in argv; 0 if there is none */
    const char *code; /* from -e */
    bool check;
    int workers; /* negative for the default */
    lsched_nanos grace;
    bool log_json;
    enum lsched_log_level log_level; /* the least that is shown */
    bool log_successes;
    const char *control, *listen; /* NULL if not given */
    struct observer *observer;    /* set by status_start, if either was */
    struct control_request order;
    struct next_request next;
    bool misused; /* found only once the command has begun */
};

/* Answers --help and --version itself, and reports bad usage. */
enum exit_status arguments_parse(int argc, char **argv, struct invocation *invocation);

#endif
