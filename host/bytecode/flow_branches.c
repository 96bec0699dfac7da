/* Where paths meet, and at the head of a loop, a register gets a new point that copies the ones
 * arriving. */
#include "host/bytecode/flow_pass.h"

#include <limits.h>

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

void branches_arrive(struct pass *pass) {
    struct label *label = &pass->labels[pass->pc];
    if (!label->registers && !label->heads_loop) return;
    pass->type_test.valid = false;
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

void branches_note_call(struct pass *pass, struct instruction call) {
    struct instruction move = previous(pass);
    const struct label *label = &pass->labels[pass->pc];
    if (call.b != 2 || call.c != 2 || move.op != OP_MOVE || move.a != call.a + 1 ||
        label->registers || pass->pc >= pass->captured_from[move.b] ||
        pass->pc >= pass->captured_from[call.a])
        return;
    pass->type_test = (struct type_test){true, call.a, move.b, pass->flow->calls.count - 1};
}

/* A deep copy returns its argument only where type() has said that it is no table. Without
 * knowing that, a change to the copy would seem to be one to the original. */
static void branch(struct pass *pass, int target) {
    struct instruction test = previous(pass);
    struct type_test type_test = pass->type_test;
    if (test.op != OP_EQK || !type_test.valid || test.a != type_test.result ||
        !constant(pass, test.b).constant.bytes) {
        jump(pass, target);
        pass->reachable = test.op >= OP_EQ && test.op <= OP_TESTSET;
        return;
    }
    uint32_t *narrowed = &pass->flow->calls.items[type_test.call].narrowed;
    if (!*narrowed) *narrowed = new_points(pass->flow, 1);
    struct flow_value *subject = &pass->registers[type_test.subject];
    struct flow_value wide = *subject, narrow = {.point = *narrowed};
    bool narrow_if_taken = test.k != slice_is(constant(pass, test.b).constant, "table");
    *subject = narrow_if_taken ? narrow : wide;
    jump(pass, target);
    *subject = narrow_if_taken ? wide : narrow;
}

/* Backwards, so that an outer loop's start is found after, and from, an inner one's. */
void branches_survey(struct pass *pass) {
    for (int r = 0; r < SLOTS; r++) pass->captured_from[r] = INT_MAX;
    int loop_start = INT_MAX;
    for (int pc = pass->prototype->instructions - 1; pc >= 0; pc--) {
        struct instruction i = bytecode_instruction(pass->prototype, pc);
        int target = bytecode_target(i, pc);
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

void branches_depart(struct pass *pass, struct instruction i) {
    int target = bytecode_target(i, pass->pc);
    if (i.op == OP_JMP)
        branch(pass, target);
    else if (target >= 0)
        jump(pass, target);
    if (i.op == OP_TFORPREP) pass->reachable = false;
}
