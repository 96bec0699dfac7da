#include "host/dispatch/capture_check.h"

#include "host/copy/describe.h"
#include "host/copy/unpack.h"

struct inspection {
    struct audit *audit;
    int copy;
    uint32_t fault;
};

static void inspect(lua_State *L, uint32_t node, void *context) {
    struct inspection *inspection = context;
    struct audit *audit = inspection->audit;
    unsigned marks = parcel_node(audit->cargo.parcel, node)->marks;
    bool alone = !(marks & MARK_SHARED);
    if (!(marks & MARK_SUSPECT) || (alone && (audit->tenure == TENURE_OWNS || audit->claimed)))
        return;
    if (!copy_differs(L, inspection->copy, node)) return;

    if (alone && audit->tenure == TENURE_CLAIMS) {
        audit->claimed = true;
        return;
    }
    if (!audit->original) {
        unpack_restore(L, inspection->copy, node);
    } else {
        uint64_t key = hash_pair(key_of_pointer(audit->cargo.parcel), node);
        if (!map_add(L, &state_of(L)->reported, key)) return;
    }
    if (!inspection->fault) inspection->fault = node;
}

void audit_push_complaint(lua_State *L, const struct parcel *parcel, uint32_t node,
                          const char *other_holder) {
    describe_variable(L, parcel, node);
    lua_pushfstring(L,
                    "the job changed %s in a way that could not be foreseen, and %s holds a "
                    "separate copy.\nGive the jobs that use it one `group`, or keep it in "
                    "sched.shared.",
                    lua_tostring(L, -1), other_holder);
    lua_remove(L, -2);
}

void audit_run(lua_State *L, struct audit *audit) {
    if (!audit->cargo.watch || !copy_find(L, audit->cargo.parcel, audit->original)) return;
    struct inspection inspection = {audit, lua_gettop(L), 0};
    parcel_walk(L, audit->cargo.parcel, &audit->cargo.watch, 1, MARK_REACHES_SUSPECT, inspect,
                &inspection);
    if (inspection.fault) {
        audit_push_complaint(L, audit->cargo.parcel, inspection.fault, "another job");
        lua_error(L);
    }
    lua_pop(L, 1);
}
