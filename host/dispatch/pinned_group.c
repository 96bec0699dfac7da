#include "host/dispatch/pinned_group.h"
#include "host/job/job_table.h"

#include "host/copy/describe.h"
#include "host/copy/pack.h"
#include "host/copy/unpack.h"
#include "host/job/host.h"
#include "host/job/job_control.h"
#include "host/job/result.h"
#include "host/job/scheduler.h"
#include "host/job/worker.h"
#include "host/vm/log.h"

#include <stdlib.h>

static const char ENCLOSURES = 0; /* on a worker: pinned group -> handle -> its results */

struct pinned_group {
    _Atomic uint32_t members;
    int worker;
    struct scheduler *scheduler;
    struct state *home;
    struct text *name; /* its founder's */
    struct snapshot *snapshot, *changes;
    index_vector roots;
    uint32_t reserved;
    struct job *last;
};

struct pinned_group *pinned_group_new(lua_State *L, const struct job *founder,
                                      struct snapshot *snapshot, int worker) {
    struct pinned_group *pinned_group = allocate(L, sizeof *pinned_group);
    *pinned_group = (struct pinned_group){.members = 1,
                                          .worker = worker,
                                          .scheduler = founder->scheduler,
                                          .home = founder->home,
                                          .name = text_retain(founder->name),
                                          .snapshot = snapshot_retain(snapshot)};
    return pinned_group;
}

static void free_pinned_group(void *data) {
    struct pinned_group *pinned_group = data;
    snapshot_release(pinned_group->changes);
    snapshot_release(pinned_group->snapshot);
    text_release(pinned_group->name);
    if (pinned_group->last) job_end(pinned_group->last);
    free(pinned_group->roots.items);
    free(pinned_group);
}

void pinned_group_reserve(lua_State *L, struct pinned_group *pinned_group) {
    pinned_group->reserved++;
    vector_reserve(L, pinned_group->roots, pinned_group->reserved);
}

void pinned_group_join(struct pinned_group *pinned_group) {
    pinned_group->members++;
}

static struct pinned_group *take_membership(struct job *job) {
    return job->extra->pinned_group ? atomic_exchange(&job->extra->pinned_group, NULL) : NULL;
}

/* A job gets its outcome before it is released, so either that sees the pinned group or we see
 * that. */
void pinned_group_add(struct pinned_group *pinned_group, struct job *job) {
    pinned_group->roots.items[pinned_group->roots.count++] = job->captures.root;
    pinned_group_join(pinned_group);
    job->extra->pinned_group = pinned_group;
    if (job->outcome != OUTCOME_NONE && take_membership(job))
        pinned_group_leave(pinned_group, NULL);
}

void pinned_group_create_for(lua_State *L, struct job *job, int worker) {
    enum lsched_status status = lsched_move(job->scheduler->pool, job->id, worker);
    if (status != LSCHED_OK) luaL_error(L, "%s", lsched_strerror(status));
    struct job_extra *extra = job_extra(L, job);
    struct pinned_group *pinned_group = pinned_group_new(L, job, job->captures.snapshot, worker);
    extra->pinned_group = pinned_group;
    vector_push(L, pinned_group->roots, job->captures.root);
    job->placement = PLACE_PINNED;
}

struct pinned_group *pinned_group_of(struct job *job) {
    return atomic_load_explicit(&job->extra->pinned_group, memory_order_acquire);
}

int pinned_group_worker(const struct pinned_group *pinned_group) {
    return pinned_group->worker;
}

/* ---- The way home ---- */

static void pack_if_changed(lua_State *L, uint32_t node, void *context) {
    struct packer *packer = context;
    unsigned marks = snapshot_node(packer->snapshot->source, node)->marks;
    if (marks & MARK_CHANGING && copy_differs(L, packer->source, node)) pack_change(packer, node);
}

void pinned_group_enclose_results(lua_State *L, struct job *job, int first) {
    int top = lua_gettop(L), results = top + 1, by_pinned_group = top + 2;
    result_push_list(L, first, top - first + 1);
    push_registry_table(L, &ENCLOSURES, NULL);
    if (lua_rawgetp(L, by_pinned_group, pinned_group_of(job)) == LUA_TNIL) {
        lua_newtable(L);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, by_pinned_group, pinned_group_of(job));
    }
    /* The other members get the same tables too. */
    shareable_push(L, &job->base);
    lua_pushvalue(L, results);
    lua_setiuservalue(L, -2, HANDLE_RESULTS);
    lua_pushvalue(L, results);
    lua_rawset(L, -3);
    lua_settop(L, top);
}

static int pack_on_worker(lua_State *L) {
    enum { COPY = 2, BY_GROUP, ENCLOSURE };
    struct pinned_group *pinned_group = lua_touserdata(L, 1);
    const struct snapshot *snapshot = pinned_group->snapshot;
    if (!copy_find(L, snapshot, false)) return 0;
    push_registry_table(L, &ENCLOSURES, NULL);
    if (lua_rawgetp(L, BY_GROUP, pinned_group) != LUA_TNIL) {
        lua_pushnil(L);
        lua_rawsetp(L, BY_GROUP, pinned_group);
    }
    if (snapshot->before_run.tag == V_NODE)
        vector_push(L, pinned_group->roots, snapshot->before_run.node);
    struct packer *packer = pack_begin(L, PACK_CHANGES, COPY);
    snapshot_walk(L, snapshot, pinned_group->roots.items, pinned_group->roots.count,
                  MARK_REACHES_CHANGING, pack_if_changed, packer);
    if (packer->snapshot->roots.count > 0)
        packer->snapshot->enclosure = pack_value(packer, ENCLOSURE);
    pinned_group->changes = pack_take(packer);
    return 0;
}

/* Only on = "worker" lets the script, or another task, change an original while it is away. */
static void drop_conflicts(lua_State *L, struct pinned_group *pinned_group, int originals) {
    struct snapshot *changes = pinned_group->changes;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < changes->roots.count; i++) {
        uint32_t origin = snapshot_node(changes, changes->roots.items[i].node)->origin;
        if (!copy_differs(L, originals, origin)) {
            changes->roots.items[kept++] = changes->roots.items[i];
            continue;
        }
        describe_variable(L, pinned_group->snapshot, origin);
        log_printf(&pinned_group->scheduler->host->setup, LSCHED_LOG_ERROR, pinned_group->name,
                   "changed its copy of %s, but so did the script or another task, and this "
                   "change is lost.\nLeave out on = \"worker\", or use sched.shared.",
                   lua_tostring(L, -1));
        pinned_group->scheduler->uncollected++;
        lua_pop(L, 1);
    }
    changes->roots.count = kept;
}

static int write_back(lua_State *L) {
    struct pinned_group *pinned_group = lua_touserdata(L, 1);
    if (!copy_find(L, pinned_group->snapshot, true)) return 0;
    drop_conflicts(L, pinned_group, 2);
    unpack_changes(L, pinned_group->changes);
    for (lua_pushnil(L); lua_istable(L, 3) && lua_next(L, 3); lua_pop(L, 1)) {
        job_table_push_handle(L, (struct job *)shareable_test(L, -2));
        lua_insert(L, -2);
        lua_setiuservalue(L, -2, HANDLE_RESULTS);
    }
    return 0;
}

static void travel(void *data, struct lsched_run *run) {
    struct pinned_group *pinned_group = data;
    if (pinned_group->scheduler->host->closing) return;
    struct state *state = scheduler_state(pinned_group->scheduler, run->place);
    bool succeeded = state && state_attempt(state, run->resumed ? write_back : pack_on_worker,
                                            pinned_group, "write a task's changes back");
    if (succeeded && !run->resumed && pinned_group->changes &&
        pinned_group->changes->roots.count > 0) {
        succeeded = lsched_move(run->pool, run->id, pinned_group->home->vm.place) == LSCHED_OK;
        if (succeeded) run->outcome = LSCHED_SUSPENDED;
        if (!succeeded)
            log_printf(&pinned_group->scheduler->host->setup, LSCHED_LOG_ERROR, pinned_group->name,
                       "could not send its changes home");
    }
    if (!succeeded) pinned_group->scheduler->uncollected++;
}

bool pinned_group_leave(struct pinned_group *pinned_group, struct job *last) {
    if (--pinned_group->members > 0) return false;
    pinned_group->last = last;
    /* Planning failed before any job joined, so there is nothing to fetch. */
    if (pinned_group->roots.count == 0) {
        free_pinned_group(pinned_group);
        return true;
    }
    struct lsched_task chore = {.fn = travel,
                                .data = pinned_group,
                                .release = free_pinned_group,
                                .place = pinned_group->worker,
                                .chore = true};
    enum lsched_status status = lsched_schedule(pinned_group->scheduler->pool, &chore, NULL);
    if (status == LSCHED_OK) return true;
    /* A pool can drain under a pinned group only if all its jobs were cancelled while being placed.
     */
    if (status != LSCHED_SHUT_DOWN) {
        log_printf(&pinned_group->scheduler->host->setup, LSCHED_LOG_ERROR, pinned_group->name,
                   "could not send its changes home");
        pinned_group->scheduler->uncollected++;
    }
    free_pinned_group(pinned_group);
    return true;
}

bool pinned_group_release_member(struct job *job) {
    struct pinned_group *pinned_group = take_membership(job);
    return pinned_group && pinned_group_leave(pinned_group, job);
}
