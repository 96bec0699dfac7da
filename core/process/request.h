/* A request to run a program, and its result. */
#ifndef CORE_PROCESS_REQUEST_H
#define CORE_PROCESS_REQUEST_H

#include "core/lsched.h"

/* All of it is copied by process_start. */
struct process_request {
    const char *const *argv; /* ends with NULL */
    const char *const *env;  /* "NAME=value" sets, "NAME" removes; ends with NULL, or is NULL */
    const char *cwd;         /* or NULL */
    const char *user;        /* to run it as, or NULL */
    const char *input;
    size_t input_size;
    size_t max_output;       /* for each stream */
    lsched_nanos timeout;    /* from when the program starts */
    lsched_nanos kill_after; /* from TERM to KILL */

    /* Called on the I/O thread, and never after process_release. These callbacks must be brief, and
     * must not call the functions of process.h. */
    void (*on_done)(void *context);   /* at most once */
    void (*on_output)(void *context); /* optional: there is more for process_take_output */
    void *context;
};

enum process_failure {
    PROCESS_NO_FAILURE,
    PROCESS_NOT_ON_PATH,
    PROCESS_BAD_CWD,
    PROCESS_BAD_USER, /* with ENOENT if there is none */
    PROCESS_CANNOT_START,
    PROCESS_OUTPUT_LOST, /* some did not reach its reader, for want of memory */
    PROCESS_STATUS_LOST, /* something else reaped it */
};

enum { PROCESS_TAIL_SIZE = 768, PROCESS_MAX_LINE = 64 * 1024 };

struct process_output {
    char *bytes;
    size_t size;
    bool truncated;
    char tail[PROCESS_TAIL_SIZE]; /* its last bytes, even if it was truncated */
    size_t tail_size;
};

/* Without its LF or CRLF. A longer line than PROCESS_MAX_LINE comes in pieces. */
struct process_line {
    const char *bytes;
    size_t size;
    int stream; /* STDOUT_FILENO or STDERR_FILENO */
};

struct process_result {
    enum process_failure failure;
    int error;  /* the failure's errno */
    int signal; /* the one that ended it; if 0, it exited with `code` */
    int code;
    bool timed_out;
    struct process_output out, err;
};

#endif
