#include "host/reload/task_chain.h"

#include "host/bytecode/lua_internals.h"
#include "host/job/activation.h"
#include "host/job/hooks.h"
#include "host/reload/task_key.h"

#include <string.h>

static int line_of(lua_State *L, int function) {
    lua_Debug defined;
    lua_pushvalue(L, function);
    lua_getinfo(L, ">S", &defined);
    return defined.linedefined;
}

/* On a worker, two closures of one function may have come with a prototype each. */
static bool have_same_code(lua_State *L, int a, int b) {
    if (prototype_of(L, a) == prototype_of(L, b)) return true;
    uint64_t identity = line_of(L, a) == line_of(L, b) ? task_code_identity(L, NULL, a) : 0;
    return identity && identity == task_code_identity(L, NULL, b);
}

/* Whether that function is running: as the job's own, or with `anywhere`, at all. */
static bool is_running(lua_State *L, int function, bool anywhere) {
    bool found = false;
    lua_Debug frame;
    for (int level = 1; !(found && anywhere) && lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "ft", &frame);
        if (prototype_if_lua(L, -1))
            found = (anywhere || !frame.istailcall) && have_same_code(L, function, lua_gettop(L));
        lua_pop(L, 1);
    }
    return found;
}

/* A function that submits itself is dividing its work, so a chain begins only with a delay. */
struct job *task_chain_previous(lua_State *L, const struct job *job, struct schedule_args args) {
    const struct activation *run = state_current(job->home);
    struct job *parent = run->job;
    bool may_begin = !parent->born_in_job && (args.delay > 0 || job->extra->trigger);
    if (!(may_begin || parent->extra->chain) || parent->kind != LSCHED_ONCE ||
        parent->scheduler != job->scheduler || L != run->thread ||
        !prototype_if_lua(L, args.function))
        return NULL;
    /* By the time of the wait, a reload may have cancelled it. */
    if (result_gets_method(L, "get") || result_gets_method(L, "wait")) return NULL;
    /* A decorated job's own function is the hook's, but it has the name of the script's. */
    bool decorated = hooks_have(&job->scheduler->hooks, HOOK_DECORATE);
    if (decorated && strcmp(parent->name->bytes, job->name->bytes) != 0) return NULL;
    return is_running(L, args.function, decorated) ? parent : NULL;
}

void task_chain_note_awaited(struct job *job, const struct job *waiter) {
    if (job->scheduler == waiter->scheduler && job->extra->chain == task_chain_first(waiter))
        job->extra->chain = 0;
}
