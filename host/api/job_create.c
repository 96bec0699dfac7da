#include "host/api/job_create.h"

#include "host/analysis/plan.h"
#include "host/analysis/plan_cache.h"
#include "host/bytecode/lua_internals.h"
#include "host/dispatch/budget.h"
#include "host/dispatch/dispatch.h"
#include "host/dispatch/pinned_group.h"
#include "host/job/activation.h"
#include "host/job/call_site.h"
#include "host/job/closure_template.h"
#include "host/job/hooks.h"
#include "host/job/host.h"
#include "host/job/job_name.h"
#include "host/job/job_table.h"

/* ---- Jobs scheduled by jobs ---- */

static void make_room_for_child(lua_State *L, struct activation *parent, struct job *child) {
    child->born_in_job = true;
    if (child->stage != STAGE_EARLY) activation_reserve_child(L, parent);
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

static struct call_site *find_site(const struct job_request *request, const struct job_spec *spec) {
    return call_site_find(request->call.L, spec->home->call_sites, request->function);
}

/* Whether the job is to be planned at the call. One that follows a cached plan need not be, and
 * that is pushed. */
static bool needs_plan(const struct job_request *request, struct job_spec *spec) {
    lua_State *L = request->call.L;
    if (plan_captures_only_objects(L, request->function)) {
        spec->cached_plan = plan_cache_find(L, request->function, &spec->scheduler->base);
        if (spec->cached_plan) return false;
        if (plan_may_be_libraries_only(L, request->function)) return true;
    }
    find_site(request, spec)->cannot_leave = true;
    return false;
}

/* How a job is to be made. It holds until a finaliser runs. */
struct job_layout {
    const struct call_site *site;
    bool plans;
    struct closure_template *closure_template;
    struct template_values values;
};

static void find_template(const struct job_request *request, const struct job_spec *spec,
                          struct job_layout *layout) {
    layout->closure_template =
        template_find(request->call.L, spec->home->templates, request->function,
                      layout->site->prototype, &layout->values);
}

/* A job leaves at the call so that it starts whether or not its caller waits. If the caller is
 * about to, it leaves only if that pays. */
static bool may_leave(const struct job_request *request, const struct job_spec *spec,
                      const struct call_site *site) {
    bool is_awaited = request->kind == LSCHED_ONCE && (request->is_awaited || site->is_awaited);
    return spec->options.on == ON_DEFAULT && !spec->options.group && !site->cannot_leave &&
           (!is_awaited || budget_allows_site(spec->home, spec->scheduler, site->name));
}

/* The site is found again after each step that can run a finaliser. */
static void choose(const struct job_request *request, struct job_spec *spec,
                   struct job_layout *layout) {
    layout->site = find_site(request, spec);
    layout->plans = spec->options.on == ON_WORKER;
    layout->closure_template = NULL;
    spec->cached_plan = NULL;
    if (may_leave(request, spec, layout->site)) {
        layout->plans = needs_plan(request, spec);
        layout->site = find_site(request, spec);
    }
    if (layout->plans || needs_extra(request, spec) || !layout->site->prototype) return;
    find_template(request, spec, layout);
    if (layout->closure_template ||
        !template_is_due(spec->home->templates, layout->site->prototype))
        return;
    template_create(request->call.L, spec->home->templates, request->function);
    layout->site = find_site(request, spec);
    find_template(request, spec, layout);
}

static struct job *create(const struct job_request *request, const struct job_spec *spec,
                          const struct job_layout *layout) {
    lua_State *L = request->call.L;
    size_t values = layout->closure_template ? layout->values.size : 0;
    const struct activation *parent = state_current(spec->home);
    bool inherits = parent && activation_parent_captures(parent).captures.snapshot;
    struct job *job = job_table_begin(L, spec->home, spec->scheduler, values,
                                      inherits || needs_extra(request, spec));
    memcpy(job->tail, layout->values.bytes, values);
    if (spec->scheduler != spec->home->host->default_scheduler) job_own(job);
    job->name = spec->name ? job_name_given(L, spec->name, layout->site->name)
                           : text_retain(layout->site->name);
    job->wants_handle = layout->site->takes_task;
    job->kind = (uint8_t)request->kind;
    if (spec->options.on == ON_HOME) {
        job->asked_home = spec->scheduler->virtual_clock ? ASKED_BY_CLOCK : ASKED_BY_OPTION;
        job->stage = STAGE_HOME;
    }
    if (!needs_extra(request, spec)) return job;
    job->extra->times = (uint64_t)spec->options.times;
    job->extra->period = request->period;
    job->extra->stop_on_error = spec->options.stop_on_error;
    return job;
}

static int release_box(lua_State *L) {
    struct job **job = lua_touserdata(L, 1);
    if (*job) shareable_release(&(*job)->base);
    *job = NULL;
    return 0;
}

/* These steps can run Lua code, which may itself schedule, so meanwhile the job is in `box`. */
static void set_up_slowly(struct job *job, const struct job_request *request,
                          const struct job_spec *spec, bool plans, struct job **box) {
    lua_State *L = request->call.L;
    job_own(*box = job);
    job->home->job_table->unfinished = NULL;
    if (request->new_trigger &&
        !(job->extra->trigger = request->new_trigger(request->call, &spec->options)))
        raise_no_memory(L);
    if (plans) dispatch_at_call(L, job, request->function, spec->options.on == ON_WORKER);
    job_table_abandon(job->home->job_table);
    job->home->job_table->unfinished = job;
    *box = NULL;
}

struct job *job_create(const struct job_request *request, struct job_spec *spec) {
    static const struct box_type JOB_BOX = {release_box, 0};
    lua_State *L = request->call.L;
    struct activation *parent = state_current(spec->home);
    bool needs_handle =
        !results_are_dropped(L) || hooks_have(&spec->scheduler->hooks, HOOK_ON_REJECT);
    if (needs_handle)
        job_table_push_blank(L, spec->home->job_table);
    else
        lua_pushnil(L);
    int handle = lua_gettop(L);

    struct job_layout layout;
    choose(request, spec, &layout);
    struct job **box = NULL;
    if (layout.plans || request->new_trigger) {
        box = box_new(L, sizeof(void *), &JOB_BOX);
        layout.site = find_site(request, spec);
    }
    struct job *job = create(request, spec, &layout);
    if (spec->options.group) job->extra->group = text_new(L, spec->options.group);
    job->options = job_options_new(L, &spec->options, request->kind);
    if (box) set_up_slowly(job, request, spec, layout.plans, box);
    if (spec->cached_plan) dispatch_cached(job, spec->cached_plan);
    if (parent) make_room_for_child(L, parent, job);
    job_table_enter(L, job, layout.closure_template ? 0 : request->function,
                    needs_handle ? handle : 0);
    if (layout.closure_template) template_adopt(layout.closure_template, job);
    if (parent) adopt_child(parent, job);
    lua_settop(L, handle);
    return job;
}
