/* A copy of a Lua value in C memory, as stores and channels keep it for any state to read. */
#ifndef HOST_API_SHARED_VALUE_H
#define HOST_API_SHARED_VALUE_H

#include "host/api/arguments.h"
#include "host/base/text.h"
#include "host/copy/snapshot.h"

struct host;

/* It is `text`, or the root of `snapshot`, or else `scalar`. Zeroed, it is nil. */
struct shared_value {
    struct value scalar;
    struct text *text;
    struct snapshot *snapshot;
    const struct host *host; /* if it holds a task or the like: the only host that sees it */
};

/* Raises if the value cannot be shared. The caller must release the copy. May leave more on the
 * stack, as closing that can raise. */
struct shared_value shared_value_of(struct call call, int index);

/* Pushes a fresh copy; or nil, if it is another host's. */
void shared_value_push(lua_State *L, const struct shared_value *value);

/* Any thread. Releasing leaves it nil. */
void shared_value_retain(const struct shared_value *value);
void shared_value_release(struct shared_value *value);

static inline bool shared_value_is_scalar(const struct shared_value *value) {
    return !value->text && !value->snapshot;
}

static inline bool shared_value_is_nil(const struct shared_value *value) {
    return shared_value_is_scalar(value) && value->scalar.tag == V_NIL;
}

#endif
