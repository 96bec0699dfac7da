/* The working state of flow.h: one pass over each function, tracking which point every register
 * holds. */
#ifndef HOST_BYTECODE_FLOW_PASS_H
#define HOST_BYTECODE_FLOW_PASS_H

#include "host/bytecode/flow.h"

enum { SLOTS = MAX_REGISTERS + FLOW_SPREAD };

/* While closures share a register, what is assigned to it goes to `sink`, and it may hold whatever
 * is at `source`. */
struct slot {
    struct flow_value value;
    uint32_t source, sink;
};

struct label {
    struct slot *registers; /* NULL until some path arrives */
    uint32_t block;
    int jumps_back; /* to it */
};

/* The last call like `result = f(subject)`, while both registers are as it left them. */
struct type_test {
    bool valid;
    int result, subject;
    uint32_t call;
};

/* The innermost `for key, value in iterator, state`. */
struct loop {
    uint32_t iterator, state, key, value;
};

/* The last `table.key = value`, while nothing but loads from those two has followed. */
struct last_store {
    uint32_t table, value, loaded;
    struct slice key;
    int table_register;
};

/* Lua owns its memory. */
struct pass {
    lua_State *L;
    struct flow *flow;
    const struct bytecode *bytecode;
    const struct prototype *prototype;
    struct flow_function function;
    int pc;
    int top;       /* just past the registers of an open list of values */
    uint32_t rest; /* the point for the rest of that open list */
    bool reachable;
    uint32_t block;
    struct loop loop;
    struct last_store last_store;
    struct type_test type_test;
    struct slot registers[SLOTS];
    uint32_t last_length;       /* the operation of the latest `#`, from 1; or 0 */
    uint32_t next_index[SLOTS]; /* for a register that holds `#t + 1`: the operation of that `#`,
                                   from 1 */
    bool captured[SLOTS];       /* by some closure, somewhere in the function */
    struct label labels[];
};

/* ---- flow_instructions.c ---- */

/* Adds the function's operations, and an entry for each function nested directly in it. */
void build_function(lua_State *L, struct flow *flow, const struct bytecode *bytecode,
                    uint32_t index);

/* ---- flow_branches.c ---- */

/* Before the pass: finds the loops, and the registers that closures share. */
void branches_survey(struct pass *pass);

/* Before each instruction: joins the paths that lead to it. */
void branches_arrive(struct pass *pass);

/* After each instruction: follows its jump, if it has one. */
void branches_depart(struct pass *pass, struct instruction i);

/* After a call, which may be one of `type`. */
void branches_note_call(struct pass *pass, struct instruction call);

/* ---- Points and operations ---- */

static inline uint32_t new_point(struct flow *flow) {
    return flow->points++;
}

static inline struct flow_value value_at(uint32_t point) {
    return (struct flow_value){.point = point};
}

static inline void emit(struct pass *pass, struct flow_operation operation) {
    struct last_store *last = &pass->last_store;
    bool loads_from_it = operation.kind == FLOW_LOAD &&
                         (operation.subject == last->table || operation.subject == last->loaded);
    if (operation.kind != FLOW_COPY && !loads_from_it) last->table = FLOW_NOTHING;
    operation.block = pass->block;
    vector_push(pass->L, pass->flow->operations, operation);
}

static inline void append(struct pass *pass, struct flow_list *list, struct flow_value value) {
    uint32_t index = vector_push(pass->L, pass->flow->values, value);
    if (list->count++ == 0) list->first = index;
}

static inline void copy(struct pass *pass, uint32_t from, uint32_t to) {
    if (from != FLOW_NOTHING && to != FLOW_NOTHING && from != to)
        emit(pass, (struct flow_operation){.kind = FLOW_COPY, from, to});
}

/* A value that may be `a` or `b`. Each of them counts only if its block can run. */
static inline struct flow_value either_of_blocks(struct pass *pass, struct flow_value a,
                                                 uint32_t a_block, struct flow_value b,
                                                 uint32_t b_block) {
    if (a.point == b.point && a.constant.bytes == b.constant.bytes &&
        a.is_new_table == b.is_new_table && a.is_string == b.is_string &&
        a.parameter == b.parameter)
        return a;
    if (a.point == b.point || b.point == FLOW_NOTHING)
        return (struct flow_value){a.point, .is_string = a.is_string && b.is_string};
    if (a.point == FLOW_NOTHING) return value_at(b.point);
    uint32_t point = new_point(pass->flow), block = pass->block;
    pass->block = a_block;
    copy(pass, a.point, point);
    pass->block = b_block;
    copy(pass, b.point, point);
    pass->block = block;
    return value_at(point);
}

static inline struct flow_value either(struct pass *pass, struct flow_value a,
                                       struct flow_value b) {
    return either_of_blocks(pass, a, pass->block, b, pass->block);
}

static inline struct flow_value constant(const struct pass *pass, int index) {
    struct slice text = pass->bytecode->constants.items[pass->prototype->first_constant + index];
    return (struct flow_value){text.bytes ? FLOW_STRING : FLOW_NOTHING, .is_string = text.bytes,
                               .constant = text};
}

static inline const struct prototype *child_of(const struct pass *pass,
                                               struct instruction closure) {
    return &pass->bytecode->prototypes.items[pass->prototype->first_child + closure.bx];
}

#endif
