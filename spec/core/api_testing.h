/* For tests that use only the public calls. */
#ifndef SPEC_API_TESTING_H
#define SPEC_API_TESTING_H

#include "testing.h"

#include <string.h>

#define HOUR (3600 * LSCHED_SECOND)

#define assert_ok(call) assert_int_equal(call, LSCHED_OK)
#define assert_refused(call, status, cause)                                                        \
    do {                                                                                           \
        assert_int_equal(call, status);                                                            \
        if (!strstr(lsched_last_error(), cause)) fail_msg("%s", lsched_last_error());              \
    } while (0)

static inline lsched *real_pool(void) {
    lsched *pool = NULL;
    assert_ok(lsched_create(NULL, &pool));
    return pool;
}

static inline lsched *virtual_pool(void) {
    lsched *pool = real_pool();
    struct lsched_config config = lsched_get_config(pool);
    config.virtual_clock = true;
    assert_ok(lsched_configure(pool, &config));
    return pool;
}

#endif
