#include "host/bytecode/bytecode.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(LUA_VERSION_NUM == 504, "the bytecode reader knows Lua 5.4 only");

enum {
    HEADER_SIZE = 15 + sizeof(lua_Integer) + sizeof(lua_Number),
    INSTRUCTION_SIZE = 4,
    UPVALUE_SIZE = 3,
    LAST_DIGIT = 0x80, /* numbers are in base 128, high digits first */
    JUMP_BIAS = (1 << 24) - 1,
};

enum constant_tag { INTEGER = 3, FLOAT = 19, SHORT_STRING = 4, LONG_STRING = 20 };

struct reader {
    lua_State *L;
    struct bytecode *bytecode;
    size_t at;
};

static const char *read_bytes(struct reader *reader, size_t count) {
    struct slice dump = reader->bytecode->dump;
    if (count > dump.length - reader->at) luaL_error(reader->L, "truncated bytecode");
    reader->at += count;
    return dump.bytes + reader->at - count;
}

static uint8_t read_byte(struct reader *reader) {
    return (uint8_t)*read_bytes(reader, 1);
}

static uint32_t read_number(struct reader *reader) {
    for (uint32_t number = 0;;) {
        uint8_t digit = read_byte(reader);
        number = number << 7 | (digit & (LAST_DIGIT - 1));
        if (digit & LAST_DIGIT) return number;
    }
}

static struct slice read_string(struct reader *reader) {
    size_t size = read_number(reader);
    return size ? (struct slice){read_bytes(reader, size - 1), size - 1} : (struct slice){0};
}

static void read_constants(struct reader *reader, struct prototype *prototype) {
    prototype->first_constant = reader->bytecode->constants.count;
    prototype->constants = read_number(reader);
    for (uint32_t i = 0; i < prototype->constants; i++) {
        struct slice string = {0};
        uint8_t tag = read_byte(reader);
        if (tag == INTEGER) read_bytes(reader, sizeof(lua_Integer));
        if (tag == FLOAT) read_bytes(reader, sizeof(lua_Number));
        if (tag == SHORT_STRING || tag == LONG_STRING) string = read_string(reader);
        vector_push(reader->L, reader->bytecode->constants, string);
    }
}

static void read_upvalues(struct reader *reader, struct prototype *prototype) {
    prototype->first_upvalue = reader->bytecode->upvalues.count;
    prototype->upvalues = read_number(reader);
    for (uint32_t i = 0; i < prototype->upvalues; i++) {
        const char *record = read_bytes(reader, UPVALUE_SIZE);
        vector_push(reader->L, reader->bytecode->upvalues,
                    (struct upvalue){.in_stack = record[0], .index = (uint8_t)record[1]});
    }
}

static void read_debug_information(struct reader *reader, struct prototype *prototype) {
    uint32_t line_steps = read_number(reader);
    read_bytes(reader, line_steps);
    prototype->stripped = line_steps == 0;
    for (uint32_t lines = read_number(reader); lines > 0; lines--) {
        read_number(reader);
        read_number(reader);
    }
    prototype->first_local = reader->bytecode->locals.count;
    prototype->locals = read_number(reader);
    for (uint32_t i = 0; i < prototype->locals; i++) {
        read_string(reader);
        struct local local = {.start = (int)read_number(reader)};
        local.end = (int)read_number(reader);
        vector_push(reader->L, reader->bytecode->locals, local);
    }
    for (uint32_t i = 0, names = read_number(reader); i < names; i++) {
        struct slice name = read_string(reader);
        if (i < prototype->upvalues)
            reader->bytecode->upvalues.items[prototype->first_upvalue + i].name = name;
    }
}

/* Recurses as deep as functions nest, which Lua's compiler limits to 200. */
static void read_function(struct reader *reader, uint32_t index) {
    struct bytecode *bytecode = reader->bytecode;
    struct prototype prototype = {0};
    struct slice source = read_string(reader);
    prototype.line = (int)read_number(reader);
    read_number(reader);
    prototype.parameters = read_byte(reader);
    prototype.vararg = read_byte(reader);
    prototype.registers = read_byte(reader);
    prototype.instructions = (int)read_number(reader);
    prototype.code = read_bytes(reader, (size_t)prototype.instructions * INSTRUCTION_SIZE);
    read_constants(reader, &prototype);
    prototype.size = (size_t)(bytecode->dump.bytes + reader->at - prototype.code);
    read_upvalues(reader, &prototype);
    if (index == 0) {
        bytecode->source = source;
        bytecode->upvalues_offset = reader->at - (size_t)prototype.upvalues * UPVALUE_SIZE;
    }

    prototype.first_child = bytecode->prototypes.count;
    prototype.children = read_number(reader);
    vector_reserve(reader->L, bytecode->prototypes, prototype.children);
    bytecode->prototypes.count += prototype.children;
    for (uint32_t i = 0; i < prototype.children; i++)
        read_function(reader, prototype.first_child + i);

    read_debug_information(reader, &prototype);
    bytecode->prototypes.items[index] = prototype;
}

void bytecode_read(lua_State *L, struct bytecode *bytecode, struct slice dump) {
    struct reader reader = {L, bytecode, 0};
    bytecode->dump = dump;
    if (memcmp(read_bytes(&reader, HEADER_SIZE + 1), LUA_SIGNATURE "\x54", 5) != 0)
        luaL_error(L, "not Lua 5.4 bytecode");
    vector_push(L, bytecode->prototypes, (struct prototype){0});
    read_function(&reader, 0);
}

void bytecode_free(struct bytecode *bytecode) {
    free(bytecode->prototypes.items);
    free(bytecode->constants.items);
    free(bytecode->upvalues.items);
    free(bytecode->locals.items);
    *bytecode = (struct bytecode){0};
}

struct instruction instruction_decode(uint32_t word) {
    return (struct instruction){.op = (enum opcode)(word & 0x7f),
                                .a = (int)(word >> 7 & 0xff),
                                .k = word >> 15 & 1,
                                .b = (int)(word >> 16 & 0xff),
                                .c = (int)(word >> 24),
                                .bx = (int)(word >> 15),
                                .ax = (int)(word >> 7),
                                .jump = (int)(word >> 7) - JUMP_BIAS};
}

struct instruction bytecode_instruction(const struct prototype *prototype, int pc) {
    uint32_t word;
    memcpy(&word, prototype->code + (size_t)pc * INSTRUCTION_SIZE, sizeof word);
    return instruction_decode(word);
}

int bytecode_target(struct instruction i, int pc) {
    switch (i.op) {
    case OP_JMP: return pc + 1 + i.jump;
    case OP_FORPREP: return pc + 2 + i.bx;
    case OP_TFORPREP: return pc + 1 + i.bx;
    case OP_FORLOOP:
    case OP_TFORLOOP: return pc + 1 - i.bx;
    default: return -1;
    }
}

/* The variables in scope have the lowest registers. */
bool bytecode_is_temporary(const struct bytecode *bytecode, const struct prototype *prototype,
                           int pc, int r) {
    int variables = 0;
    for (uint32_t i = 0; i < prototype->locals; i++) {
        struct local local = bytecode->locals.items[prototype->first_local + i];
        variables += local.start <= pc && pc < local.end;
    }
    return !prototype->stripped && r >= variables;
}

/* ---- The factory ---- */

static void add_numbers(luaL_Buffer *buffer, const uint8_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) luaL_addchar(buffer, (char)(numbers[i] | LAST_DIGIT));
}

/* Wraps the function in one whose registers become its upvalues:
 *     LOADNIL 0..n-1;  CLOSURE n;  RETURN n, closing the registers */
void bytecode_push_factory(lua_State *L, const struct bytecode *bytecode) {
    uint32_t count = bytecode->prototypes.items[0].upvalues;
    if (count >= MAX_UPVALUES) luaL_error(L, "a function has too many upvalues to copy");
    const uint32_t code[] = {OP_LOADNIL | count << 16, OP_CLOSURE | count << 7,
                             OP_RETURN | count << 7 | 1U << 15 | 2U << 16};
    const char *dump = bytecode->dump.bytes;
    size_t body = HEADER_SIZE + 1, records = bytecode->upvalues_offset;
    size_t rest = records + (size_t)count * UPVALUE_SIZE;

    luaL_Buffer buffer;
    luaL_buffinit(L, &buffer);
    luaL_addlstring(&buffer, dump, HEADER_SIZE);
    luaL_addchar(&buffer, 0);                                             /* upvalues */
    add_numbers(&buffer, (const uint8_t[]){0, 0, 0}, 3);                  /* source and lines */
    luaL_addlstring(&buffer, (const char[]){0, 0, (char)(count + 1)}, 3); /* stack shape */
    add_numbers(&buffer, (const uint8_t[]){sizeof code / sizeof *code}, 1);
    luaL_addlstring(&buffer, (const char *)code, sizeof code);
    add_numbers(&buffer, (const uint8_t[]){0, 0, 1}, 3); /* constants, upvalues, children */

    luaL_addlstring(&buffer, dump + body, records - body);
    for (uint32_t i = 0; i < count; i++)
        luaL_addlstring(&buffer, (const char[]){true, (char)i, 0}, UPVALUE_SIZE);
    luaL_addlstring(&buffer, dump + rest, bytecode->dump.length - rest);

    add_numbers(&buffer, (const uint8_t[]){0, 0, 0, 0}, 4); /* debug information */
    luaL_pushresult(&buffer);
}
