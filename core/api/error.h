/* What lsched_last_error returns. */
#ifndef CORE_API_ERROR_H
#define CORE_API_ERROR_H

#include "core/lsched.h"

/* Each of these returns `status`. The second has only lsched_strerror to say, and ignores
 * LSCHED_OK. */
__attribute__((format(printf, 2, 3))) enum lsched_status error_explain(enum lsched_status status,
                                                                       const char *format, ...);
enum lsched_status error_note(enum lsched_status status);

#endif
