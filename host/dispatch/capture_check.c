#include "host/dispatch/capture_check.h"

#include "host/copy/describe.h"
#include "host/copy/unpack.h"

struct inspection {
    struct capture_check *capture_check;
    int copy;
    uint32_t fault;
};

static void inspect(lua_State *L, uint32_t node, void *context) {
    struct inspection *inspection = context;
    struct capture_check *capture_check = inspection->capture_check;
    unsigned marks = snapshot_node(capture_check->captures.snapshot, node)->marks;
    bool alone = !(marks & MARK_SHARED);
    if (!(marks & MARK_SUSPECT) ||
        (alone && (capture_check->ownership == OWNERSHIP_OWNS || capture_check->claimed)))
        return;
    if (!copy_differs(L, inspection->copy, node)) return;

    if (alone && capture_check->ownership == OWNERSHIP_CLAIMS) {
        capture_check->claimed = true;
        return;
    }
    if (!capture_check->original) {
        unpack_restore(L, inspection->copy, node);
    } else {
        uint64_t key = hash_pair(key_of_pointer(capture_check->captures.snapshot), node);
        if (!map_add(L, &state_of(L)->reported, key)) return;
    }
    if (!inspection->fault) inspection->fault = node;
}

void capture_check_push_complaint(lua_State *L, const struct snapshot *snapshot, uint32_t node,
                                  const char *other_holder) {
    describe_variable(L, snapshot, node);
    lua_pushfstring(L,
                    "the job changed %s in a way that could not be foreseen, and %s holds a "
                    "separate copy.\nGive the jobs that use it one `group`, or keep it in "
                    "sched.shared.",
                    lua_tostring(L, -1), other_holder);
    lua_remove(L, -2);
}

void capture_check_run(lua_State *L, struct capture_check *capture_check) {
    if (!capture_check->captures.watch ||
        !copy_find(L, capture_check->captures.snapshot, capture_check->original))
        return;
    struct inspection inspection = {capture_check, lua_gettop(L), 0};
    snapshot_walk(L, capture_check->captures.snapshot, &capture_check->captures.watch, 1,
                  MARK_REACHES_SUSPECT, inspect, &inspection);
    if (inspection.fault) {
        capture_check_push_complaint(L, capture_check->captures.snapshot, inspection.fault,
                                     "another job");
        lua_error(L);
    }
    lua_pop(L, 1);
}
