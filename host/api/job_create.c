#include "host/api/job_create.h"

#include "host/analysis/plan.h"
#include "host/analysis/plan_cache.h"
#include "host/dispatch/dispatch.h"
#include "host/dispatch/pinned_group.h"
#include "host/job/activation.h"
#include "host/job/host.h"
#include "host/job/job_name.h"

/* ---- Jobs scheduled by jobs ---- */

static void make_room_for_child(lua_State *L, struct activation *parent, struct job *child) {
    child->born_in_job = true;
    if (child->stage == STAGE_EARLY) return;
    vector_reserve(L, parent->children, 1);
    if (activation_heritage(parent).cargo.parcel) {
        struct annex *annex = job_annex(L, child);
        annex->heritage = allocate(L, sizeof *annex->heritage);
    }
}

static void adopt_child(struct activation *parent, struct job *child) {
    if (child->annex->heritage) {
        *child->annex->heritage = activation_heritage(parent);
        parcel_retain(child->annex->heritage->cargo.parcel);
        if (child->annex->heritage->colony) colony_join(child->annex->heritage->colony);
    }
    if (!parent->on_copy || parent->children_stay || child->stage > STAGE_HOME) return;
    shareable_retain(&child->base);
    parent->children.items[parent->children.count++] = child;
}

/* ---- Any job ---- */

static bool needs_annex(const struct job_request *request, const struct draft *draft) {
    return request->kind != LSCHED_ONCE || request->new_trigger || draft->options.group;
}

/* Whether the job is to be planned at the call. One that follows a precedent need not be, and
 * that is pushed. */
static bool needs_plan(const struct job_request *request, struct draft *draft) {
    lua_State *L = request->call.L;
    if (draft->options.on != ON_DEFAULT) return draft->options.on == ON_WORKER;
    if (draft->options.group || !plan_captures_only_objects(L, request->function)) return false;
    draft->precedent =
        precedent_find(L, request->function, scheduler_for_placement(draft->scheduler));
    return !draft->precedent && plan_may_be_libraries_only(L, request->function);
}

static struct job *create(const struct job_request *request, const struct draft *draft,
                          struct text *name, const struct stencil_values *values) {
    size_t tail = needs_annex(request, draft) ? TAIL_WITH_ANNEX : values->size;
    struct job *job = job_new(request->call.L, draft->home, draft->scheduler, name, tail);
    job->kind = (uint8_t)request->kind;
    job->asked_home = draft->options.on == ON_HOME;
    if (job->asked_home) job->stage = STAGE_HOME;
    if (!needs_annex(request, draft)) {
        memcpy(job->tail, values->bytes, tail);
        return job;
    }
    struct annex *annex = job_annex_in_tail(job);
    *annex = (struct annex){.times = (uint64_t)draft->options.times,
                            .period = request->period,
                            .stop_on_error = draft->options.stop_on_error};
    job->annex = annex;
    return job;
}

static void furnish(struct job *job, const struct job_request *request, struct draft *draft,
                    bool plans) {
    lua_State *L = request->call.L;
    struct options *options = &draft->options;
    if (draft->name) job->name = naming_new(L, draft->name);
    if (options->group) job->annex->group = text_new(L, options->group);
    job->policy = options_new_policy(L, options, request->kind);
    if (request->new_trigger &&
        !(job->annex->trigger = request->new_trigger(request->call, options)))
        raise_no_memory(L);
    if (plans) departure_prepare(L, job, request->function, options->on == ON_WORKER);
    if (draft->precedent) departure_follow(job, draft->precedent);
    if (job->home->current) make_room_for_child(L, job->home->current, job);
}

/* Gives the handle its function, unless there is a stencil, and its name. Returns a default name.
 */
static struct text *label_handle(const struct job_request *request, const struct draft *draft,
                                 int handle, const struct stencil *stencil) {
    lua_State *L = request->call.L;
    if (!stencil) {
        lua_pushvalue(L, request->function);
        lua_setiuservalue(L, handle, HANDLE_CONTENTS);
    }
    struct text *name = NULL;
    if (draft->name)
        lua_pushvalue(L, draft->name);
    else if (stencil && stencil->call_line == naming_call_line(L))
        name = stencil_push_name(L, stencil);
    else
        name = naming_push_default(L, &draft->home->names, request->function);
    lua_setiuservalue(L, handle, HANDLE_NAME_OR_KEEPER);
    return name;
}

struct job *enlist(const struct job_request *request, struct draft *draft) {
    lua_State *L = request->call.L;
    struct state *home = draft->home;
    household_push_blank(L, &home->household);
    int handle = lua_gettop(L);

    bool may_stamp = !needs_annex(request, draft) && draft->options.on != ON_WORKER;
    struct stencil_values values;
    struct stencil *stencil =
        may_stamp ? stencil_find(L, &home->stencils, request->function, &values) : NULL;
    bool plans = false;
    draft->precedent = NULL;
    /* A value of its own is no library. Otherwise finalisers may run, so it is found again. */
    if (!stencil || stencil->own == 0) {
        plans = needs_plan(request, draft);
        may_stamp &= !plans;
        stencil = may_stamp && stencil
                      ? stencil_find(L, &home->stencils, request->function, &values)
                      : NULL;
        if (may_stamp && !stencil) stencil = stencil_consider(L, home, request->function, &values);
    }
    if (!stencil) values.size = 0;

    /* If furnishing the job can run Lua code, that may itself schedule. */
    struct shareable **owner = plans || request->new_trigger ? shareable_new_handle(L, &JOB_TYPE)
                                                             : &home->household.unfinished;
    struct text *name = label_handle(request, draft, handle, stencil);
    if (*owner) shareable_release(*owner);
    *owner = NULL;
    struct job *job = create(request, draft, name, &values);
    *owner = &job->base;
    if (!stencil || name != stencil->name || draft->scheduler != home->host->default_scheduler)
        job_own(job);
    furnish(job, request, draft, plans);
    household_enter(L, handle, job, stencil);
    *owner = NULL;

    if (home->current) adopt_child(home->current, job);
    if (lua_gettop(L) > handle) lua_settop(L, handle);
    return job;
}
