/* Tasks that jobs schedule or wait for, and our other calls that take functions.
 *
 * A job's children count as part of it. The results of a task that has ended are a capture of
 * whatever holds its handle. Those of another task reach a worker as a copy, which will do only if
 * they are new, plain data that nobody changes or passes on. */
#include "host/analysis/solver.h"

/* ---- Scheduling ---- */

/* Returns a point with the new task. */
static uint32_t schedule(struct solver *solver, const struct operation *call, uint32_t functions,
                         uint32_t callee) {
    if (object_at(solver, callee)->flags & IS_ELSEWHERE)
        verdict_obstruct(solver, &root_of(solver, call->unit)->verdict, OBSTACLE_SCHEDULES, NULL);
    root_of(solver, call->unit)->schedules = true;
    uint32_t child = object_made_by(solver, call, O_INSTANCE, "<task>");
    if (!object_at(solver, child)->point) object_at(solver, child)->point = add_point(solver);
    uint32_t task = point_with(solver, child);
    add_call(solver, call, functions, list_of_one(solver, task),
             list_of_all(object_at(solver, child)->point));
    add_copy(solver, functions, WITH_CHILD);
    return task;
}

static void pass_tasks(struct solver *solver, const struct operation *filter, uint32_t object) {
    if (object == THE_UNKNOWN || object_is_task(object_at(solver, object)))
        add_fact(solver, filter->value, object);
}

/* Returns a point with the tasks of sched.all or sched.any. */
static uint32_t schedule_list(struct solver *solver, const struct operation *call,
                              uint32_t callee) {
    uint32_t list = list_point(solver, call->arguments, 0);
    uint32_t entries = add_new_load(solver, call, list, RAW(KEY_ANY));
    uint32_t tasks = add_point(solver);
    add_copy(solver, schedule(solver, call, entries, callee), tasks);
    add_operation(solver, call, entries, (struct operation){pass_tasks, .value = tasks});
    return tasks;
}

static void return_list_of(struct solver *solver, const struct operation *call, uint32_t items) {
    add_copy(solver, new_list_of(solver, call, items), list_point(solver, call->results, 0));
}

/* ---- Results ---- */

/* Pops the value. */
static void link_to_task(struct solver *solver, uint32_t task, enum future future) {
    lua_State *L = solver->L;
    object_push(solver, task);
    lua_createtable(L, 2, 0);
    lua_pushinteger(L, future);
    lua_rawseti(L, -2, 1);
    lua_rotate(L, -3, -1);
    lua_rawseti(L, -2, 2);
    lua_rawset(L, solver->guide.links);
}

/* Pushes the value that goes with the answer. */
static enum future push_future(struct solver *solver, uint32_t task) {
    lua_State *L = solver->L;
    object_push(solver, task);
    const struct shareable *object = shareable_test(L, -1);
    if (!object || !object->type->push_future) return FUTURE_UNKNOWN;
    enum future future = object->type->push_future(L, lua_gettop(L));
    lua_remove(L, -2);
    return future;
}

static void get_captured(struct solver *solver, const struct operation *get, uint32_t task) {
    enum future future = push_future(solver, task);
    lua_pushvalue(solver->L, -1);
    uint32_t value = object_of(solver), errors = root_of(solver, get->unit)->errors;
    if (future >= FUTURE_RETURNED) {
        link_to_task(solver, task, future);
        uint32_t items = add_new_load(solver, get, point_with(solver, value), RAW(KEY_ITEM));
        list_connect(solver, list_of_all(items),
                     future == FUTURE_RAISED ? list_of_all(errors) : get->results);
        return;
    }
    lua_pop(solver->L, 1);
    root_of(solver, get->unit)->verdict.marks |= MARK_WAITS;
    uint32_t index =
        root_for(solver, ROLE_PRODUCER, future == FUTURE_PENDING ? value : THE_UNKNOWN);
    struct root producer = solver->roots.items[index];
    object_at(solver, task)->producer = index;
    list_connect(solver, producer.returns, get->results);
    add_copy(solver, producer.errors, errors);
}

void get_results(struct solver *solver, const struct operation *get, uint32_t task) {
    const struct object object = *object_at(solver, task);
    if (task == THE_UNKNOWN) escape_operation(solver, get, task);
    if (!object_is_task(&object)) return;
    if (task != ANY_TASK && !object.maker) {
        get_captured(solver, get, task);
        return;
    }
    root_of(solver, get->unit)->verdict.marks |= MARK_WAITS;
    if (object.maker) {
        list_connect(solver, list_of_all(object.point), get->results);
        connect_roots(solver, get->unit, object.maker);
        return;
    }
    solver->results_shared = true;
    keep_home(solver, get->unit, OBSTACLE_CALL, "get on a task that could be any");
    list_connect(solver, list_of_all(ALL_RETURNS), get->results);
    list_connect(solver, list_of_all(UNKNOWNS), get->results);
    add_copy(solver, ALL_ERRORS, root_of(solver, get->unit)->errors);
}

static void add_get(struct solver *solver, const struct operation *call, uint32_t tasks) {
    add_operation(solver, call, tasks, (struct operation){get_results, .results = call->results});
}

/* ---- Other calls ---- */

/* A hook that is set while jobs are away could do anything with any of them. */
static void refuse_hook(struct solver *solver, const struct operation *check, uint32_t setting) {
    enum object_kind kind = object_at(solver, setting)->kind;
    if (kind == O_CLOSURE || kind == O_NESTED || kind == O_BUILTIN || kind == O_TABLE)
        keep_home(solver, check->unit, OBSTACLE_UNKNOWN_REACH, "a hook that it sets");
}

static void open_resource(struct solver *solver, const struct operation *call, uint32_t open) {
    uint32_t index = root_for(solver, ROLE_RESOURCE, open);
    struct root root = solver->roots.items[index];
    list_connect(solver, root.returns, call->results);
    connect_roots(solver, call->unit, root.unit);
}

/* The function of sched.command calls sched.exec with the arguments that it keeps. */
static void run_command(struct solver *solver, const struct operation *call, uint32_t callee) {
    enum { ARGV = 3, OPTIONS }; /* upvalues */
    struct flow_list arguments =
        list_prepend(solver, wrapped_by(solver, callee, ARGV),
                     list_of_one(solver, wrapped_by(solver, callee, OPTIONS)));
    uint32_t exec = object_of_builtin(solver, known_call_trait(CALL_EXEC));
    add_call(solver, call, point_with(solver, exec), arguments, list_of_all(NOWHERE));
}

static void call_when_done(struct solver *solver, const struct operation *call, uint32_t task) {
    uint32_t function = list_point(solver, call->arguments, 1);
    keep_home(solver, call->unit, OBSTACLE_ON_DONE, NULL);
    root_of(solver, call->unit)->schedules = true; /* as it does on a worker */
    add_call(solver, call, function, list_of_one(solver, task), list_of_all(NOWHERE));
    add_copy(solver, function, WITH_CHILD);
}

static void ask_for_descriptor(struct solver *solver, const struct operation *call,
                               uint32_t object) {
    const struct key methods[] = {NAMED("getfd"), NAMED("pollfd"), NAMED("fileno"), NAMED("dirty")};
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++)
        add_call(solver, call, add_new_load(solver, call, object, methods[i]),
                 list_of_one(solver, object), list_of_all(NOWHERE));
}

void call_scheduler(struct solver *solver, const struct operation *call, enum builtin builtin,
                    uint32_t callee) {
    enum { OPEN = 3, CLOSE }; /* upvalues */
    uint32_t first = list_point(solver, call->arguments, 0), all = add_point(solver);
    list_connect(solver, call->arguments, list_of_all(all));
    switch (builtin) {
    case BUILTIN_ALL: return_list_of(solver, call, schedule_list(solver, call, callee)); break;
    case BUILTIN_ANY: add_get(solver, call, schedule_list(solver, call, callee)); break;
    case BUILTIN_BATCH:
        add_call(solver, call, list_point(solver, call->arguments, 1), list_of_one(solver, first),
                 list_of_all(NOWHERE));
        add_copy(solver, list_point(solver, call->arguments, 2),
                 point_for_reading(solver, call->unit));
        break;
    case BUILTIN_COMMAND: add_copy(solver, all, point_for_reading(solver, call->unit)); break;
    case BUILTIN_CONFIGURE:
        add_copy(solver, first, point_for_reading(solver, call->unit));
        add_operation(solver, call,
                      add_new_load(solver, call, first, (struct key){.selector = KEY_ANY}),
                      (struct operation){.apply = refuse_hook});
        break;
    case BUILTIN_GET: add_get(solver, call, first); break;
    case BUILTIN_ON_DONE: call_when_done(solver, call, first); break;
    case BUILTIN_PER_WORKER: add_copy(solver, all, COPIED); break;
    case BUILTIN_POLL: ask_for_descriptor(solver, call, first); break;
    case BUILTIN_RESOURCE:
        add_copy(solver, wrapped_by(solver, callee, CLOSE), COPIED);
        add_operation(solver, call, wrapped_by(solver, callee, OPEN),
                      (struct operation){open_resource, .results = call->results});
        break;
    case BUILTIN_RUN_COMMAND: run_command(solver, call, callee); break;
    case BUILTIN_SCHEDULE:
        add_copy(solver, all, point_for_reading(solver, call->unit));
        add_copy(solver, schedule(solver, call, all, callee), list_point(solver, call->results, 0));
        break;
    case BUILTIN_STORE_UPDATE: {
        uint32_t value = point_with(solver, object_made_by(solver, call, O_DATA, NULL));
        add_fact(solver, value, THE_UNKNOWN);
        add_call(solver, call, list_point(solver, call->arguments, 2), list_of_one(solver, value),
                 list_of_one(solver, value));
        add_copy(solver, value, COPIED);
        list_connect(solver, list_of_all(value), call->results);
        break;
    }
    case BUILTIN_TASKS: return_list_of(solver, call, point_with(solver, ANY_TASK)); break;
    default: break;
    }
}

/* ---- Judging ---- */

enum holding {
    HOLDS_TABLES = 1 << 0,   /* new ones */
    HOLDS_CAPTURES = 1 << 1, /* or anything else but new, plain data */
    HOLDS_CHANGED = 1 << 2,  /* something that another root changes */
    HOLDS_PASSED_ON = 1 << 3,
    HOLDS_CHILDREN = 1 << 4,
};

/* What the points hold, at any depth. */
static unsigned inspect(struct solver *solver, struct flow_list points, uint32_t another) {
    uint32_t all = add_point(solver);
    list_connect(solver, points, list_of_all(all));
    add_copy(solver, another, all);
    add_new_contents(solver, all);
    propagate(solver);
    unsigned holding = 0;
    FOR_EACH_FACT(index, solver, all) {
        const struct object *object = object_at(solver, index);
        bool is_child = object->maker && object_is_task(object);
        if (is_child) holding |= HOLDS_CHILDREN;
        if (index == THE_STRING || is_child) continue;
        bool is_plain = object->maker && (object->kind == O_TABLE || object->kind == O_DATA);
        holding |= is_plain ? HOLDS_TABLES : HOLDS_CAPTURES;
        if (object->flags & IS_WRITTEN_BY_OTHERS) holding |= HOLDS_CHANGED;
        if (has_fact(solver, RETURNED, index) || has_fact(solver, STORED, index))
            holding |= HOLDS_PASSED_ON;
    }
    return holding;
}

/* Its holders stay home, and are grouped with it in case they share a capture by its result. */
static void judge_pending_task(struct solver *solver, uint32_t task) {
    uint32_t index = object_at(solver, task)->producer;
    uint32_t known = *remembered(solver, MEMO_HOLDING, index, 0);
    if (!known) {
        struct root root = solver->roots.items[index];
        known = inspect(solver, root.returns, root.errors) + 1;
        *remembered(solver, MEMO_HOLDING, index, 0) = known;
    }
    unsigned harmless = solver->options.trusting ? ~(unsigned)HOLDS_CHANGED
                        : solver->results_shared ? 0
                                                 : HOLDS_TABLES;
    if (!((known - 1) & ~harmless)) return;
    verdict_obstruct(solver, &object_at(solver, task)->verdict, OBSTACLE_RESULT, NULL);
    if (push_future(solver, task) == FUTURE_PENDING)
        link_to_task(solver, task, FUTURE_PENDING);
    else
        lua_pop(solver->L, 1);
}

/* A child's results know the captures only as its parent's worker has them. */
static void judge_child(struct solver *solver, uint32_t task) {
    const struct object child = *object_at(solver, task);
    bool is_kept = has_fact(solver, RETURNED, task) || has_fact(solver, STORED, task);
    if ((is_kept || solver->results_shared) &&
        inspect(solver, list_of_all(child.point), NOWHERE) & ~(unsigned)HOLDS_CHILDREN)
        keep_home(solver, child.maker, OBSTACLE_CHILD, NULL);
}

/* Hooks get errors, and perhaps results, with no handle to show whose they are. */
static void judge_job(struct solver *solver, uint32_t index) {
    struct root root = solver->roots.items[index];
    struct flow_list shared = solver->results_shared ? root.returns : list_of_all(NOWHERE);
    if (!(inspect(solver, shared, root.errors) & HOLDS_CAPTURES)) return;
    solver->roots.items[index].verdict.marks |= MARK_EXPOSED;
    if (root.schedules) keep_home(solver, root.unit, OBSTACLE_CHILD, NULL);
}

void judge_results(struct solver *solver) {
    for (uint32_t index = ANY_TASK + 1, count = solver->objects.count; index < count; index++) {
        const struct object *object = object_at(solver, index);
        if (object_is_task(object) && object->point)
            (object->maker ? judge_child : judge_pending_task)(solver, index);
    }
    for (uint32_t index = 1; index < solver->roots.count; index++)
        if ((solver->has_hooks || solver->results_shared) &&
            solver->roots.items[index].role <= ROLE_PERIODIC_JOB)
            judge_job(solver, index);

    /* A result is a copy, so it would miss what the children go on to do. */
    FOR_EACH_FACT(index, solver, RETURNED) {
        const struct object *object = object_at(solver, index);
        bool is_shared = object->kind == O_NESTED
                             ? root_of(solver, object->maker)->schedules
                             : object->kind != O_INSTANCE && has_fact(solver, WITH_CHILD, index);
        if (object->maker && is_shared) keep_home(solver, object->maker, OBSTACLE_CHILD, NULL);
    }
}
