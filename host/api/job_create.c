#include "host/api/job_create.h"

#include "host/analysis/plan.h"
#include "host/analysis/plan_cache.h"
#include "host/dispatch/dispatch.h"
#include "host/dispatch/pinned_group.h"
#include "host/job/activation.h"
#include "host/job/closure_template.h"
#include "host/job/host.h"
#include "host/job/job_name.h"
#include "host/job/job_table.h"

/* ---- Jobs scheduled by jobs ---- */

static void make_room_for_child(lua_State *L, struct activation *parent, struct job *child) {
    child->born_in_job = true;
    if (child->stage == STAGE_EARLY) return;
    activation_reserve_child(L, parent);
    if (activation_parent_captures(parent).captures.snapshot) job_extra(L, child);
}

static void adopt_child(struct activation *parent, struct job *child) {
    struct parent_captures inherited = activation_parent_captures(parent);
    if (inherited.captures.snapshot && child->stage != STAGE_EARLY) {
        child->extra->parent_captures = inherited;
        snapshot_retain(inherited.captures.snapshot);
        if (inherited.pinned_group) pinned_group_join(inherited.pinned_group);
    }
    if (!parent->on_copy || parent->children_stay || child->stage > STAGE_HOME) return;
    shareable_retain(&child->base);
    parent->children.items[parent->children.count++] = child;
}

/* ---- Any job ---- */

static bool needs_extra(const struct job_request *request, const struct job_spec *spec) {
    return request->kind != LSCHED_ONCE || request->new_trigger || spec->options.group;
}

/* Whether the job is to be planned at the call. One that follows a cached plan need not be, and
 * that is pushed. */
static bool needs_plan(const struct job_request *request, struct job_spec *spec) {
    lua_State *L = request->call.L;
    if (spec->options.on != ON_DEFAULT) return spec->options.on == ON_WORKER;
    if (spec->options.group || plan_cache_has_none(L, request->function) ||
        !plan_captures_only_objects(L, request->function))
        return false;
    spec->cached_plan = plan_cache_find(L, request->function, &spec->scheduler->base);
    if (spec->cached_plan) return false;
    if (plan_may_be_libraries_only(L, request->function)) return true;
    plan_cache_set_none(L, request->function);
    return false;
}

/* The job's template, if it can have one. Sets `plans` if it needs a plan instead. */
static struct closure_template *template_or_plan(const struct job_request *request,
                                                 struct job_spec *spec,
                                                 struct template_values *values, bool *plans) {
    lua_State *L = request->call.L;
    if (needs_extra(request, spec) || spec->options.on == ON_WORKER) {
        *plans = needs_plan(request, spec);
        return NULL;
    }
    struct templates *templates = spec->home->templates;
    struct closure_template *found = template_find(L, templates, request->function, values);
    /* A value of its own is no library, so it needs no plan. */
    if (found && found->own > 0) return found;
    if ((*plans = needs_plan(request, spec))) return NULL;
    /* That can run finalisers, which may have freed the template. */
    if (found) found = template_find(L, templates, request->function, values);
    return found ? found : template_consider(L, spec->home, request->function, values);
}

static struct job *create(const struct job_request *request, const struct job_spec *spec,
                          struct text *name, const struct template_values *values) {
    size_t tail = needs_extra(request, spec) ? TAIL_WITH_EXTRA : values->size;
    struct job *job = job_new(request->call.L, spec->home->job_table->arena, spec->home,
                              spec->scheduler, name, tail);
    job->kind = (uint8_t)request->kind;
    if (spec->options.on == ON_HOME) {
        job->asked_home = spec->scheduler->virtual_clock ? ASKED_BY_CLOCK : ASKED_BY_OPTION;
        job->stage = STAGE_HOME;
    }
    if (!needs_extra(request, spec)) {
        memcpy(job->tail, values->bytes, tail);
        return job;
    }
    struct job_extra *extra = job_extra_in_tail(job);
    *extra = (struct job_extra){.times = (uint64_t)spec->options.times,
                                .period = request->period,
                                .stop_on_error = spec->options.stop_on_error};
    job->extra = extra;
    return job;
}

static void set_up(struct job *job, const struct job_request *request, struct job_spec *spec,
                   bool plans) {
    lua_State *L = request->call.L;
    struct options *options = &spec->options;
    if (spec->name) job->name = job_name_new(L, spec->name);
    if (options->group) job->extra->group = text_new(L, options->group);
    job->options = job_options_new(L, options, request->kind);
    if (request->new_trigger &&
        !(job->extra->trigger = request->new_trigger(request->call, options)))
        raise_no_memory(L);
    if (plans) dispatch_at_call(L, job, request->function, options->on == ON_WORKER);
    if (spec->cached_plan) dispatch_cached(job, spec->cached_plan);
    if (state_current(job->home)) make_room_for_child(L, state_current(job->home), job);
}

/* Gives the handle its function, unless there is a template, and its name. Returns a default name.
 */
static struct text *label_handle(const struct job_request *request, const struct job_spec *spec,
                                 int handle, const struct closure_template *closure_template) {
    lua_State *L = request->call.L;
    if (!closure_template) {
        lua_pushvalue(L, request->function);
        lua_setiuservalue(L, handle, HANDLE_CONTENTS);
    }
    struct text *name = NULL;
    if (spec->name)
        lua_pushvalue(L, spec->name);
    else if (closure_template && closure_template->call_line == job_name_call_line(L))
        name = template_push_name(L, closure_template);
    else
        name = job_name_push_default(L, spec->home->names, request->function);
    lua_setiuservalue(L, handle, HANDLE_NAME_OR_FINALISER);
    return name;
}

struct job *job_create(const struct job_request *request, struct job_spec *spec) {
    lua_State *L = request->call.L;
    struct state *home = spec->home;
    job_table_push_blank(L, home->job_table);
    int handle = lua_gettop(L);

    bool plans = false;
    spec->cached_plan = NULL;
    struct template_values values;
    struct closure_template *closure_template = template_or_plan(request, spec, &values, &plans);
    if (!closure_template) values.size = 0;

    /* If furnishing the job can run Lua code, that may itself schedule. */
    struct shareable **owner = plans || request->new_trigger ? shareable_new_handle(L, &JOB_TYPE)
                                                             : &home->job_table->unfinished;
    struct text *name = label_handle(request, spec, handle, closure_template);
    if (*owner) shareable_release(*owner);
    *owner = NULL;
    struct job *job = create(request, spec, name, &values);
    *owner = &job->base;
    if (!closure_template || name != closure_template->name ||
        spec->scheduler != home->host->default_scheduler)
        job_own(job);
    set_up(job, request, spec, plans);
    job_table_enter(L, handle, job, closure_template);
    *owner = NULL;

    if (state_current(home)) adopt_child(state_current(home), job);
    if (lua_gettop(L) > handle) lua_settop(L, handle);
    return job;
}
