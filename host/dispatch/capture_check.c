#include "host/dispatch/capture_check.h"

#include "host/copy/describe.h"
#include "host/copy/unpack.h"
#include "host/dispatch/dispatch_state.h"
#include "host/dispatch/pinned_group.h"

enum ownership {
    OWNERSHIP_NONE,   /* any change is a fault */
    OWNERSHIP_CLAIMS, /* a change to what no other job holds is reported in `claimed` */
    OWNERSHIP_OWNS,   /* such a change is expected */
};

struct capture_check {
    struct captures captures;
    bool original; /* check the originals, which are not put right; otherwise the copy */
    enum ownership ownership;
    bool claimed;
};

struct inspection {
    struct capture_check *check;
    int copy;
    uint32_t fault;
};

static void inspect(lua_State *L, uint32_t node, void *context) {
    struct inspection *inspection = context;
    struct capture_check *check = inspection->check;
    unsigned marks = snapshot_node(check->captures.snapshot, node)->marks;
    bool alone = !(marks & MARK_SHARED);
    if (!(marks & MARK_SUSPECT) ||
        (alone && (check->ownership == OWNERSHIP_OWNS || check->claimed)))
        return;
    if (!copy_differs(L, inspection->copy, node)) return;

    if (alone && check->ownership == OWNERSHIP_CLAIMS) {
        check->claimed = true;
        return;
    }
    if (!check->original) {
        unpack_restore(L, inspection->copy, node);
    } else {
        uint64_t key = hash_pair(key_of_pointer(check->captures.snapshot), node);
        if (!map_add(L, &state_of(L)->dispatch->reported, key)) return;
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

/* Raises, naming the table, if something has changed that should not have. */
static int check_one(lua_State *L) {
    struct capture_check *check = lua_touserdata(L, 1);
    if (!check->captures.watch || !copy_find(L, check->captures.snapshot, check->original))
        return 0;
    struct inspection inspection = {check, lua_gettop(L), 0};
    snapshot_walk(L, check->captures.snapshot, &check->captures.watch, 1, MARK_REACHES_SUSPECT,
                  inspect, &inspection);
    if (inspection.fault) {
        capture_check_push_complaint(L, check->captures.snapshot, inspection.fault, "another job");
        lua_error(L);
    }
    return 0;
}

/* A job that alone holds what it changed keeps the change: on this worker, or by way of home. */
static int claim(lua_State *L) {
    const struct activation *activation = lua_touserdata(L, 1);
    struct job *job = activation->job;
    struct snapshot_run *snapshot_run = &job->extra->snapshot_run;
    if (job->stage != STAGE_LENT) {
        pinned_group_create_for(L, job, activation->state->vm.place);
    } else if (lua_status(activation->thread) != LUA_YIELD) {
        if (!snapshot_run->event) snapshot_run->event = allocate(L, sizeof *snapshot_run->event);
        snapshot_run->changes = changes_pack(L, job_push_copy(L, job), &job->captures.root, 1, 0);
    }
    return 0;
}

bool capture_check_run(struct activation *activation) {
    struct state *state = activation->state;
    struct job *job = activation->job;
    struct capture_check own = {.captures = job->captures, .original = !activation->on_copy};
    if (activation->on_copy)
        own.ownership = pinned_group_of(job) ? OWNERSHIP_OWNS : OWNERSHIP_CLAIMS;
    bool clean = state_protect(state, check_one, &own, 0);
    if (own.claimed && !state_protect(state, claim, activation, 0)) {
        if (!clean) lua_remove(state->vm.L, -2);
        return false;
    }
    if (!clean || activation->on_copy || !job->extra->parent_captures) return clean;

    const struct parent_captures *parent_captures = job->extra->parent_captures;
    struct capture_check inherited = {
        parent_captures->captures, parent_captures->original,
        parent_captures->pinned_group ? OWNERSHIP_OWNS : OWNERSHIP_NONE, false};
    return state_protect(state, check_one, &inherited, 0);
}
