#include "host/copy/snapshot_hold.h"

static int let_go(lua_State *L) {
    struct parcel **held = lua_touserdata(L, 1);
    parcel_release(*held);
    *held = NULL;
    return 0;
}

static const struct box_type HOLD_BOX = {let_go, 0};

struct parcel *parcel_hold(lua_State *L, struct parcel *const *slot, pthread_mutex_t *lock) {
    struct parcel **held = box_new(L, sizeof(void *), &HOLD_BOX);
    pthread_mutex_lock(lock);
    *held = parcel_retain(*slot);
    pthread_mutex_unlock(lock);
    return *held;
}
