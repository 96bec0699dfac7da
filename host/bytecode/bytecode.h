/* Reads what lua_dump writes in Lua 5.4. Slices point into the dump, which must outlive them. */
#ifndef HOST_BYTECODE_BYTECODE_H
#define HOST_BYTECODE_BYTECODE_H

#include "host/base/memory.h"

#include <string.h>

/* clang-format off */
enum opcode {
    OP_MOVE, OP_LOADI, OP_LOADF, OP_LOADK, OP_LOADKX, OP_LOADFALSE, OP_LFALSESKIP, OP_LOADTRUE,
    OP_LOADNIL, OP_GETUPVAL, OP_SETUPVAL, OP_GETTABUP, OP_GETTABLE, OP_GETI, OP_GETFIELD,
    OP_SETTABUP, OP_SETTABLE, OP_SETI, OP_SETFIELD, OP_NEWTABLE, OP_SELF, OP_ADDI, OP_ADDK,
    OP_SUBK, OP_MULK, OP_MODK, OP_POWK, OP_DIVK, OP_IDIVK, OP_BANDK, OP_BORK, OP_BXORK, OP_SHRI,
    OP_SHLI, OP_ADD, OP_SUB, OP_MUL, OP_MOD, OP_POW, OP_DIV, OP_IDIV, OP_BAND, OP_BOR, OP_BXOR,
    OP_SHL, OP_SHR, OP_MMBIN, OP_MMBINI, OP_MMBINK, OP_UNM, OP_BNOT, OP_NOT, OP_LEN, OP_CONCAT,
    OP_CLOSE, OP_TBC, OP_JMP, OP_EQ, OP_LT, OP_LE, OP_EQK, OP_EQI, OP_LTI, OP_LEI, OP_GTI, OP_GEI,
    OP_TEST, OP_TESTSET, OP_CALL, OP_TAILCALL, OP_RETURN, OP_RETURN0, OP_RETURN1, OP_FORLOOP,
    OP_FORPREP, OP_TFORPREP, OP_TFORCALL, OP_TFORLOOP, OP_SETLIST, OP_CLOSURE, OP_VARARG,
    OP_VARARGPREP, OP_EXTRAARG,
};
/* clang-format on */

enum { MAX_REGISTERS = 256, MAX_UPVALUES = 255 };

struct instruction {
    enum opcode op;
    int a, b, c, bx, ax, jump;
    bool k;
};

/* `bytes` is NULL where there is no string. */
struct slice {
    const char *bytes;
    size_t length;
};

static inline bool slice_is(struct slice slice, const char *text) {
    return slice.bytes && slice.length == strlen(text) &&
           memcmp(slice.bytes, text, slice.length) == 0;
}

struct upvalue {
    bool in_stack; /* a register of the enclosing function, and not one of its upvalues */
    uint8_t index;
    struct slice name;
};

/* The instructions for which a local variable is in scope. */
struct local {
    int start, end;
};

struct prototype {
    int line, parameters, registers;
    bool vararg, stripped;
    const char *code;
    int instructions;
    size_t size; /* of `code` and the constants that follow it */
    uint32_t first_constant, constants;
    uint32_t first_upvalue, upvalues;
    uint32_t first_child, children;
    uint32_t first_local, locals;
};

struct bytecode {
    struct slice dump, source;
    size_t upvalues_offset;              /* of the main function's upvalue records */
    VECTOR(struct prototype) prototypes; /* the main function is the first */
    VECTOR(struct slice) constants;      /* strings; other constants leave a gap */
    VECTOR(struct upvalue) upvalues;
    VECTOR(struct local) locals;
};

/* Fills a zeroed `bytecode`, which must be freed even if this raises for a malformed dump. */
void bytecode_read(lua_State *L, struct bytecode *bytecode, struct slice dump);
void bytecode_free(struct bytecode *bytecode);

struct instruction instruction_decode(uint32_t word);
struct instruction bytecode_instruction(const struct prototype *prototype, int pc);

/* Where the instruction at `pc` may jump to; negative if it does not. */
int bytecode_target(struct instruction i, int pc);

/* Whether the register certainly holds no variable at `pc`, but a part of an expression. */
bool bytecode_is_temporary(const struct bytecode *bytecode, const struct prototype *prototype,
                           int pc, int r);

/* Pushes a binary chunk that, each time it is called, returns a new closure of the dumped
 * function with new upvalues. That is six times quicker than loading the dump again. */
void bytecode_push_factory(lua_State *L, const struct bytecode *bytecode);

#endif
