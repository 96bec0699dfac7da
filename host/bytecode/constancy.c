#include "host/bytecode/constancy.h"

#include "host/bytecode/lua_internals.h"

enum { MAX_LEVELS = 16 };

/* ---- The proof ---- */

struct scope {
    const struct bytecode *bytecode;
    const struct prototype *function;
    bool *reached; /* for each instruction */
    int *pending;
};

static bool writes(struct instruction i, int r) {
    switch (i.op) {
    case OP_LOADNIL: return r >= i.a && r <= i.a + i.b;
    case OP_SELF:
    case OP_CONCAT:
    case OP_CALL:
    case OP_VARARG:
    case OP_FORPREP:
    case OP_FORLOOP:
    case OP_TFORCALL:
    case OP_TFORLOOP: return r >= i.a;
    case OP_SETUPVAL:
    case OP_SETTABUP:
    case OP_SETTABLE:
    case OP_SETI:
    case OP_SETFIELD:
    case OP_SETLIST:
    case OP_MMBIN:
    case OP_MMBINI:
    case OP_MMBINK:
    case OP_CLOSE:
    case OP_TBC:
    case OP_JMP:
    case OP_TAILCALL:
    case OP_RETURN:
    case OP_RETURN0:
    case OP_RETURN1:
    case OP_EXTRAARG: return false;
    default: return r == i.a && !(i.op >= OP_EQ && i.op <= OP_TEST);
    }
}

static bool ends_variable(struct instruction i, int r) {
    return (i.op >= OP_TAILCALL && i.op <= OP_RETURN1) || (i.op == OP_CLOSE && i.a <= r);
}

/* Marks each instruction that can run after `start`, while register `r` is the same variable. */
static void trace(const struct scope *scope, int start, int r) {
    memset(scope->reached, false, (size_t)scope->function->instructions);
    int count = 0;
    for (scope->pending[count++] = start; count > 0;) {
        int pc = scope->pending[--count];
        struct instruction i = bytecode_instruction(scope->function, pc);
        if (ends_variable(i, r)) continue;
        bool skips = (i.op >= OP_EQ && i.op <= OP_TESTSET) || i.op == OP_LFALSESKIP;
        const int next[] = {i.op == OP_JMP ? -1 : pc + 1, skips ? pc + 2 : bytecode_target(i, pc)};
        for (int n = 0; n < 2; n++) {
            if (next[n] < 0 || scope->reached[next[n]]) continue;
            scope->reached[next[n]] = true;
            scope->pending[count++] = next[n];
        }
    }
}

static const struct prototype *nested(const struct bytecode *bytecode,
                                      const struct prototype *function, uint32_t index) {
    return &bytecode->prototypes.items[function->first_child + index];
}

/* Whether `function`, or one inside it, assigns that register or upvalue of its parent. */
static bool assigns(const struct bytecode *bytecode, const struct prototype *function,
                    bool in_stack, int index) {
    for (uint32_t n = 0; n < function->upvalues; n++) {
        struct upvalue upvalue = bytecode->upvalues.items[function->first_upvalue + n];
        if (upvalue.in_stack != in_stack || upvalue.index != index) continue;
        for (int pc = 0; pc < function->instructions; pc++) {
            struct instruction i = bytecode_instruction(function, pc);
            if (i.op == OP_SETUPVAL && i.b == (int)n) return true;
        }
        for (uint32_t child = 0; child < function->children; child++)
            if (assigns(bytecode, nested(bytecode, function, child), false, (int)n)) return true;
    }
    return false;
}

static bool makes_writer(const struct scope *scope, struct instruction i, int r) {
    return i.op == OP_CLOSURE &&
           assigns(scope->bytecode, nested(scope->bytecode, scope->function, (uint32_t)i.bx), true,
                   r);
}

/* `made` is the instruction that makes the closure. A writer may have been made before it. */
static bool is_constant(const struct scope *scope, int made, int r) {
    trace(scope, made, r);
    scope->reached[made] = true;
    for (int pc = 0; pc < scope->function->instructions; pc++) {
        struct instruction i = bytecode_instruction(scope->function, pc);
        if (scope->reached[pc] && (writes(i, r) || makes_writer(scope, i, r))) return false;
    }
    for (int pc = 0; pc < scope->function->instructions; pc++) {
        if (!makes_writer(scope, bytecode_instruction(scope->function, pc), r)) continue;
        trace(scope, pc, r);
        if (scope->reached[made]) return false;
    }
    return true;
}

static void prove(lua_State *L, const struct bytecode *bytecode, const struct prototype_path *path,
                  bool *constant) {
    struct scope scope = {.bytecode = bytecode, .function = bytecode->prototypes.items};
    for (int step = 0; step < path->length - 1; step++)
        scope.function = nested(bytecode, scope.function, path->steps[step]);
    size_t size = (size_t)scope.function->instructions + 1;
    scope.pending = lua_newuserdatauv(L, size * (sizeof *scope.pending + sizeof(bool)), 0);
    scope.reached = (bool *)(scope.pending + size);

    uint32_t index = path->steps[path->length - 1];
    const struct prototype *closure = nested(bytecode, scope.function, index);
    for (int pc = 0; pc < scope.function->instructions; pc++) {
        struct instruction i = bytecode_instruction(scope.function, pc);
        if (i.op != OP_CLOSURE || i.bx != (int)index) continue;
        for (uint32_t n = 0; n < closure->upvalues; n++) {
            struct upvalue upvalue = bytecode->upvalues.items[closure->first_upvalue + n];
            constant[n] = upvalue.in_stack && is_constant(&scope, pc, upvalue.index);
        }
        return;
    }
}

/* ---- Finding the code ---- */

static bool prove_within_top(lua_State *L, int function, bool *constant) {
    struct prototype_path path;
    if (!lua_isfunction(L, -1) || lua_iscfunction(L, -1) ||
        !prototype_locate(prototype_of(L, -1), prototype_of(L, function), &path))
        return false;
    prove(L, &code_of(L, -1)->bytecode, &path, constant);
    return true;
}

/* A function that has returned the closure is often an upvalue of one that called it. */
void constancy_find(lua_State *L, int function, bool *constant) {
    memset(constant, false, code_of(L, function)->flow.upvalues.count);
    int top = lua_gettop(L);
    lua_Debug frame;
    bool found = false;
    for (int level = 1; !found && level <= MAX_LEVELS && lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "f", &frame);
        found = prove_within_top(L, function, constant);
        for (int n = 1; !found && lua_getupvalue(L, top + 1, n); n++, lua_settop(L, top + 1))
            found = prove_within_top(L, function, constant);
        lua_settop(L, top);
    }
}
