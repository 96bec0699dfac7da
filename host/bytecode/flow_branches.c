/* Where paths meet, and at the head of a loop, a register gets new points that join the ones
 * arriving. */
#include "host/bytecode/flow_pass.h"

static void save_registers(struct pass *pass, struct label *label) {
    size_t size = (size_t)pass->prototype->registers * sizeof *pass->registers;
    label->registers = memcpy(lua_newuserdatauv(pass->L, size, 0), pass->registers, size);
    lua_rawsetp(pass->L, -2, label);
    label->block = pass->block;
}

/* Makes `into` stand for `from` too. */
static void join(struct pass *pass, struct slot from, struct slot into) {
    copy(pass, from.value.point, into.value.point);
    copy(pass, from.source, into.source);
    copy(pass, into.sink, from.sink);
}

static struct slot merge(struct pass *pass, struct slot a, uint32_t a_block, struct slot b,
                         uint32_t b_block) {
    struct slot merged = a.sink ? a : b;
    if (a.sink && b.sink && a.sink != b.sink) {
        merged = (struct slot){.source = new_point(pass->flow), .sink = new_point(pass->flow)};
        join(pass, a, merged);
        join(pass, b, merged);
    }
    merged.value = either_of_blocks(pass, a.value, a_block, b.value, b_block);
    return merged;
}

/* The innermost block that holds both. */
static uint32_t common_block(const struct pass *pass, uint32_t a, uint32_t b) {
    while (a != b) {
        uint32_t *inner = a > b ? &a : &b;
        *inner = pass->flow->blocks.items[*inner].outer;
    }
    return a;
}

/* A goto can enter a guarded block from further on, which a guard that always passes says. */
static void enter_from_behind(struct pass *pass, uint32_t block) {
    uint32_t common = common_block(pass, block, pass->block);
    for (; block != common; block = pass->flow->blocks.items[block].outer)
        emit(pass, (struct flow_operation){.kind = FLOW_GUARD, FLOW_STRING, block});
}

static void jump(struct pass *pass, int target) {
    struct label *label = &pass->labels[target];
    if (!label->registers) {
        save_registers(pass, label);
        return;
    }
    uint32_t block = pass->block, earlier = label->block;
    if (target > pass->pc)
        pass->block = label->block = common_block(pass, label->block, block);
    else
        enter_from_behind(pass, label->block);
    for (int r = 0; r < pass->prototype->registers; r++) {
        if (target > pass->pc)
            label->registers[r] =
                merge(pass, label->registers[r], earlier, pass->registers[r], block);
        else
            join(pass, pass->registers[r], label->registers[r]);
    }
    pass->block = block;
}

/* A closure further on in the loop may share the register by the next time round. If none does,
 * its source and sink stay unconnected. */
static struct slot new_loop_slot(struct pass *pass, int r) {
    struct slot slot = {.value = value_at(new_point(pass->flow))};
    if (!pass->captured[r]) return slot;
    slot.source = new_point(pass->flow);
    slot.sink = new_point(pass->flow);
    return slot;
}

static struct instruction previous(const struct pass *pass) {
    return pass->pc ? bytecode_instruction(pass->prototype, pass->pc - 1)
                    : (struct instruction){.op = OP_EXTRAARG};
}

/* Its variables are told by their points, as long as nothing else can come to have those. */
static void note_loop(struct pass *pass, const struct slot *control) {
    pass->loop = (struct loop){control[0].value.point, control[1].value.point,
                               control[4].value.point, control[5].value.point};
}

void branches_arrive(struct pass *pass) {
    struct label *label = &pass->labels[pass->pc];
    if (!label->registers && !label->jumps_back) return;
    pass->type_test.valid = false;
    pass->last_store.table = FLOW_NOTHING;
    uint32_t block = pass->block;
    if (label->registers)
        pass->block =
            pass->reachable ? common_block(pass, pass->block, label->block) : label->block;
    for (int r = 0; r < pass->prototype->registers; r++) {
        struct slot *slot = &pass->registers[r];
        if (label->registers)
            *slot = pass->reachable ? merge(pass, *slot, block, label->registers[r], label->block)
                                    : label->registers[r];
        if (!label->jumps_back) continue;
        struct slot head = new_loop_slot(pass, r);
        if (pass->reachable || label->registers) join(pass, *slot, head);
        *slot = head;
    }
    if (label->jumps_back) save_registers(pass, label);
    struct instruction before = previous(pass);
    if (before.op == OP_TFORPREP && label->jumps_back == 1)
        note_loop(pass, &pass->registers[before.a]);
    pass->reachable = true;
}

void branches_note_call(struct pass *pass, struct instruction call) {
    struct instruction move = previous(pass);
    const struct label *label = &pass->labels[pass->pc];
    if (call.b != 2 || call.c != 2 || move.op != OP_MOVE || move.a != call.a + 1 ||
        label->registers || pass->registers[move.b].sink || pass->registers[call.a].sink)
        return;
    uint32_t last = pass->flow->operations.count - 1;
    pass->type_test = (struct type_test){move.b != call.a, call.a, move.b, last};
}

/* The block for where the register is found to hold that string: a new one, if it is a type's name
 * and comes from a recent call that may be of `type`. */
static uint32_t guard(struct pass *pass, int r, struct slice name) {
    enum { LOOK_BACK = 400 };
    struct flow *flow = pass->flow;
    if (!slice_is(name, "string") && !slice_is(name, "function") && !slice_is(name, "table"))
        return pass->block;
    for (uint32_t back = 1; back <= LOOK_BACK && back <= flow->operations.count; back++) {
        struct flow_operation call = flow->operations.items[flow->operations.count - back];
        if (call.kind != FLOW_CALL || call.results.count != 1 || call.arguments.count == 0 ||
            flow->values.items[call.results.first].point != pass->registers[r].value.point)
            continue;
        uint32_t block =
            vector_push(pass->L, flow->blocks, (struct flow_block){.outer = pass->block});
        emit(pass, (struct flow_operation){FLOW_GUARD, call.subject, block, .key.constant = name,
                                           .arguments = call.arguments});
        return block;
    }
    return pass->block;
}

/* The block for where the subject of the last test of a type is found to be no string. */
static uint32_t string_guard(struct pass *pass) {
    struct flow_function *function = &pass->function;
    uint8_t parameter = pass->registers[pass->type_test.subject].value.parameter;
    if (!parameter || (function->tested_parameter && function->tested_parameter != parameter))
        return pass->block;
    if (!function->not_string) function->not_string = new_point(pass->flow);
    function->tested_parameter = parameter;
    uint32_t callee = pass->flow->operations.items[pass->type_test.call].subject;
    uint32_t block =
        vector_push(pass->L, pass->flow->blocks, (struct flow_block){.outer = pass->block});
    emit(pass, (struct flow_operation){FLOW_STRING_GUARD, callee, block,
                                       .key = value_at(function->not_string)});
    return block;
}

/* A deep copy returns its argument only where type() has said that it is no table. Without
 * knowing that, a change to the copy would seem to be one to the original. */
static struct flow_value narrow(struct pass *pass) {
    uint32_t *narrowed = &pass->flow->operations.items[pass->type_test.call].value;
    if (!*narrowed) *narrowed = new_point(pass->flow);
    return value_at(*narrowed);
}

static void branch(struct pass *pass, int target) {
    struct instruction test = previous(pass);
    struct slice name = test.op == OP_EQK ? constant(pass, test.b).constant : (struct slice){0};
    if (!name.bytes) {
        jump(pass, target);
        pass->reachable = test.op >= OP_EQ && test.op <= OP_TESTSET;
        return;
    }
    /* Each is by whether the two are equal. The jump is taken if that is `test.k`. */
    uint32_t blocks[] = {pass->block, guard(pass, test.a, name)};
    struct flow_value *subject = &pass->registers[pass->type_test.subject].value;
    struct flow_value subjects[] = {*subject, *subject};
    if (pass->type_test.valid && test.a == pass->type_test.result) {
        if (slice_is(name, "string")) blocks[false] = string_guard(pass);
        subjects[!slice_is(name, "table")] = narrow(pass);
    }
    pass->block = blocks[test.k];
    *subject = subjects[test.k];
    jump(pass, target);
    pass->block = blocks[!test.k];
    *subject = subjects[!test.k];
}

void branches_survey(struct pass *pass) {
    for (int pc = 0; pc < pass->prototype->instructions; pc++) {
        struct instruction i = bytecode_instruction(pass->prototype, pc);
        int target = bytecode_target(i, pc);
        if (target >= 0 && target <= pc) pass->labels[target].jumps_back++;
        if (i.op != OP_CLOSURE) continue;
        const struct prototype *child = child_of(pass, i);
        for (uint32_t n = 0; n < child->upvalues; n++) {
            struct upvalue upvalue = pass->bytecode->upvalues.items[child->first_upvalue + n];
            if (upvalue.in_stack) pass->captured[upvalue.index] = true;
        }
    }
}

void branches_depart(struct pass *pass, struct instruction i) {
    int target = bytecode_target(i, pass->pc);
    if (i.op == OP_JMP)
        branch(pass, target);
    else if (target >= 0)
        jump(pass, target);
    if (i.op == OP_TFORPREP) pass->reachable = false;
}
