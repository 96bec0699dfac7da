/* What lsched_last_error returns. */
#ifndef CORE_API_ERROR_H
#define CORE_API_ERROR_H

#include "core/lsched.h"

/* Sets the last error to that text, and returns `status`. */
__attribute__((format(printf, 2, 3))) enum lsched_status error_explain(enum lsched_status status,
                                                                       const char *format, ...);

/* Sets the last error to what lsched_strerror says, unless `status` is LSCHED_OK. Returns it. */
enum lsched_status error_note(enum lsched_status status);

#endif
