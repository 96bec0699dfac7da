/* One pass over each function, tracking which point every register holds. Where paths meet, and at
 * the head of a loop, a register gets a new point that copies the ones arriving. */
#include "code/flow.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = MAX_REGISTERS + FLOW_VARARGS };

struct label {
    struct flow_value *registers; /* NULL until some path arrives */
    bool heads_loop;
};

/* The last call like `result = f(subject)`, while both registers are as it left them. */
struct inquiry {
    bool valid;
    int result, subject;
    uint32_t call;
};

/* The state of the pass over one function. Lua owns its memory. */
struct pass {
    lua_State *L;
    struct flow *flow;
    const struct bytecode *bytecode;
    const struct prototype *prototype;
    const uint32_t *upvalues;
    uint32_t varargs, returns;
    int pc, top; /* top: just past the register where an open list of values starts */
    bool reachable;
    struct inquiry inquiry;
    struct flow_value registers[SLOTS];
    int captured_from[SLOTS]; /* from this pc on, a closure may share the register */
    struct label labels[];
};

static const struct flow_value UNKNOWN = {.point = FLOW_UNKNOWN}, NOTHING = {.point = FLOW_NOTHING};

static uint32_t draw_function(lua_State *L, struct flow *flow, const struct bytecode *bytecode,
                              uint32_t index, const uint32_t *upvalues);

/* ---- Points and edges ---- */

static uint32_t new_points(struct flow *flow, uint32_t count) {
    return (flow->points += count) - count;
}

static void add_edge(struct pass *pass, enum flow_use use, uint32_t from, uint32_t to,
                     struct slice key) {
    if (from == FLOW_NOTHING || (from == FLOW_UNKNOWN && (use == FLOW_STORE || use == FLOW_ESCAPE)))
        return;
    vector_push(pass->L, pass->flow->edges, (struct flow_edge){use, from, to, key});
}

static void copy(struct pass *pass, uint32_t from, uint32_t to) {
    add_edge(pass, FLOW_COPY, from, to, (struct slice){0});
}

static void escape(struct pass *pass, uint32_t point) {
    add_edge(pass, FLOW_ESCAPE, point, 0, (struct slice){0});
}

static void escape_registers(struct pass *pass, int first, int end) {
    for (int r = first; r < end; r++) escape(pass, pass->registers[r].point);
}

static struct flow_value either(struct pass *pass, struct flow_value a, struct flow_value b) {
    if (a.point == b.point && a.constant.bytes == b.constant.bytes) return a;
    if (a.point == b.point || b.point == FLOW_NOTHING) return (struct flow_value){.point = a.point};
    if (a.point == FLOW_NOTHING) return (struct flow_value){.point = b.point};
    uint32_t point = new_points(pass->flow, 1);
    copy(pass, a.point, point);
    copy(pass, b.point, point);
    return (struct flow_value){.point = point};
}

static struct flow_value constant(const struct pass *pass, int index) {
    struct slice text = pass->bytecode->constants.items[pass->prototype->first_constant + index];
    return text.bytes ? (struct flow_value){.point = FLOW_UNKNOWN, .constant = text} : NOTHING;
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
    if (r == pass->inquiry.result || r == pass->inquiry.subject) pass->inquiry.valid = false;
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

static const struct prototype *child_of(const struct pass *pass, struct instruction closure) {
    return &pass->bytecode->prototypes.items[pass->prototype->first_child + closure.bx];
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
    uint32_t point = draw_function(pass->L, pass->flow, pass->bytecode,
                                   pass->prototype->first_child + i.bx, upvalues);
    define(pass, i.a, (struct flow_value){.point = point});
}

static void assign_upvalue(struct pass *pass, struct instruction i) {
    uint32_t upvalue = pass->upvalues[i.b] - FLOW_FIRST_UPVALUE;
    if (upvalue < pass->flow->upvalues.count) pass->flow->upvalues.items[upvalue].assigned = true;
    escape(pass, pass->registers[i.a].point);
}

/* ---- Control ---- */

/* Negative if the instruction does not jump. */
static int target_of(struct instruction i, int pc) {
    switch (i.op) {
    case OP_JMP: return pc + 1 + i.jump;
    case OP_FORPREP: return pc + 2 + i.bx;
    case OP_TFORPREP: return pc + 1 + i.bx;
    case OP_FORLOOP:
    case OP_TFORLOOP: return pc + 1 - i.bx;
    default: return -1;
    }
}

static void save_registers(struct pass *pass, struct label *label) {
    size_t size = (size_t)pass->prototype->registers * sizeof *pass->registers;
    label->registers = memcpy(lua_newuserdatauv(pass->L, size, 0), pass->registers, size);
    lua_rawsetp(pass->L, -2, label);
}

static void jump(struct pass *pass, int target) {
    struct label *label = &pass->labels[target];
    if (!label->registers) {
        save_registers(pass, label);
        return;
    }
    for (int r = 0; r < pass->prototype->registers; r++) {
        if (target > pass->pc)
            label->registers[r] = either(pass, label->registers[r], pass->registers[r]);
        else if (pass->registers[r].point != label->registers[r].point)
            copy(pass, pass->registers[r].point, label->registers[r].point);
    }
}

static void arrive(struct pass *pass, struct label *label) {
    pass->inquiry.valid = false;
    for (int r = 0; r < pass->prototype->registers; r++) {
        struct flow_value *value = &pass->registers[r];
        if (label->registers)
            *value =
                pass->reachable ? either(pass, *value, label->registers[r]) : label->registers[r];
        if (!label->heads_loop) continue;
        uint32_t point = new_points(pass->flow, 1);
        if (pass->reachable || label->registers) copy(pass, value->point, point);
        *value = (struct flow_value){.point = point};
    }
    if (label->heads_loop) save_registers(pass, label);
    pass->reachable = true;
}

static struct instruction previous(const struct pass *pass) {
    return pass->pc ? bytecode_instruction(pass->prototype, pass->pc - 1)
                    : (struct instruction){.op = OP_EXTRAARG};
}

static void note_inquiry(struct pass *pass, struct instruction call) {
    struct instruction move = previous(pass);
    const struct label *label = &pass->labels[pass->pc];
    if (call.b != 2 || call.c != 2 || move.op != OP_MOVE || move.a != call.a + 1 ||
        label->registers || pass->pc >= pass->captured_from[move.b] ||
        pass->pc >= pass->captured_from[call.a])
        return;
    pass->inquiry = (struct inquiry){true, call.a, move.b, pass->flow->calls.count - 1};
}

/* A deep copy returns its argument only where type() has said that it is no table. Without
 * knowing that, a change to the copy would seem to be one to the original. */
static void branch(struct pass *pass, int target) {
    struct instruction test = previous(pass);
    struct inquiry inquiry = pass->inquiry;
    if (test.op != OP_EQK || !inquiry.valid || test.a != inquiry.result ||
        !constant(pass, test.b).constant.bytes) {
        jump(pass, target);
        pass->reachable = test.op >= OP_EQ && test.op <= OP_TESTSET;
        return;
    }
    uint32_t *narrowed = &pass->flow->calls.items[inquiry.call].narrowed;
    if (!*narrowed) *narrowed = new_points(pass->flow, 1);
    struct flow_value *subject = &pass->registers[inquiry.subject];
    struct flow_value wide = *subject, narrow = {.point = *narrowed};
    bool narrow_if_taken = test.k != slice_is(constant(pass, test.b).constant, "table");
    *subject = narrow_if_taken ? narrow : wide;
    jump(pass, target);
    *subject = narrow_if_taken ? wide : narrow;
}

/* Backwards, so that an outer loop's start is found after, and from, an inner one's. */
static void find_loops_and_captures(struct pass *pass) {
    for (int r = 0; r < SLOTS; r++) pass->captured_from[r] = INT_MAX;
    int loop_start = INT_MAX;
    for (int pc = pass->prototype->instructions - 1; pc >= 0; pc--) {
        struct instruction i = bytecode_instruction(pass->prototype, pc);
        int target = target_of(i, pc);
        if (target >= 0 && target <= pc) {
            pass->labels[target].heads_loop = true;
            /* Loops made of gotos may overlap without nesting. */
            for (int r = 0; r < pass->prototype->registers; r++)
                if (pass->captured_from[r] <= pc && pass->captured_from[r] > target)
                    pass->captured_from[r] = target;
            if (target < loop_start) loop_start = target;
        }
        if (i.op != OP_CLOSURE) continue;
        const struct prototype *child = child_of(pass, i);
        for (uint32_t n = 0; n < child->upvalues; n++) {
            struct upvalue upvalue = pass->bytecode->upvalues.items[child->first_upvalue + n];
            if (upvalue.in_stack)
                pass->captured_from[upvalue.index] = loop_start < pc ? loop_start : pc;
        }
    }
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
        note_inquiry(pass, i);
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

    int target = target_of(i, pass->pc);
    if (i.op == OP_JMP)
        branch(pass, target);
    else if (target >= 0)
        jump(pass, target);
    if (i.op == OP_TFORPREP) pass->reachable = false;
}

/* Returns the point that holds the function. Recurses as deep as functions nest. */
static uint32_t draw_function(lua_State *L, struct flow *flow, const struct bytecode *bytecode,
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

    find_loops_and_captures(pass);
    for (; pass->pc < prototype->instructions; pass->pc++) {
        struct label *label = &pass->labels[pass->pc];
        if (label->registers || label->heads_loop) arrive(pass, label);
        step(pass, bytecode_instruction(prototype, pass->pc));
    }
    lua_pop(L, 2);
    return function.closure;
}

/* ---- The finished graph ---- */

/* Most copies are of registers that nothing reads again. */
static void drop_unused_copies(lua_State *L, struct flow *flow) {
    bool *used = memset(lua_newuserdatauv(L, flow->points, 0), false, flow->points);
    for (uint32_t i = 0; i < flow->arguments.count; i++)
        used[flow->arguments.items[i].point] = true;
    for (uint32_t i = 0; i < flow->functions.count; i++)
        memset(&used[flow->functions.items[i].returns], true, FLOW_RESULTS);
    for (uint32_t i = 0; i < flow->edges.count; i++)
        if (flow->edges.items[i].use == FLOW_PUT) used[flow->edges.items[i].to] = true;
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t i = flow->edges.count; i-- > 0;) {
            struct flow_edge edge = flow->edges.items[i];
            if (!used[edge.from] && (edge.use != FLOW_COPY || used[edge.to]))
                used[edge.from] = grew = true;
        }
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < flow->edges.count; i++) {
        struct flow_edge edge = flow->edges.items[i];
        if (edge.use != FLOW_COPY || used[edge.to]) flow->edges.items[kept++] = edge;
    }
    flow->edges.count = kept;
    lua_pop(L, 1);
}

static void note_general_use(struct flow *flow, uint32_t point) {
    uint32_t upvalue = point - FLOW_FIRST_UPVALUE;
    if (upvalue < flow->upvalues.count) flow->upvalues.items[upvalue].fields_only = false;
}

void flow_draw(lua_State *L, struct flow *flow, const struct bytecode *bytecode) {
    uint32_t upvalues[MAX_UPVALUES], count = bytecode->prototypes.items[0].upvalues;
    flow->points = FLOW_FIRST_UPVALUE;
    for (uint32_t i = 0; i < count; i++) {
        upvalues[i] = new_points(flow, 1);
        vector_push(L, flow->upvalues, (struct flow_upvalue){.fields_only = true});
    }
    draw_function(L, flow, bytecode, 0, upvalues);
    drop_unused_copies(L, flow);

    for (uint32_t i = 0; i < flow->edges.count; i++)
        if (!flow->edges.items[i].key.bytes) note_general_use(flow, flow->edges.items[i].from);
    for (uint32_t i = 0; i < flow->arguments.count; i++)
        note_general_use(flow, flow->arguments.items[i].point);
    for (uint32_t i = 0; i < count; i++)
        if (flow->upvalues.items[i].assigned) note_general_use(flow, upvalues[i]);
}

void flow_free(struct flow *flow) {
    free(flow->edges.items);
    free(flow->calls.items);
    free(flow->arguments.items);
    free(flow->functions.items);
    free(flow->upvalues.items);
    *flow = (struct flow){0};
}
