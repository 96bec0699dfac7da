#include "host/copy/snapshot_hold.h"

static int let_go(lua_State *L) {
    struct snapshot **held = lua_touserdata(L, 1);
    snapshot_release(*held);
    *held = NULL;
    return 0;
}

static const struct box_type HOLD_BOX = {let_go, 0};

struct snapshot *snapshot_hold(lua_State *L, struct snapshot *const *slot, pthread_mutex_t *lock) {
    struct snapshot **held = box_new(L, sizeof(void *), &HOLD_BOX);
    pthread_mutex_lock(lock);
    *held = snapshot_retain(*slot);
    pthread_mutex_unlock(lock);
    return *held;
}
