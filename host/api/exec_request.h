/* The arguments of sched.exec and sched.command. */
#ifndef HOST_API_EXEC_REQUEST_H
#define HOST_API_EXEC_REQUEST_H

#include "core/process/request.h"
#include "host/api/arguments.h"

enum { EXEC_ARGV = 1, EXEC_OPTIONS };

struct exec_request {
    struct process_request process;
    bool check;
    int output; /* the stack index of the function that takes each line, or 0 */
};

/* Pushes what the request points to. */
struct exec_request exec_request_check(struct call call);

#endif
