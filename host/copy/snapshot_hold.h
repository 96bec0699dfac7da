/* Using a parcel that another thread may replace. */
#ifndef HOST_COPY_SNAPSHOT_HOLD_H
#define HOST_COPY_SNAPSHOT_HOLD_H

#include "host/copy/snapshot.h"

#include <pthread.h>

/* Reads `*slot` under `lock`, and pushes a userdata that keeps that parcel, if any, in use. */
struct parcel *parcel_hold(lua_State *L, struct parcel *const *slot, pthread_mutex_t *lock);

#endif
