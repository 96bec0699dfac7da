/* What a function, with those nested in it, does with the values that it is given: a graph whose
 * points are values in the code and whose edges are uses. It is drawn from the bytecode alone.
 *
 * Invariant: a value either stays on the graph or passes a FLOW_ESCAPE edge. So whatever the code
 * gets from somewhere off the graph, which is FLOW_UNKNOWN, is new or has escaped before. */
#ifndef HOST_BYTECODE_FLOW_H
#define HOST_BYTECODE_FLOW_H

#include "host/bytecode/bytecode.h"

/* Upvalue i of the main function is point FLOW_FIRST_UPVALUE + i. */
enum { FLOW_UNKNOWN, FLOW_NOTHING, FLOW_FIRST_UPVALUE };

/* Results and returns after the first two escape. */
enum { FLOW_RESULTS = 2 };

/* The first few values of `...` count as parameters, and the rest escape. */
enum { FLOW_VARARGS = 3 };

enum flow_use {
    FLOW_COPY,    /* to = from */
    FLOW_FIELD,   /* to = from[key] */
    FLOW_ITEM,    /* to = from[a number] */
    FLOW_ELEMENT, /* to = from[anything] */
    FLOW_VALUES,  /* to = a value that `next` finds in from */
    FLOW_KEYS,    /* to = a key that `next` finds in from */
    FLOW_STORE,   /* from[key, or anything] = something */
    FLOW_ESCAPE,
    FLOW_CALL, /* from is called by calls[to] */

    FLOW_NON_TABLE, /* to = from, unless it is a table */

    /* What goes into a new table escapes. These follow it too, so that more writes are foreseen. */
    FLOW_NEW,      /* to = {} */
    FLOW_PUT,      /* from[key, or a number] = to */
    FLOW_FUNCTION, /* to = from, if it is a function */
};

struct flow_edge {
    enum flow_use use;
    uint32_t from, to;
    struct slice key;
};

struct flow_value {
    uint32_t point;
    struct slice constant; /* if the value is certainly that string */
    bool counts;           /* it comes from a length, as in t[#t + 1] */
};

struct flow_call {
    uint32_t first_argument, arguments;
    uint32_t results;  /* the first of FLOW_RESULTS points */
    uint32_t narrowed; /* 0; or its argument where, if this calls `type`, that is no table */
};

struct flow_function {
    uint32_t closure; /* the point where the enclosing code creates it */
    uint32_t first_parameter, parameters;
    uint32_t returns; /* the first of FLOW_RESULTS points */
};

struct flow_upvalue {
    bool assigned;
    bool fields_only; /* used only as `_ENV` usually is: to read and write named fields */
    bool through_g;   /* it is _ENV, and the graph takes its field _G to be itself */
};

struct flow {
    uint32_t points;
    VECTOR(struct flow_edge) edges;
    VECTOR(struct flow_call) calls;
    VECTOR(struct flow_value) arguments;
    VECTOR(struct flow_function) functions; /* the main function is the first */
    VECTOR(struct flow_upvalue) upvalues;
};

/* Fills a zeroed `flow`, which must be freed even if this raises. */
void flow_build(lua_State *L, struct flow *flow, const struct bytecode *bytecode);
void flow_free(struct flow *flow);

#endif
