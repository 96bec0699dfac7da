#include "host/bytecode/flow.h"

#include "host/bytecode/flow_pass.h"

#include <stdlib.h>

/* Most copies are of registers that nothing reads again. */
static void drop_unused_copies(lua_State *L, struct flow *flow) {
    bool *used = memset(lua_newuserdatauv(L, flow->points, 0), false, flow->points);
    for (uint32_t i = 0; i < flow->arguments.count; i++)
        used[flow->arguments.items[i].point] = true;
    for (uint32_t i = 0; i < flow->functions.count; i++)
        memset(&used[flow->functions.items[i].returns], true, FLOW_RESULTS);
    for (uint32_t i = 0; i < flow->edges.count; i++)
        if (flow->edges.items[i].use == FLOW_PUT) used[flow->edges.items[i].to] = true;
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t i = flow->edges.count; i-- > 0;) {
            struct flow_edge edge = flow->edges.items[i];
            if (!used[edge.from] && (edge.use != FLOW_COPY || used[edge.to]))
                used[edge.from] = grew = true;
        }
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < flow->edges.count; i++) {
        struct flow_edge edge = flow->edges.items[i];
        if (edge.use != FLOW_COPY || used[edge.to]) flow->edges.items[kept++] = edge;
    }
    flow->edges.count = kept;
    lua_pop(L, 1);
}

static void note_general_use(struct flow *flow, uint32_t point) {
    uint32_t upvalue = point - FLOW_FIRST_UPVALUE;
    if (upvalue < flow->upvalues.count) flow->upvalues.items[upvalue].fields_only = false;
}

void flow_build(lua_State *L, struct flow *flow, const struct bytecode *bytecode) {
    uint32_t upvalues[MAX_UPVALUES], count = bytecode->prototypes.items[0].upvalues;
    flow->points = FLOW_FIRST_UPVALUE;
    for (uint32_t i = 0; i < count; i++) {
        upvalues[i] = new_points(flow, 1);
        vector_push(L, flow->upvalues, (struct flow_upvalue){.fields_only = true});
    }
    build_function(L, flow, bytecode, 0, upvalues);
    drop_unused_copies(L, flow);

    for (uint32_t i = 0; i < flow->edges.count; i++)
        if (!flow->edges.items[i].key.bytes) note_general_use(flow, flow->edges.items[i].from);
    for (uint32_t i = 0; i < flow->arguments.count; i++)
        note_general_use(flow, flow->arguments.items[i].point);
    for (uint32_t i = 0; i < count; i++)
        if (flow->upvalues.items[i].assigned) note_general_use(flow, upvalues[i]);
}

void flow_free(struct flow *flow) {
    free(flow->edges.items);
    free(flow->calls.items);
    free(flow->arguments.items);
    free(flow->functions.items);
    free(flow->upvalues.items);
    *flow = (struct flow){0};
}
