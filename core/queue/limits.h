/* What a queue accepts, and its defaults: the same for scripts and for C. */
#ifndef CORE_QUEUE_LIMITS_H
#define CORE_QUEUE_LIMITS_H

#include "core/base/utf8.h"
#include "core/lsched.h"

#define QUEUE_DEFAULT_LEASE (30 * LSCHED_SECOND)
#define QUEUE_DEFAULT_TIMEOUT (5 * LSCHED_SECOND)
enum { QUEUE_DEFAULT_ATTEMPTS = 10, QUEUE_MAX_CONCURRENCY = 10000, QUEUE_MAX_JSON = 1024 * 1024 };

/* Returns what is wrong with a queue's options, or NULL. */
static inline const char *queue_config_problem(lsched_nanos lease, lsched_nanos timeout) {
    if (lease < 100 * LSCHED_MILLISECOND) return "lease must be at least 100ms";
    bool fits = timeout >= LSCHED_MILLISECOND && timeout <= 86400 * LSCHED_SECOND;
    return fits ? NULL : "timeout must be from 1ms to a day";
}

/* Returns what is wrong with a handler's name, a key or a serial value; or NULL. */
static inline const char *queue_name_problem(const char *name, size_t length) {
    if (length == 0 || length > 1000) return "must be 1 to 1000 bytes long";
    return utf8_is_text(name, length) ? NULL : "must be UTF-8 text without a NUL byte";
}

/* In microseconds. Rounds up, so that nothing starts early. */
static inline int64_t queue_delay(lsched_nanos delay) {
    return delay > 0 ? (delay - 1) / LSCHED_MICROSECOND + 1 : 0;
}

#endif
