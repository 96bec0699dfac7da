#include "host/job/state_lifecycle.h"

#include "core/process/process.h"
#include "host/job/activation.h"
#include "host/job/call_site.h"
#include "host/job/closure_template.h"
#include "host/job/dispatcher.h"
#include "host/job/job_table.h"
#include "host/job/late_warnings.h"
#include "host/job/scheduler.h"
#include "host/job/tombstone.h"
#include "host/vm/stdlib_output.h"
#include "host/vm/stdlib_overrides.h"

#include <stdlib.h>

#define KILL_AFTER_EXIT LSCHED_SECOND

struct whole_state {
    struct state state;
    struct job_table job_table;
    struct activations activations;
    struct recent_runs recent_runs;
    struct call_sites call_sites;
    struct tombstones tombstones;
    struct templates templates;
    max_align_t dispatch[];
};

struct state *state_new(struct host *host, struct scheduler *scheduler, lsched_place place) {
    struct whole_state *whole = calloc(1, sizeof *whole + host->dispatcher->state_size);
    if (!whole) return NULL;
    struct state *state = &whole->state;
    *state = (struct state){.vm = {.setup = &host->setup,
                                   .owned = scheduler || host->setup.owned,
                                   .place = place,
                                   .pool = scheduler ? scheduler->pool : NULL,
                                   .interrupts.script.why = &state->vm.interrupts.script_why},
                            .host = host,
                            .scheduler = scheduler,
                            .epoch = 1,
                            .job_table = &whole->job_table,
                            .templates = &whole->templates,
                            .call_sites = &whole->call_sites,
                            .tombstones = &whole->tombstones,
                            .activations = &whole->activations,
                            .recent_runs = &whole->recent_runs,
                            .dispatch = (struct dispatch_state *)whole->dispatch};
    return state;
}

void state_attach(lua_State *L, struct state *state) {
    job_table_open(L, state->job_table, state->vm.owned);
    templates_open(L, state->templates);
    call_sites_open(L, state->call_sites);
    state->waits.spares = new_anchored_thread(L);
    state->activations->hot_objects = new_anchored_thread(L);
    vm_attach(L, &state->vm);
}

void state_detach(lua_State *L) {
    job_table_disown_handles(L, state_of(L)->job_table);
    vm_detach(L);
}

/* The standard os.exit would leave the programs of sched.exec running, with no timeout. */
static int exit_process(lua_State *L) {
    int status = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : (int)luaL_optinteger(L, 1, 0);
    struct state *state = state_find(L);
    if (state && state->host->reload_state == RELOAD_STATE_ON_TRIAL)
        return luaL_error(L, "os.exit(%d) was called while the script was being reloaded", status);
    /* A worker's state cannot be closed under its job. Closing the script's stops the programs. */
    if (lua_toboolean(L, 2) && !(state && state->scheduler)) {
        lua_close(L);
    } else if (state) {
        stdlib_flush_streams(&state->vm);
        process_table_stop_silently(state->host->processes, KILL_AFTER_EXIT);
    }
    exit(status);
}

void state_override_stdlib(lua_State *L, struct state *state) {
    stdlib_override(L, &state->vm, exit_process);
}

void state_close(struct state *state) {
    job_table_close(state->job_table);
    templates_free(state->templates);
    call_sites_clear(state->call_sites);
    tombstones_free(state->tombstones);
    snapshot_release_weak(state->activations->hot);
    *state->activations = (struct activations){0};
    recent_runs_clear(state->recent_runs);
    state->host->dispatcher->close_state(state->dispatch);
    stdlib_close_streams(&state->vm);
    state->vm.L = state->vm.main = NULL;
}
