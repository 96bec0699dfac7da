/* Using a snapshot that another thread may replace. */
#ifndef HOST_COPY_SNAPSHOT_HOLD_H
#define HOST_COPY_SNAPSHOT_HOLD_H

#include "host/copy/snapshot.h"

#include <pthread.h>

/* Reads `*slot` under `lock`, and pushes a userdata that keeps that snapshot, if any, in use. */
struct snapshot *snapshot_hold(lua_State *L, struct snapshot *const *slot, pthread_mutex_t *lock);

#endif
