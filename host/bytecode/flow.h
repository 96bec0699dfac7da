/* What a function, with those nested in it, does with values: a graph whose points are the values
 * in the code, and whose operations use them. It is drawn from the bytecode alone, and leaves out
 * nothing that can move an object or run a metamethod. */
#ifndef HOST_BYTECODE_FLOW_H
#define HOST_BYTECODE_FLOW_H

#include "host/bytecode/bytecode.h"

/* Nil, booleans and numbers are FLOW_NOTHING. */
enum { FLOW_NOTHING, FLOW_STRING, FLOW_FIRST_UPVALUE };

/* The point where an upvalue (from 0) of the main function is read. */
static inline uint32_t flow_upvalue_source(uint32_t upvalue) {
    return FLOW_FIRST_UPVALUE + 2 * upvalue;
}

/* The point where that upvalue is assigned. */
static inline uint32_t flow_upvalue_sink(uint32_t upvalue) {
    return flow_upvalue_source(upvalue) + 1;
}

struct flow_value {
    uint32_t point;
    bool is_new_table;     /* certainly, and so not nil */
    bool is_string;        /* certainly */
    uint8_t parameter;     /* which one it certainly is, from 1; or 0 */
    struct slice constant; /* if the value is certainly that string */
};

/* Arguments, parameters or results: `count` of the graph's values, and a point for all the rest. */
struct flow_list {
    uint32_t first, count, rest;
};

/* A list of unknown length tells this many values apart, which may all be missing. */
enum { FLOW_SPREAD = 3 };

enum flow_kind {
    FLOW_COPY,    /* value = subject */
    FLOW_TABLE,   /* value = {} */
    FLOW_CLOSURE, /* value = functions[subject] */
    FLOW_ASSIGN,  /* the main function's upvalues[subject] is assigned */
    FLOW_PREFIX,  /* value is key .. subject; this only helps to tell a module's name */
    FLOW_LOAD, /* value = subject[key]; if that was stored just now, arguments is what was stored */
    /* subject[key] = value. If key and value are a loop's variables, arguments are its iterator and
     * state. */
    FLOW_STORE,
    FLOW_CALL,  /* results = subject(arguments) */
    FLOW_EVENT, /* results = the subject's metamethod named by key, called with the arguments */
    FLOW_GUARD, /* blocks[value] runs only if subject(arguments) is key: the name of a type */
    /* blocks[value] runs only if subject(the tested parameter) is not "string" */
    FLOW_STRING_GUARD,
};

struct flow_operation {
    enum flow_kind kind;
    uint32_t subject;
    uint32_t value; /* of a call of `type`: its argument, on the paths where that is no table */
    struct flow_value key;
    struct flow_list arguments, results;
    uint32_t block;
    /* Of the `#a` and the store in `b[#a + 1] = value`: the subject of the other of the two. */
    uint32_t append_with;
};

/* The code of a function, or that which a test of a type guards. Other blocks may lie within. */
struct flow_block {
    uint32_t first, end; /* operations */
    uint32_t outer;
};

struct flow_function {
    uint32_t prototype;
    struct flow_list upvalues; /* a source and a sink for each */
    struct flow_list parameters, returns;
    bool returns_many; /* it may return more than one value */
    uint32_t block;
    /* Many a function shifts its arguments if one is not a string. */
    uint32_t tested_parameter; /* the parameter that it tests, from 1; or 0 */
    uint32_t not_string; /* a point that stays empty while every caller certainly passes a string */
};

struct flow_upvalue {
    bool assigned;
    bool fields_only; /* used only as `_ENV` usually is: to read and write named fields */
    bool through_g;   /* it is _ENV, and the graph takes its field _G to be itself */
};

struct flow {
    uint32_t points;
    VECTOR(struct flow_operation) operations;
    VECTOR(struct flow_block) blocks;
    VECTOR(struct flow_value) values;
    VECTOR(struct flow_function) functions; /* the main function is the first */
    VECTOR(struct flow_upvalue) upvalues;
};

/* Fills a zeroed `flow`, which must be freed even if this raises. */
void flow_build(lua_State *L, struct flow *flow, const struct bytecode *bytecode);
void flow_free(struct flow *flow);

/* Declares `access` as each load or store that names a field of an upvalue, in turn. */
#define FOR_EACH_FIELD(access, flow, upvalue)                                                      \
    for (const struct flow_operation *(access) = NULL;                                             \
         ((access) = flow_next_field(flow, upvalue, access));)
const struct flow_operation *flow_next_field(const struct flow *flow, uint32_t upvalue,
                                             const struct flow_operation *previous);

#endif
