#include "host/dispatch/pinned_group.h"
#include "host/job/job_table.h"

#include "host/copy/describe.h"
#include "host/copy/pack.h"
#include "host/copy/unpack.h"
#include "host/job/host.h"
#include "host/job/result.h"
#include "host/job/scheduler.h"
#include "host/vm/log.h"

#include <stdlib.h>

static const char ENCLOSURES = 0; /* on a worker: colony -> handle -> its results */

struct colony {
    _Atomic uint32_t members;
    int worker;
    struct scheduler *scheduler;
    struct state *home;
    struct text *name; /* its founder's */
    struct parcel *parcel, *changes;
    index_vector roots;
    uint32_t reserved;
    struct job *last;
};

struct colony *colony_new(lua_State *L, const struct job *founder, struct parcel *parcel,
                          int worker) {
    struct colony *colony = allocate(L, sizeof *colony);
    *colony = (struct colony){.members = 1,
                              .worker = worker,
                              .scheduler = founder->scheduler,
                              .home = founder->home,
                              .name = text_retain(founder->name),
                              .parcel = parcel_retain(parcel)};
    return colony;
}

static void free_colony(void *data) {
    struct colony *colony = data;
    parcel_release(colony->changes);
    parcel_release(colony->parcel);
    text_release(colony->name);
    if (colony->last) job_end(colony->last);
    free(colony->roots.items);
    free(colony);
}

void colony_reserve(lua_State *L, struct colony *colony) {
    colony->reserved++;
    vector_reserve(L, colony->roots, colony->reserved);
}

void colony_join(struct colony *colony) {
    colony->members++;
}

static struct colony *take_membership(struct job *job) {
    return job->annex->colony ? atomic_exchange(&job->annex->colony, NULL) : NULL;
}

/* A job gets its outcome before it is released, so either that sees the colony or we see that. */
void colony_add(struct colony *colony, struct job *job) {
    colony->roots.items[colony->roots.count++] = job->cargo.root;
    colony_join(colony);
    job->annex->colony = colony;
    if (job->outcome != OUTCOME_NONE && take_membership(job)) colony_leave(colony, NULL);
}

void colony_found(lua_State *L, struct job *job, int worker) {
    enum lsched_status status = lsched_move(job->scheduler->pool, job->id, worker);
    if (status != LSCHED_OK) luaL_error(L, "%s", lsched_strerror(status));
    struct annex *annex = job_annex(L, job);
    struct colony *colony = colony_new(L, job, job->cargo.parcel, worker);
    annex->colony = colony;
    vector_push(L, colony->roots, job->cargo.root);
    job->placement = PLACE_PINNED;
}

struct colony *colony_of(struct job *job) {
    return atomic_load_explicit(&job->annex->colony, memory_order_acquire);
}

int colony_worker(const struct colony *colony) {
    return colony->worker;
}

/* ---- The way home ---- */

static void pack_if_changed(lua_State *L, uint32_t node, void *context) {
    struct packer *packer = context;
    unsigned marks = parcel_node(packer->parcel->source, node)->marks;
    bool owned = marks & (MARK_CHANGING | MARK_OWNED | MARK_SUSPECT) && !(marks & MARK_SHARED);
    if (owned && copy_differs(L, packer->source, node)) pack_change(packer, node);
}

void colony_enclose_results(lua_State *L, struct job *job, int first) {
    int top = lua_gettop(L), results = top + 1, by_colony = top + 2;
    result_push_list(L, first, top - first + 1);
    push_registry_table(L, &ENCLOSURES, NULL);
    if (lua_rawgetp(L, by_colony, colony_of(job)) == LUA_TNIL) {
        lua_newtable(L);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, by_colony, colony_of(job));
    }
    /* The other members get the same tables too. */
    shareable_push(L, &job->base);
    lua_pushvalue(L, results);
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, results);
    lua_rawset(L, -3);
    lua_settop(L, top);
}

struct parcel *changes_pack(lua_State *L, int copy, const uint32_t *roots, uint32_t count,
                            int enclosure) {
    struct packer *packer = pack_begin(L, PACK_CHANGES, copy);
    parcel_walk(L, packer->parcel->source, roots, count,
                MARK_REACHES_CHANGING | MARK_REACHES_OWNED | MARK_REACHES_SUSPECT, pack_if_changed,
                packer);
    if (enclosure && packer->parcel->roots.count > 0)
        packer->parcel->enclosure = pack_value(packer, enclosure);
    return pack_take(packer);
}

static int pack_on_worker(lua_State *L) {
    struct colony *colony = lua_touserdata(L, 1);
    if (!copy_find(L, colony->parcel, false)) return 0;
    push_registry_table(L, &ENCLOSURES, NULL);
    if (lua_rawgetp(L, 3, colony) != LUA_TNIL) {
        lua_pushnil(L);
        lua_rawsetp(L, 3, colony);
    }
    colony->changes = changes_pack(L, 2, colony->roots.items, colony->roots.count, 4);
    return 0;
}

/* Only on = "worker" lets the script, or another task, change an original while it is away. */
static void drop_conflicts(lua_State *L, struct colony *colony, int originals) {
    struct parcel *changes = colony->changes;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < changes->roots.count; i++) {
        uint32_t origin = parcel_node(changes, changes->roots.items[i].node)->origin;
        if (!copy_differs(L, originals, origin)) {
            changes->roots.items[kept++] = changes->roots.items[i];
            continue;
        }
        describe_variable(L, colony->parcel, origin);
        log_format(&colony->scheduler->host->setup, LSCHED_LOG_ERROR, colony->name,
                   "changed its copy of %s, but so did the script or another task, and this "
                   "change is lost.\nLeave out on = \"worker\", or use sched.shared.",
                   lua_tostring(L, -1));
        colony->scheduler->uncollected++;
        lua_pop(L, 1);
    }
    changes->roots.count = kept;
}

static int write_back(lua_State *L) {
    struct colony *colony = lua_touserdata(L, 1);
    if (!copy_find(L, colony->parcel, true)) return 0;
    drop_conflicts(L, colony, 2);
    unpack_changes(L, colony->changes);
    colony->home->epoch++;
    for (lua_pushnil(L); lua_istable(L, 3) && lua_next(L, 3); lua_pop(L, 1)) {
        household_push_handle(L, (struct job *)shareable_test(L, -2));
        lua_insert(L, -2);
        lua_setiuservalue(L, -2, 1);
    }
    return 0;
}

static void travel(void *data, struct lsched_run *run) {
    struct colony *colony = data;
    if (colony->scheduler->host->closing) return;
    struct state *state = scheduler_state(colony->scheduler, run->place);
    bool succeeded = state && state_attempt(state, run->resumed ? write_back : pack_on_worker,
                                            colony, "write a task's changes back");
    if (succeeded && !run->resumed && colony->changes && colony->changes->roots.count > 0) {
        succeeded = lsched_move(run->pool, run->id, colony->home->place) == LSCHED_OK;
        if (succeeded) run->outcome = LSCHED_SUSPENDED;
        if (!succeeded)
            log_format(&colony->scheduler->host->setup, LSCHED_LOG_ERROR, colony->name,
                       "could not send its changes home");
    }
    if (!succeeded) colony->scheduler->uncollected++;
}

bool colony_leave(struct colony *colony, struct job *last) {
    if (--colony->members > 0) return false;
    colony->last = last;
    /* Planning failed before any job joined, so there is nothing to fetch. */
    if (colony->roots.count == 0) {
        free_colony(colony);
        return true;
    }
    struct lsched_task chore = {.fn = travel,
                                .data = colony,
                                .release = free_colony,
                                .place = colony->worker,
                                .chore = true};
    enum lsched_status status = lsched_schedule(colony->scheduler->pool, &chore, NULL);
    if (status == LSCHED_OK) return true;
    /* A pool can drain under a colony only if all its jobs were cancelled while being placed. */
    if (status != LSCHED_SHUT_DOWN) {
        log_format(&colony->scheduler->host->setup, LSCHED_LOG_ERROR, colony->name,
                   "could not send its changes home");
        colony->scheduler->uncollected++;
    }
    free_colony(colony);
    return true;
}

bool colony_release_member(struct job *job) {
    struct colony *colony = take_membership(job);
    return colony && colony_leave(colony, job);
}
