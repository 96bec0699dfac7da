/* Calls of Lua functions, and the units and roots that they run in. */
#include "host/analysis/solver.h"

#include "host/copy/identity.h"

enum {
    /* Past either of these, the calls of a function share one unit. */
    MAX_UNIT_DEPTH = 12,
    POINT_BUDGET = 200 * 1000,
    /* pcall can call pcall, and __call can be a table with a __call. */
    MAX_OPERATION_DEPTH = 10,
};

static apply_fn call_object;

void add_call(struct solver *solver, const struct operation *cause, uint32_t callee,
              struct flow_list arguments, struct flow_list results) {
    add_operation(solver, cause, callee,
                  (struct operation){call_object, .arguments = arguments, .results = results});
}

const struct code *code_of_object(struct solver *solver, uint32_t closure) {
    object_push(solver, closure);
    uint32_t cached = code_cache_find(solver->L, &solver->codes, -1);
    lua_pop(solver->L, 1);
    return solver->codes.codes.items[cached];
}

/* ---- Roots ---- */

static struct flow_list arguments_for(struct solver *solver, enum role role) {
    if (role == ROLE_ESCAPED) return list_of_all(UNKNOWNS);
    if (role == ROLE_MODULE) return list_of_all(STRINGS);
    if (role == ROLE_RESOURCE) return list_of_all(NOWHERE);
    uint32_t other = role == ROLE_HOOK ? point_with(solver, THE_UNKNOWN) : NOWHERE;
    add_copy(solver, ALL_ERRORS, other);
    return list_prepend(solver, point_with(solver, ANY_TASK), list_of_all(other));
}

/* Where what it returns and raises goes. */
static void connect_outcome(struct solver *solver, const struct root *root) {
    if (root->role == ROLE_ESCAPED) {
        list_connect(solver, root->returns, list_of_all(ESCAPED));
        add_copy(solver, root->errors, ESCAPED);
        add_copy(solver, root->yielded, ESCAPED);
        add_copy(solver, UNKNOWNS, root->resumed);
    }
    if (root->role == ROLE_EXPORTED_JOB) add_copy(solver, root->errors, COPIED);
    if (root->role == ROLE_EXPORTED_JOB || root->role == ROLE_RESOURCE)
        list_connect(solver, root->returns, list_of_all(COPIED));
    if (root->role > ROLE_PERIODIC_JOB) return;
    add_copy(solver, root->errors, ALL_ERRORS);
    add_copy(solver, root->errors, point_for_reading(solver, root->unit)); /* to describe it */
    if (root->role != ROLE_PERIODIC_JOB)
        list_connect(solver, root->returns, list_of_all(ALL_RETURNS));
}

static uint32_t add_root(struct solver *solver, enum role role) {
    struct root root = {role, .callees = add_point(solver), .returns.rest = add_point(solver)};
    root.unit = vector_push(solver->L, solver->units, (struct unit){.root = solver->roots.count});
    root.errors = add_point(solver);
    root.yielded = add_point(solver);
    root.resumed = add_point(solver);
    for (int n = 0; n < FLOW_SPREAD; n++)
        root.returns = list_prepend(solver, add_point(solver), root.returns);
    uint32_t index = vector_push(solver->L, solver->roots, root);
    if (role == ROLE_SHARED) return index;
    struct operation cause = outside(root.unit);
    add_call(solver, &cause, root.callees, arguments_for(solver, role), root.returns);
    connect_outcome(solver, &root);
    return index;
}

/* Closures of one code are judged together, which keeps the cost linear. */
uint32_t root_for(struct solver *solver, enum role role, uint32_t callee) {
    bool is_closure = object_at(solver, callee)->kind == O_CLOSURE;
    uint64_t key = is_closure ? key_of_pointer(code_of_object(solver, callee)) : callee;
    uint32_t root = *remembered(solver, MEMO_ROOT, key, role);
    if (!root) {
        root = add_root(solver, role);
        *remembered(solver, MEMO_ROOT, key, role) = root;
    }
    add_fact(solver, solver->roots.items[root].callees, callee);
    return root;
}

void connect_roots(struct solver *solver, uint32_t caller, uint32_t callee) {
    const struct root *up = root_of(solver, caller), *down = root_of(solver, callee);
    add_copy(solver, down->errors, up->errors);
    add_copy(solver, down->yielded, up->yielded);
    add_copy(solver, up->resumed, down->resumed);
}

/* ---- Units ---- */

static uint32_t add_unit(struct solver *solver, const struct code *code, uint32_t caller) {
    struct unit unit = {code,
                        .points = solver->points.count,
                        .values = solver->values.count,
                        .closures = solver->points.count,
                        .root = unit_at(solver, caller)->root,
                        .caller = caller,
                        .depth = unit_at(solver, caller)->depth + 1};
    for (uint32_t i = 0; i < code->flow.points; i++) add_point(solver);
    for (uint32_t i = 0; i < code->flow.values.count; i++) {
        struct flow_value value = code->flow.values.items[i];
        value.point = unit_point(&unit, value.point);
        vector_push(solver->L, solver->values, value);
    }
    return vector_push(solver->L, solver->units, unit);
}

/* A recursive call goes back to the unit that it is within. */
static uint32_t unit_for(struct solver *solver, const struct operation *call, uint32_t closure) {
    const struct code *code = code_of_object(solver, closure);
    for (uint32_t unit = call->unit; unit; unit = unit_at(solver, unit)->caller)
        if (unit_at(solver, unit)->code == code) return unit;
    uint32_t *known = remembered(solver, MEMO_UNIT, call->index, key_of_pointer(code));
    uint32_t depth = unit_at(solver, call->unit)->depth;
    if (*known) return *known;
    if (depth == 0 || (depth < MAX_UNIT_DEPTH && solver->points.count < POINT_BUDGET))
        return *known = add_unit(solver, code, call->unit);
    uint32_t root = root_for(solver, ROLE_SHARED, closure);
    known = remembered(solver, MEMO_UNIT, 0, key_of_pointer(code));
    return *known ? *known : (*known = add_unit(solver, code, solver->roots.items[root].unit));
}

static void add_block(struct solver *solver, uint32_t unit, uint32_t block);

static void open_block(struct solver *solver, const struct operation *guard, uint32_t object) {
    (void)object;
    add_block(solver, guard->unit, guard->value);
}

static bool is_type_function(const struct object *object) {
    return object->kind == O_BUILTIN && object->behaviour->builtin == BUILTIN_TYPE;
}

/* Applied to the function whose result was compared with a type's name. */
static void test_type(struct solver *solver, const struct operation *guard, uint32_t callee) {
    if (!is_type_function(object_at(solver, callee))) {
        open_block(solver, guard, callee);
        return;
    }
    enum filter filter = slice_is(guard->key.name, "string")     ? ONLY_STRINGS
                         : slice_is(guard->key.name, "function") ? ONLY_FUNCTIONS
                                                                 : ONLY_TABLES;
    add_operation(solver, guard,
                  add_filter(solver, list_point(solver, guard->arguments, 0), filter),
                  (struct operation){open_block, .value = guard->value});
}

/* Applied to the function whose result was found not to be "string". */
static void test_for_string(struct solver *solver, const struct operation *guard, uint32_t callee) {
    if (is_type_function(object_at(solver, callee)))
        add_operation(solver, guard, guard->key.point,
                      (struct operation){open_block, .value = guard->value});
    else
        open_block(solver, guard, callee);
}

static void assign_upvalue(struct solver *solver, const struct operation *assign,
                           uint32_t closure) {
    object_push(solver, closure);
    uint64_t cell = identity_of_cell(solver->L, -1, (int)assign->value + 1);
    lua_pop(solver->L, 1);
    variable_assign(solver, object_of_variable(solver, cell),
                    unit_point(unit_at(solver, assign->unit), flow_upvalue_sink(assign->value)));
}

static void add_flow_operation(struct solver *solver, uint32_t index, struct flow_operation flow) {
    const struct unit *unit = unit_at(solver, index);
    const struct operation cause = outside(index);
    uint32_t subject = unit_point(unit, flow.subject), value = unit_point(unit, flow.value);
    struct flow_list arguments = unit_list(unit, flow.arguments);
    struct flow_list results = unit_list(unit, flow.results);
    uint32_t append_with = unit_point(unit, flow.append_with);
    flow.key.point = unit_point(unit, flow.key.point);
    switch (flow.kind) {
    case FLOW_COPY: add_copy(solver, subject, value); break;
    case FLOW_TABLE:
        add_fact(solver, value,
                 object_add(solver, (struct object){.kind = O_TABLE, IS_WRITTEN, .maker = index}));
        break;
    case FLOW_CLOSURE:
        add_fact(solver, value,
                 object_add(
                     solver,
                     (struct object){.kind = O_NESTED, .maker = index, .function = flow.subject}));
        break;
    case FLOW_ASSIGN:
        add_operation(solver, &cause, unit->closures,
                      (struct operation){assign_upvalue, .value = flow.subject});
        break;
    case FLOW_PREFIX: break;
    case FLOW_LOAD:
        if (arguments.count)
            add_load_of_stored(solver, &cause, subject, key_for(flow.key, false), value,
                               list_point(solver, arguments, 0));
        else
            add_load(solver, &cause, subject, key_for(flow.key, false), value);
        break;
    case FLOW_STORE: {
        struct key key = key_for(flow.key, false);
        key.appends = append_with != NOWHERE;
        key.append_with = append_with;
        if (arguments.count)
            add_copying_store(solver, &cause, subject, key, value, arguments);
        else
            add_store(solver, &cause, subject, key, value);
        break;
    }
    case FLOW_GUARD:
        add_operation(solver, &cause, subject,
                      (struct operation){test_type, .value = flow.value,
                                         .key.name = flow.key.constant, .arguments = arguments});
        break;
    case FLOW_STRING_GUARD:
        add_operation(
            solver, &cause, subject,
            (struct operation){test_for_string, .value = flow.value, .key.point = flow.key.point});
        break;
    case FLOW_EVENT:
        if (slice_is(flow.key.constant, "__close"))
            arguments = list_prepend(solver, subject,
                                     list_of_one(solver, point_for_errors(solver, &cause)));
        if (append_with)
            add_length_for_append(solver, &cause, subject, append_with, results);
        else
            add_event(solver, &cause, subject, flow.key.constant, arguments, results);
        break;
    case FLOW_CALL:
        add_operation(solver, &cause, subject,
                      (struct operation){call_object, .value = value, .arguments = arguments,
                                         .results = results});
        break;
    }
}

/* Its operations are added only once it can run. */
static void add_block(struct solver *solver, uint32_t unit, uint32_t block) {
    const struct flow *flow = &unit_at(solver, unit)->code->flow;
    if (!first_time(solver, MEMO_BUILT, unit, block)) return;
    struct flow_block range = flow->blocks.items[block];
    for (uint32_t i = range.first; i < range.end; i++)
        if (flow->operations.items[i].block == block)
            add_flow_operation(solver, unit, flow->operations.items[i]);
}

/* ---- Calls ---- */

void read_upvalue(struct solver *solver, const struct code *code, uint32_t upvalue,
                  uint32_t point) {
    lua_State *L = solver->L;
    lua_getupvalue(L, -1, (int)upvalue + 1);
    if (is_environment(L, -1, code, upvalue)) {
        add_fact(solver, point, object_of_env(solver, -1));
        lua_pop(L, 1);
        return;
    }
    add_fact(solver, point, object_of(solver));
    variable_read(solver, object_of_variable(solver, identity_of_cell(L, -1, (int)upvalue + 1)),
                  point);
}

static void enter_closure(struct solver *solver, uint32_t closure, uint32_t index) {
    lua_State *L = solver->L;
    const struct unit unit = *unit_at(solver, index);
    if (has_fact(solver, unit.closures, closure)) return;
    add_fact(solver, unit.closures, closure);
    object_at(solver, closure)->flags |= IS_USED;
    if (root_of(solver, index)->role == ROLE_SHARED) root_for(solver, ROLE_SHARED, closure);
    object_push(solver, closure);
    for (uint32_t n = 0; n < unit.code->flow.upvalues.count; n++) {
        read_upvalue(solver, unit.code, n, unit_point(&unit, flow_upvalue_source(n)));
        if (!unit.code->flow.upvalues.items[n].through_g) continue;
        lua_getupvalue(L, -1, (int)n + 1);
        if (!is_own_global_table(L, -1))
            keep_home(solver, index, OBSTACLE_UNKNOWN_REACH, LUA_GNAME);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
}

static void call_function(struct solver *solver, const struct operation *call, uint32_t index,
                          uint32_t nested) {
    if (!first_time(solver, MEMO_BOUND, call->index, key_of_indexes(index, nested))) return;
    const struct unit unit = *unit_at(solver, index);
    const struct flow_function *function = &unit.code->flow.functions.items[nested];
    if (!nested) note_caller(solver, index, call->index);
    if (function->tested_parameter &&
        !list_value(solver, call->arguments, function->tested_parameter - 1).is_string)
        add_fact(solver, unit_point(&unit, function->not_string), THE_STRING);
    add_block(solver, index, function->block);
    list_connect(solver, call->arguments, unit_list(&unit, function->parameters));
    list_connect(solver, unit_list(&unit, function->returns), call->results);
    connect_roots(solver, call->unit, index);
}

static void narrow(struct solver *solver, const struct operation *call,
                   const struct object *callee) {
    uint32_t argument = list_point(solver, call->arguments, 0);
    add_copy(solver,
             is_type_function(callee) ? add_filter(solver, argument, ALL_BUT_TABLES) : argument,
             call->value);
}

static void call_object(struct solver *solver, const struct operation *call, uint32_t callee) {
    const struct object object = *object_at(solver, callee);
    if (call->value) narrow(solver, call, &object);
    if (call->depth > MAX_OPERATION_DEPTH) {
        escape_operation(solver, call, callee);
        return;
    }
    switch ((enum object_kind)object.kind) {
    case O_CLOSURE: {
        uint32_t unit = unit_for(solver, call, callee);
        enter_closure(solver, callee, unit);
        call_function(solver, call, unit, 0);
        break;
    }
    case O_NESTED: call_function(solver, call, object.maker, object.function); break;
    case O_STRING:
    case O_TABLE:
    case O_DATA: call_table(solver, call, callee); break;
    case O_BUILTIN: call_builtin(solver, call, object.behaviour, callee); break;
    case O_INSTANCE:
        escape_contents(solver, callee);
        if (!object_is_task(&object))
            call_builtin(solver, call, known_method(object.class, NAMED("__call").name), callee);
        break;
    case O_UNKNOWN:
    case O_OPAQUE: escape_operation(solver, call, callee); break;
    default: break;
    }
}
