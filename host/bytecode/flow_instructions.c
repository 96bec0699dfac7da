/* What each instruction adds to the graph. */
#include "host/bytecode/flow_pass.h"

/* ---- Registers ---- */

static void escape(struct pass *pass, uint32_t point) {
    add_edge(pass, FLOW_ESCAPE, point, 0, (struct slice){0});
}

static void escape_registers(struct pass *pass, int first, int end) {
    for (int r = first; r < end; r++) escape(pass, pass->registers[r].point);
}

static struct flow_value operand_c(const struct pass *pass, struct instruction i) {
    return i.k ? constant(pass, i.c) : pass->registers[i.c];
}

/* A closure that shares the register can read it, or replace it, behind our back. */
static void define(struct pass *pass, int r, struct flow_value value) {
    if (pass->pc >= pass->captured_from[r]) {
        escape(pass, value.point);
        value = either(pass, value, UNKNOWN);
    }
    if (r == pass->type_test.result || r == pass->type_test.subject) pass->type_test.valid = false;
    pass->registers[r] = value;
}

static void define_all(struct pass *pass, int first, int count, struct flow_value value) {
    for (int r = first; r < first + count; r++) define(pass, r, value);
}

/* ---- Tables and calls ---- */

static void load(struct pass *pass, int r, uint32_t table, struct flow_value key) {
    enum flow_use use = key.point == FLOW_NOTHING ? FLOW_ITEM : FLOW_ELEMENT;
    uint32_t point = new_points(pass->flow, 1);
    escape(pass, key.point); /* to an __index function */
    add_edge(pass, key.constant.bytes ? FLOW_FIELD : use, table, point, key.constant);
    define(pass, r, (struct flow_value){.point = point});
}

/* `_G.name` is nearly always just a global. Whoever uses the graph must check that. */
static void load_from_upvalue(struct pass *pass, struct instruction i) {
    uint32_t point = pass->upvalues[i.b], upvalue = point - FLOW_FIRST_UPVALUE;
    struct flow_value key = constant(pass, i.c);
    if (upvalue >= pass->flow->upvalues.count || !slice_is(key.constant, LUA_GNAME) ||
        !slice_is(pass->bytecode->upvalues.items[upvalue].name, "_ENV")) {
        load(pass, i.a, point, key);
        return;
    }
    pass->flow->upvalues.items[upvalue].through_g = true;
    define(pass, i.a, (struct flow_value){.point = point});
}

static void create_table(struct pass *pass, int r) {
    uint32_t point = new_points(pass->flow, 1);
    add_edge(pass, FLOW_NEW, FLOW_UNKNOWN, point, (struct slice){0});
    define(pass, r, (struct flow_value){.point = point});
}

static void put(struct pass *pass, uint32_t table, struct slice key, uint32_t value) {
    if (table > FLOW_NOTHING && value > FLOW_NOTHING) add_edge(pass, FLOW_PUT, table, value, key);
    escape(pass, value);
}

static void fill_list(struct pass *pass, struct instruction i) {
    for (int r = i.a + 1, end = i.b ? r + i.b : pass->top; r < end; r++)
        put(pass, pass->registers[i.a].point, (struct slice){0}, pass->registers[r].point);
}

/* Other keys are not followed, or every merge of two tables would seem to change both. */
static void store(struct pass *pass, uint32_t table, struct flow_value key, struct instruction i) {
    add_edge(pass, FLOW_STORE, table, 0, key.constant);
    escape(pass, key.point);
    if (key.constant.bytes || key.counts || key.point == FLOW_NOTHING)
        put(pass, table, key.constant, operand_c(pass, i).point);
    else
        escape(pass, operand_c(pass, i).point);
}

/* `wanted` is negative for all results. */
static void call(struct pass *pass, int callee, int end, int first_result, int wanted) {
    struct flow *flow = pass->flow;
    struct flow_call site = {flow->arguments.count, (uint32_t)(end - callee - 1),
                             new_points(flow, FLOW_RESULTS), 0};
    for (int r = callee + 1; r < end; r++)
        vector_push(pass->L, flow->arguments, pass->registers[r]);
    uint32_t index = vector_push(pass->L, flow->calls, site);
    add_edge(pass, FLOW_CALL, pass->registers[callee].point, index, (struct slice){0});

    if (wanted < 0) {
        escape(pass, site.results + 1);
        pass->top = first_result + 1;
        wanted = 1;
    }
    for (int n = 0; n < wanted; n++)
        define(pass, first_result + n,
               n < FLOW_RESULTS ? (struct flow_value){.point = site.results + n} : UNKNOWN);
}

static void expand_varargs(struct pass *pass, struct instruction i) {
    int count = i.c ? i.c - 1 : FLOW_VARARGS;
    for (int n = 0; n < count; n++) {
        uint32_t point = n < FLOW_VARARGS ? pass->varargs + (uint32_t)n : FLOW_UNKNOWN;
        define(pass, i.a + n, (struct flow_value){.point = point});
    }
    pass->top = i.a + count;
}

static void leave(struct pass *pass, int first, int end, bool open) {
    for (int n = 0; n < FLOW_RESULTS; n++) {
        if (first + n < end) copy(pass, pass->registers[first + n].point, pass->returns + n);
        if (first + n >= end && open) copy(pass, FLOW_UNKNOWN, pass->returns + n);
    }
    escape_registers(pass, first + FLOW_RESULTS, end);
    pass->reachable = false;
}

static void create_closure(struct pass *pass, struct instruction i) {
    const struct prototype *child = child_of(pass, i);
    uint32_t upvalues[MAX_UPVALUES];
    for (uint32_t n = 0; n < child->upvalues; n++) {
        struct upvalue upvalue = pass->bytecode->upvalues.items[child->first_upvalue + n];
        if (!upvalue.in_stack) {
            upvalues[n] = pass->upvalues[upvalue.index];
            continue;
        }
        /* A point of its own, so that an assignment to it is not taken for one to an upvalue. */
        upvalues[n] = new_points(pass->flow, 1);
        if (upvalue.index != i.a) copy(pass, pass->registers[upvalue.index].point, upvalues[n]);
        copy(pass, FLOW_UNKNOWN, upvalues[n]);
        pass->registers[upvalue.index] = (struct flow_value){.point = upvalues[n]};
    }
    uint32_t point = build_function(pass->L, pass->flow, pass->bytecode,
                                    pass->prototype->first_child + i.bx, upvalues);
    define(pass, i.a, (struct flow_value){.point = point});
}

static void assign_upvalue(struct pass *pass, struct instruction i) {
    uint32_t upvalue = pass->upvalues[i.b] - FLOW_FIRST_UPVALUE;
    if (upvalue < pass->flow->upvalues.count) pass->flow->upvalues.items[upvalue].assigned = true;
    copy(pass, pass->registers[i.a].point, pass->upvalues[i.b]);
    escape(pass, pass->registers[i.a].point);
}

/* ---- Instructions ---- */

static void step(struct pass *pass, struct instruction i) {
    struct flow_value a = pass->registers[i.a], b = pass->registers[i.b];
    switch (i.op) {
    case OP_MOVE: define(pass, i.a, b); break;
    case OP_LOADK: define(pass, i.a, constant(pass, i.bx)); break;
    case OP_LOADKX:
        define(pass, i.a, constant(pass, bytecode_instruction(pass->prototype, pass->pc + 1).ax));
        break;
    case OP_LOADI ... OP_LOADF:
    case OP_LOADFALSE ... OP_LOADTRUE:
    case OP_NOT: define(pass, i.a, NOTHING); break;
    case OP_LOADNIL: define_all(pass, i.a, i.b + 1, NOTHING); break;
    case OP_GETUPVAL: define(pass, i.a, (struct flow_value){.point = pass->upvalues[i.b]}); break;
    case OP_SETUPVAL: assign_upvalue(pass, i); break;

    case OP_GETTABUP: load_from_upvalue(pass, i); break;
    case OP_GETTABLE: load(pass, i.a, b.point, pass->registers[i.c]); break;
    case OP_GETI: load(pass, i.a, b.point, NOTHING); break;
    case OP_GETFIELD: load(pass, i.a, b.point, constant(pass, i.c)); break;
    case OP_SELF:
        load(pass, i.a, b.point, operand_c(pass, i));
        define(pass, i.a + 1, b);
        break;
    case OP_SETTABUP: store(pass, pass->upvalues[i.a], constant(pass, i.b), i); break;
    case OP_SETTABLE: store(pass, a.point, b, i); break;
    case OP_SETI: store(pass, a.point, NOTHING, i); break;
    case OP_SETFIELD: store(pass, a.point, constant(pass, i.b), i); break;
    case OP_NEWTABLE: create_table(pass, i.a); break;
    case OP_SETLIST: fill_list(pass, i); break;

    /* With two operands, either can reach the other's metamethod. */
    case OP_ADD ... OP_SHR:
        escape(pass, b.point);
        escape(pass, pass->registers[i.c].point);
        define(pass, i.a, UNKNOWN);
        break;
    case OP_EQ ... OP_LE:
        escape(pass, a.point);
        escape(pass, b.point);
        break;
    case OP_CONCAT:
        escape_registers(pass, i.a, i.a + i.b);
        define(pass, i.a, UNKNOWN);
        break;
    case OP_ADDK ... OP_SHLI:
    case OP_UNM ... OP_BNOT: define(pass, i.a, UNKNOWN); break;
    case OP_ADDI:
    case OP_LEN:
        define(pass, i.a,
               (struct flow_value){.point = FLOW_UNKNOWN, .counts = i.op == OP_LEN || b.counts});
        break;
    case OP_TESTSET: define(pass, i.a, either(pass, a, b)); break;

    case OP_CALL:
        call(pass, i.a, i.b ? i.a + i.b : pass->top, i.a, i.c - 1);
        branches_note_call(pass, i);
        break;
    case OP_TAILCALL: call(pass, i.a, i.b ? i.a + i.b : pass->top, i.a, -1); break;
    case OP_TFORCALL: call(pass, i.a, i.a + 3, i.a + 4, i.c); break;
    case OP_RETURN: leave(pass, i.a, i.b ? i.a + i.b - 1 : pass->top, !i.b); break;
    case OP_RETURN0: leave(pass, 0, 0, false); break;
    case OP_RETURN1: leave(pass, i.a, i.a + 1, false); break;
    case OP_VARARG: expand_varargs(pass, i); break;
    case OP_CLOSURE: create_closure(pass, i); break;

    case OP_FORPREP:
    case OP_FORLOOP: define_all(pass, i.a, 4, NOTHING); break;
    case OP_TFORLOOP: define(pass, i.a + 2, pass->registers[i.a + 4]); break;
    default: break;
    }
    branches_depart(pass, i);
}

/* Recurses as deep as functions nest. */
uint32_t build_function(lua_State *L, struct flow *flow, const struct bytecode *bytecode,
                        uint32_t index, const uint32_t *upvalues) {
    const struct prototype *prototype = &bytecode->prototypes.items[index];
    uint32_t named = (uint32_t)prototype->parameters;
    struct flow_function function = {.parameters = named + (prototype->vararg ? FLOW_VARARGS : 0)};
    function.closure = new_points(flow, 1);
    function.first_parameter = new_points(flow, function.parameters);
    function.returns = new_points(flow, FLOW_RESULTS);
    vector_push(L, flow->functions, function);

    luaL_checkstack(L, 4, NULL);
    size_t size =
        sizeof(struct pass) + (size_t)(prototype->instructions + 1) * sizeof(struct label);
    struct pass *pass = memset(lua_newuserdatauv(L, size, 0), 0, size);
    lua_newtable(L); /* keeps the labels' registers alive */
    pass->L = L;
    pass->flow = flow;
    pass->bytecode = bytecode;
    pass->prototype = prototype;
    pass->upvalues = upvalues;
    pass->varargs = function.first_parameter + named;
    pass->returns = function.returns;
    pass->reachable = true;
    for (uint32_t r = 0; r < MAX_REGISTERS; r++)
        pass->registers[r].point = r < named ? function.first_parameter + r : FLOW_NOTHING;

    branches_survey(pass);
    for (; pass->pc < prototype->instructions; pass->pc++) {
        branches_arrive(pass);
        step(pass, bytecode_instruction(prototype, pass->pc));
    }
    lua_pop(L, 2);
    return function.closure;
}
