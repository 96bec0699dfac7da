#include "host/bytecode/flow.h"

#include "host/bytecode/flow_pass.h"

#include <stdlib.h>

static void note_list(const struct flow *flow, struct flow_list list, bool *used) {
    for (uint32_t i = 0; i < list.count; i++) used[flow->values.items[list.first + i].point] = true;
    used[list.rest] = true;
}

static bool is_named_access(const struct flow_operation *operation) {
    return (operation->kind == FLOW_LOAD || operation->kind == FLOW_STORE) &&
           operation->key.constant.bytes;
}

/* Finds the points whose values are used, other than to name a field of theirs. */
static void find_uses(const struct flow *flow, bool *used) {
    for (uint32_t i = 0; i < flow->functions.count; i++)
        note_list(flow, flow->functions.items[i].returns, used);
    for (uint32_t i = 0; i < flow->upvalues.count; i++) used[flow_upvalue_sink(i)] = true;
    for (uint32_t i = 0; i < flow->operations.count; i++) {
        const struct flow_operation *operation = &flow->operations.items[i];
        if (operation->kind < FLOW_LOAD) continue;
        bool of_upvalue = operation->subject < flow_upvalue_source(flow->upvalues.count);
        used[operation->subject] |= !of_upvalue || !is_named_access(operation);
        used[operation->key.point] = true;
        used[operation->value] |= operation->kind == FLOW_STORE;
        note_list(flow, operation->arguments, used);
    }
    for (uint32_t i = 1; i < flow->functions.count; i++) {
        struct flow_list upvalues = flow->functions.items[i].upvalues;
        for (uint32_t n = 0; n < upvalues.count; n++) {
            uint32_t point = flow->values.items[upvalues.first + n].point;
            used[point] |= point >= flow_upvalue_source(flow->upvalues.count);
        }
    }
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t i = flow->operations.count; i-- > 0;) {
            const struct flow_operation *operation = &flow->operations.items[i];
            if (operation->kind == FLOW_COPY && used[operation->value] && !used[operation->subject])
                used[operation->subject] = grew = true;
        }
    }
}

/* Most copies are of registers that nothing reads again. Also gives the blocks their ranges. */
static void drop_unused_copies(struct flow *flow, const bool *used) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < flow->operations.count; i++) {
        struct flow_operation operation = flow->operations.items[i];
        if (operation.kind == FLOW_COPY && !used[operation.value]) continue;
        struct flow_block *block = &flow->blocks.items[operation.block];
        if (!block->end) block->first = kept;
        flow->operations.items[kept++] = operation;
        block->end = kept;
    }
    flow->operations.count = kept;
}

void flow_build(lua_State *L, struct flow *flow, const struct bytecode *bytecode) {
    uint32_t upvalues = bytecode->prototypes.items[0].upvalues;
    flow->points = FLOW_FIRST_UPVALUE;
    for (uint32_t i = 0; i < 2 * upvalues; i++)
        vector_push(L, flow->values, value_at(new_point(flow)));
    for (uint32_t i = 0; i < upvalues; i++)
        vector_push(L, flow->upvalues, (struct flow_upvalue){0});
    vector_reserve(L, flow->operations, 1);
    vector_push(L, flow->functions, (struct flow_function){.upvalues.count = 2 * upvalues});
    for (uint32_t i = 0; i < flow->functions.count; i++) build_function(L, flow, bytecode, i);

    bool *used = memset(lua_newuserdatauv(L, flow->points, 0), false, flow->points);
    find_uses(flow, used);
    drop_unused_copies(flow, used);
    for (uint32_t i = 0; i < upvalues; i++)
        flow->upvalues.items[i].fields_only =
            !used[flow_upvalue_source(i)] && !flow->upvalues.items[i].assigned;
    lua_pop(L, 1);
}

void flow_free(struct flow *flow) {
    free(flow->operations.items);
    free(flow->blocks.items);
    free(flow->values.items);
    free(flow->functions.items);
    free(flow->upvalues.items);
    *flow = (struct flow){0};
}

const struct flow_operation *flow_next_field(const struct flow *flow, uint32_t upvalue,
                                             const struct flow_operation *previous) {
    const struct flow_operation *end = flow->operations.items + flow->operations.count;
    for (const struct flow_operation *each = previous ? previous + 1 : flow->operations.items;
         each < end; each++)
        if (each->subject == flow_upvalue_source(upvalue) && is_named_access(each)) return each;
    return NULL;
}
