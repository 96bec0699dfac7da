/* What each instruction adds to the graph. */
#include "host/bytecode/flow_pass.h"

static const struct flow_value NOTHING = {.point = FLOW_NOTHING};

/* ---- Registers ---- */

static struct flow_value operand_c(const struct pass *pass, struct instruction i) {
    return i.k ? constant(pass, i.c) : pass->registers[i.c].value;
}

static void define(struct pass *pass, int r, struct flow_value value) {
    struct slot *slot = &pass->registers[r];
    copy(pass, value.point, slot->sink);
    slot->value = slot->source ? either(pass, value, value_at(slot->source)) : value;
    pass->next_index[r] = 0;
    if (r == pass->type_test.result || r == pass->type_test.subject) pass->type_test.valid = false;
    if (r == pass->last_store.table_register) pass->last_store.table = FLOW_NOTHING;
}

static void define_all(struct pass *pass, int first, int count, struct flow_value value) {
    for (int r = first; r < first + count; r++) define(pass, r, value);
}

/* Adds an operation whose value goes to the register. */
static void produce(struct pass *pass, int r, struct flow_operation operation) {
    operation.value = new_point(pass->flow);
    emit(pass, operation);
    define(pass, r,
           (struct flow_value){operation.value, .is_new_table = operation.kind == FLOW_TABLE});
}

/* ---- Lists ---- */

static struct flow_list new_list(struct pass *pass, int count, bool open) {
    struct flow_list list = {.rest = open ? new_point(pass->flow) : FLOW_NOTHING};
    while (count-- > 0) append(pass, &list, value_at(new_point(pass->flow)));
    return list;
}

static uint32_t point_in(const struct pass *pass, struct flow_list list, uint32_t n) {
    return n < list.count ? pass->flow->values.items[list.first + n].point : list.rest;
}

/* The registers from `first` on. `count` is negative for the open list. */
static struct flow_list gather(struct pass *pass, int first, int count) {
    struct flow_list list = {.rest = count < 0 ? pass->rest : FLOW_NOTHING};
    for (int r = first, end = count < 0 ? pass->top : first + count; r < end; r++)
        append(pass, &list, pass->registers[r].value);
    return list;
}

/* The reverse, of the list's values from `skipped` on. */
static void scatter(struct pass *pass, struct flow_list list, uint32_t skipped, int first,
                    int count) {
    for (int n = 0; n < count; n++)
        define(pass, first + n, value_at(point_in(pass, list, skipped + (uint32_t)n)));
    if (count >= 0) return;
    /* These are only passed on, and the frame may have no room for them. */
    for (int n = 0; n < FLOW_SPREAD; n++)
        pass->registers[first + n].value = value_at(point_in(pass, list, skipped + (uint32_t)n));
    pass->type_test.valid = false;
    pass->top = first + FLOW_SPREAD;
    pass->rest = list.rest;
}

/* ---- Tables ---- */

static void load(struct pass *pass, int r, uint32_t table, struct flow_value key) {
    produce(pass, r, (struct flow_operation){.kind = FLOW_LOAD, table, .key = key});
}

static void load_field(struct pass *pass, struct instruction i) {
    struct last_store *last = &pass->last_store;
    struct flow_operation operation = {FLOW_LOAD, pass->registers[i.b].value.point,
                                       .key = constant(pass, i.c)};
    bool again = last->table && i.b == last->table_register &&
                 operation.key.constant.bytes == last->key.bytes;
    if (again) append(pass, &operation.arguments, value_at(last->value));
    produce(pass, i.a, operation);
    if (again) last->loaded = pass->registers[i.a].value.point;
}

static void store(struct pass *pass, uint32_t table, struct flow_value key, uint32_t value) {
    struct flow_operation operation = {.kind = FLOW_STORE, table, value, key};
    if (value && key.point == pass->loop.key && value == pass->loop.value) {
        append(pass, &operation.arguments, value_at(pass->loop.iterator));
        append(pass, &operation.arguments, value_at(pass->loop.state));
    }
    emit(pass, operation);
}

static void store_field(struct pass *pass, struct instruction i) {
    struct last_store last = {pass->registers[i.a].value.point, operand_c(pass, i).point,
                              .key = constant(pass, i.b).constant, .table_register = i.a};
    /* A store whose value is its subject then means one register, and so one object. */
    if (last.value == last.table && i.a != i.c) {
        last.value = new_point(pass->flow);
        copy(pass, last.table, last.value);
    }
    store(pass, last.table, constant(pass, i.b), last.value);
    pass->last_store = last;
}

static void fill_list(struct pass *pass, struct instruction i) {
    struct flow_list items = gather(pass, i.a + 1, i.b ? i.b : -1);
    uint32_t all = new_point(pass->flow);
    for (uint32_t n = 0; n <= items.count; n++) copy(pass, point_in(pass, items, n), all);
    store(pass, pass->registers[i.a].value.point, NOTHING, all);
}

/* ---- Upvalues ---- */

static uint32_t source_of(const struct pass *pass, int upvalue) {
    return point_in(pass, pass->function.upvalues, 2 * (uint32_t)upvalue);
}

static uint32_t sink_of(const struct pass *pass, int upvalue) {
    return point_in(pass, pass->function.upvalues, 2 * (uint32_t)upvalue + 1);
}

/* Which of the main function's upvalues that is; out of range if none. */
static uint32_t outermost(const struct pass *pass, int upvalue) {
    return (source_of(pass, upvalue) - FLOW_FIRST_UPVALUE) / 2;
}

/* `_G.name` is nearly always just a global. Whoever uses the graph must check that. */
static void load_from_upvalue(struct pass *pass, struct instruction i) {
    uint32_t upvalue = outermost(pass, i.b);
    struct flow_value key = constant(pass, i.c);
    if (upvalue >= pass->flow->upvalues.count || !slice_is(key.constant, LUA_GNAME) ||
        !slice_is(pass->bytecode->upvalues.items[upvalue].name, "_ENV")) {
        load(pass, i.a, source_of(pass, i.b), key);
        return;
    }
    pass->flow->upvalues.items[upvalue].through_g = true;
    define(pass, i.a, value_at(source_of(pass, i.b)));
}

static void assign_upvalue(struct pass *pass, struct instruction i) {
    uint32_t upvalue = outermost(pass, i.b);
    copy(pass, pass->registers[i.a].value.point, sink_of(pass, i.b));
    if (upvalue >= pass->flow->upvalues.count) return;
    pass->flow->upvalues.items[upvalue].assigned = true;
    emit(pass, (struct flow_operation){.kind = FLOW_ASSIGN, upvalue});
}

/* From here on the register is a variable, with one point whatever the order of its assignments. */
static uint32_t capture(struct pass *pass, int r) {
    struct slot *slot = &pass->registers[r];
    uint32_t variable =
        slot->sink && slot->sink == slot->source ? slot->sink : new_point(pass->flow);
    copy(pass, slot->value.point, variable);
    copy(pass, slot->source, variable);
    copy(pass, variable, slot->sink);
    *slot = (struct slot){value_at(variable), variable, variable};
    pass->type_test.valid = false;
    return variable;
}

static void create_closure(struct pass *pass, struct instruction i) {
    const struct prototype *child = child_of(pass, i);
    struct flow_function function = {.prototype = pass->prototype->first_child + i.bx};
    pass->registers[i.a].value = NOTHING; /* in case it captures itself */
    for (uint32_t n = 0; n < child->upvalues; n++) {
        struct upvalue upvalue = pass->bytecode->upvalues.items[child->first_upvalue + n];
        uint32_t local = upvalue.in_stack ? capture(pass, upvalue.index) : FLOW_NOTHING;
        append(pass, &function.upvalues, value_at(local ? local : source_of(pass, upvalue.index)));
        append(pass, &function.upvalues, value_at(local ? local : sink_of(pass, upvalue.index)));
    }
    uint32_t index = vector_push(pass->L, pass->flow->functions, function);
    produce(pass, i.a, (struct flow_operation){.kind = FLOW_CLOSURE, index});
}

static void close_upvalues(struct pass *pass, int first) {
    for (int r = first; r < pass->prototype->registers; r++)
        pass->registers[r].source = pass->registers[r].sink = FLOW_NOTHING;
}

/* ---- Calls ---- */

/* `count` and `wanted` are negative for open lists. */
static void call(struct pass *pass, int callee, int count, int first_result, int wanted) {
    struct flow_operation operation = {.kind = FLOW_CALL, pass->registers[callee].value.point};
    operation.arguments = gather(pass, callee + 1, count);
    operation.results = new_list(pass, wanted < 0 ? FLOW_SPREAD : wanted, wanted < 0);
    emit(pass, operation);
    scatter(pass, operation.results, 0, first_result, wanted);
}

static void leave(struct pass *pass, int first, int count) {
    struct flow_list values = gather(pass, first, count);
    pass->function.returns_many |= count < 0 || count > 1;
    for (uint32_t n = 0; n <= values.count || n <= FLOW_SPREAD; n++)
        copy(pass, point_in(pass, values, n), point_in(pass, pass->function.returns, n));
    pass->reachable = false;
}

/* ---- Metamethods ---- */

/* Either operand's may be called, with the two in either order. Returns its result. */
static struct flow_value operate(struct pass *pass, const char *event, struct flow_value a,
                                 struct flow_value b) {
    if (a.point == FLOW_NOTHING && b.point == FLOW_NOTHING) return NOTHING;
    struct flow_value operands = either(pass, value_at(a.point), b);
    struct flow_operation operation = {
        .kind = FLOW_EVENT, operands.point, .key.constant = {event, strlen(event)}};
    append(pass, &operation.arguments, operands);
    append(pass, &operation.arguments, operands);
    operation.results = new_list(pass, 1, false);
    emit(pass, operation);
    return value_at(point_in(pass, operation.results, 0));
}

/* Each arithmetic instruction is followed by one that names its operands and its event. */
static void operate_on_failure(struct pass *pass, struct instruction i) {
    static const char *const EVENTS[] = {"__add",  "__sub",  "__mul", "__mod",  "__pow", "__div",
                                         "__idiv", "__band", "__bor", "__bxor", "__shl", "__shr"};
    enum { FIRST_EVENT = 6 };
    struct flow_value other = i.op == OP_MMBIN    ? pass->registers[i.b].value
                              : i.op == OP_MMBINK ? constant(pass, i.b)
                                                  : NOTHING;
    define(pass, bytecode_instruction(pass->prototype, pass->pc - 1).a,
           operate(pass, EVENTS[i.c - FIRST_EVENT], pass->registers[i.a].value, other));
}

/* What one metamethod returns may be the next one's operand. */
static void concatenate(struct pass *pass, struct instruction i) {
    uint32_t operands = new_point(pass->flow), result = new_point(pass->flow);
    for (int r = i.a; r < i.a + i.b; r++) copy(pass, pass->registers[r].value.point, operands);
    copy(pass, operate(pass, "__concat", value_at(operands), NOTHING).point, result);
    copy(pass, FLOW_STRING, result);
    if (i.b > 2) copy(pass, result, operands);
    if (i.b == 2 && pass->registers[i.a].value.constant.bytes)
        emit(pass, (struct flow_operation){.kind = FLOW_PREFIX,
                                           pass->registers[i.a + 1].value.point,
                                           result,
                                           pass->registers[i.a].value});
    define(pass, i.a, value_at(result));
}

/* ---- Appends ---- */

static void take_length(struct pass *pass, struct instruction i) {
    struct flow_value subject = pass->registers[i.b].value;
    struct flow_value length = operate(pass, "__len", subject, NOTHING);
    pass->last_length = subject.point ? pass->flow->operations.count : 0;
    define(pass, i.a, length);
}

/* At the last instruction of what may be `#t + 1`, where no other path may join. */
static void note_next_index(struct pass *pass) {
    enum { ONE = 128 }; /* as a signed operand */
    if (pass->pc < 2 || pass->labels[pass->pc - 1].registers ||
        pass->labels[pass->pc + 1].registers)
        return;
    struct instruction length = bytecode_instruction(pass->prototype, pass->pc - 2);
    struct instruction sum = bytecode_instruction(pass->prototype, pass->pc - 1);
    if (length.op == OP_LEN && sum.op == OP_ADDI && sum.b == length.a && sum.c == ONE &&
        bytecode_is_temporary(pass->bytecode, pass->prototype, pass->pc - 1, length.a))
        pass->next_index[sum.a] = pass->last_length;
}

/* A variable that holds the next index could be used for more than this store. */
static void store_indexed(struct pass *pass, struct instruction i) {
    uint32_t table = pass->registers[i.a].value.point, length = pass->next_index[i.b];
    store(pass, table, pass->registers[i.b].value, operand_c(pass, i).point);
    if (!length || !bytecode_is_temporary(pass->bytecode, pass->prototype, pass->pc, i.b)) return;
    struct flow_operation *operations = pass->flow->operations.items;
    operations[pass->flow->operations.count - 1].append_with = operations[length - 1].subject;
    operations[length - 1].append_with = table;
}

/* ---- Instructions ---- */

static void step(struct pass *pass, struct instruction i) {
    struct flow_value a = pass->registers[i.a].value, b = pass->registers[i.b].value;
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
    case OP_GETUPVAL: define(pass, i.a, value_at(source_of(pass, i.b))); break;
    case OP_SETUPVAL: assign_upvalue(pass, i); break;
    case OP_GETTABUP: load_from_upvalue(pass, i); break;
    case OP_GETTABLE: load(pass, i.a, b.point, pass->registers[i.c].value); break;
    case OP_GETI: load(pass, i.a, b.point, NOTHING); break;
    case OP_GETFIELD: load_field(pass, i); break;
    case OP_SELF:
        load(pass, i.a, b.point, operand_c(pass, i));
        define(pass, i.a + 1, b);
        break;
    case OP_SETTABUP:
        store(pass, source_of(pass, i.a), constant(pass, i.b), operand_c(pass, i).point);
        break;
    case OP_SETTABLE: store_indexed(pass, i); break;
    case OP_SETI: store(pass, a.point, NOTHING, operand_c(pass, i).point); break;
    case OP_SETFIELD: store_field(pass, i); break;
    case OP_NEWTABLE: produce(pass, i.a, (struct flow_operation){.kind = FLOW_TABLE}); break;
    case OP_SETLIST: fill_list(pass, i); break;
    case OP_MMBIN ... OP_MMBINK:
        operate_on_failure(pass, i);
        note_next_index(pass);
        break;
    case OP_UNM: define(pass, i.a, operate(pass, "__unm", b, NOTHING)); break;
    case OP_BNOT: define(pass, i.a, operate(pass, "__bnot", b, NOTHING)); break;
    case OP_LEN: take_length(pass, i); break;
    case OP_CONCAT: concatenate(pass, i); break;
    case OP_EQ: operate(pass, "__eq", a, b); break;
    case OP_LT:
    case OP_LE:
    case OP_LTI ... OP_GEI: /* a missing __le falls back on __lt */
        operate(pass, "__lt", a, i.op <= OP_LE ? b : NOTHING);
        if (i.op == OP_LE || i.op == OP_LEI || i.op == OP_GEI)
            operate(pass, "__le", a, i.op == OP_LE ? b : NOTHING);
        break;
    case OP_TBC: operate(pass, "__close", a, NOTHING); break;
    case OP_TFORPREP: operate(pass, "__close", pass->registers[i.a + 3].value, NOTHING); break;
    case OP_CLOSE: close_upvalues(pass, i.a); break;
    case OP_TESTSET: define(pass, i.a, either(pass, a, b)); break;
    case OP_CALL:
        call(pass, i.a, i.b - 1, i.a, i.c - 1);
        branches_note_call(pass, i);
        break;
    case OP_TAILCALL: call(pass, i.a, i.b - 1, i.a, -1); break;
    case OP_TFORCALL: call(pass, i.a, 2, i.a + 4, i.c); break;
    case OP_RETURN: leave(pass, i.a, i.b - 1); break;
    case OP_RETURN0: leave(pass, 0, 0); break;
    case OP_RETURN1: leave(pass, i.a, 1); break;
    case OP_VARARG:
        scatter(pass, pass->function.parameters, (uint32_t)pass->prototype->parameters, i.a,
                i.c - 1);
        break;
    case OP_CLOSURE: create_closure(pass, i); break;
    case OP_FORPREP:
    case OP_FORLOOP: define_all(pass, i.a, 4, NOTHING); break;
    case OP_TFORLOOP: define(pass, i.a + 2, pass->registers[i.a + 4].value); break;
    default: break;
    }
    branches_depart(pass, i);
}

void build_function(lua_State *L, struct flow *flow, const struct bytecode *bytecode,
                    uint32_t index) {
    struct flow_function function = flow->functions.items[index];
    const struct prototype *prototype = &bytecode->prototypes.items[function.prototype];
    luaL_checkstack(L, 4, NULL);
    size_t size =
        sizeof(struct pass) + (size_t)(prototype->instructions + 1) * sizeof(struct label);
    struct pass *pass = memset(lua_newuserdatauv(L, size, 0), 0, size);
    lua_newtable(L); /* keeps the labels' registers alive */
    pass->L = L;
    pass->flow = flow;
    pass->bytecode = bytecode;
    pass->prototype = prototype;
    pass->reachable = true;

    int varargs = prototype->vararg ? FLOW_SPREAD : 0;
    function.parameters = new_list(pass, prototype->parameters + varargs, prototype->vararg);
    function.returns = new_list(pass, FLOW_SPREAD, true);
    function.block = pass->block = flow->blocks.count;
    vector_push(L, flow->blocks, (struct flow_block){.outer = function.block});
    pass->function = function;
    scatter(pass, function.parameters, 0, 0, prototype->parameters);
    for (int r = 0; r < prototype->parameters; r++)
        pass->registers[r].value.parameter = (uint8_t)(r + 1);
    branches_survey(pass);
    for (; pass->pc < prototype->instructions; pass->pc++) {
        branches_arrive(pass);
        step(pass, bytecode_instruction(prototype, pass->pc));
    }
    flow->functions.items[index] = pass->function;
    lua_pop(L, 2);
}
