/* The working state of flow.h: one pass over each function, tracking which point every register
 * holds. */
#ifndef HOST_BYTECODE_FLOW_PASS_H
#define HOST_BYTECODE_FLOW_PASS_H

#include "host/bytecode/flow.h"

enum { SLOTS = MAX_REGISTERS + FLOW_VARARGS };

struct label {
    struct flow_value *registers; /* NULL until some path arrives */
    bool heads_loop;
};

/* The last call like `result = f(subject)`, while both registers are as it left them. */
struct type_test {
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
    struct type_test type_test;
    struct flow_value registers[SLOTS];
    int captured_from[SLOTS]; /* from this pc on, a closure may share the register */
    struct label labels[];
};

static const struct flow_value UNKNOWN = {.point = FLOW_UNKNOWN}, NOTHING = {.point = FLOW_NOTHING};

/* ---- flow_instructions.c ---- */

/* `upvalues` are the points of its upvalues. Returns the point that holds the function. */
uint32_t build_function(lua_State *L, struct flow *flow, const struct bytecode *bytecode,
                        uint32_t index, const uint32_t *upvalues);

/* ---- flow_branches.c ---- */

/* Before the pass: finds the loops, and the registers that closures share. */
void branches_survey(struct pass *pass);

/* Before and after each instruction. */
void branches_arrive(struct pass *pass);
void branches_depart(struct pass *pass, struct instruction i);

/* After a call, which may be one of `type`. */
void branches_note_call(struct pass *pass, struct instruction call);

/* ---- Points and edges ---- */

static inline uint32_t new_points(struct flow *flow, uint32_t count) {
    return (flow->points += count) - count;
}

static inline void add_edge(struct pass *pass, enum flow_use use, uint32_t from, uint32_t to,
                            struct slice key) {
    if (from == FLOW_NOTHING || (from == FLOW_UNKNOWN && (use == FLOW_STORE || use == FLOW_ESCAPE)))
        return;
    vector_push(pass->L, pass->flow->edges, (struct flow_edge){use, from, to, key});
}

static inline void copy(struct pass *pass, uint32_t from, uint32_t to) {
    add_edge(pass, FLOW_COPY, from, to, (struct slice){0});
}

static inline struct flow_value either(struct pass *pass, struct flow_value a,
                                       struct flow_value b) {
    if (a.point == b.point && a.constant.bytes == b.constant.bytes) return a;
    if (a.point == b.point || b.point == FLOW_NOTHING) return (struct flow_value){.point = a.point};
    if (a.point == FLOW_NOTHING) return (struct flow_value){.point = b.point};
    uint32_t point = new_points(pass->flow, 1);
    copy(pass, a.point, point);
    copy(pass, b.point, point);
    return (struct flow_value){.point = point};
}

static inline struct flow_value constant(const struct pass *pass, int index) {
    struct slice text = pass->bytecode->constants.items[pass->prototype->first_constant + index];
    return text.bytes ? (struct flow_value){.point = FLOW_UNKNOWN, .constant = text} : NOTHING;
}

static inline const struct prototype *child_of(const struct pass *pass,
                                               struct instruction closure) {
    return &pass->bytecode->prototypes.items[pass->prototype->first_child + closure.bx];
}

#endif
