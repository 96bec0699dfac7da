/* What sched.exec returns, or raises. */
#ifndef HOST_API_EXEC_RESULT_H
#define HOST_API_EXEC_RESULT_H

#include "host/api/exec_request.h"

/* Pushes the table. Raises if the program could not be run, or if it fails the request's check. */
int exec_result_push(lua_State *L, const struct exec_request *request,
                     const struct process_result *result);

#endif
