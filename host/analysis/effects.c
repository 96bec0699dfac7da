#include "host/analysis/solver.h"

#include "host/copy/identity.h"

#include <stdlib.h>

/* ---- Facts and edges ---- */

uint32_t add_point(struct effects *effects) {
    return vector_push(effects->L, effects->points, (struct point){0});
}

void add_fact(struct effects *effects, uint32_t point, uint32_t object) {
    struct point *at = &effects->points.items[point];
    if (object == THE_UNKNOWN) {
        if (at->unknown) return;
        at->unknown = true;
    } else if (!object ||
               !map_add(effects->L, &effects->known_facts, key_of_indexes(point, object))) {
        return;
    }
    at->facts = vector_push(effects->L, effects->facts, (struct fact){point, object, at->facts});
}

void add_doubt(struct effects *effects, struct doubt doubt) {
    if (!doubt.point || !effects->points.items[doubt.point].unknown)
        vector_push(effects->L, effects->doubts, doubt);
}

static void send(struct effects *effects, struct edge edge, uint32_t object) {
    enum object_kind kind = object_at(effects, object)->kind;
    switch (edge.flow.use) {
    case FLOW_NON_TABLE:
        if (kind != O_TABLE && kind != O_NEW && kind != O_CONSTANT && kind != O_RESULT)
            add_fact(effects, edge.flow.to, object);
        break;
    case FLOW_FUNCTION:
        if (kind == O_CLOSURE || kind == O_NESTED) add_fact(effects, edge.flow.to, object);
        break;
    case FLOW_NEW:
        add_fact(effects, edge.flow.to, THE_UNKNOWN);
        add_fact(effects, edge.flow.to, object_add(effects, (struct object){.kind = O_NEW}));
        break;
    case FLOW_COPY: add_fact(effects, edge.flow.to, object); break;
    case FLOW_ESCAPE: object_escape(effects, object, edge.unit); break;
    case FLOW_CALL: call_object(effects, edge.flow.to, object); break;
    default: access_object(effects, &edge, object);
    }
}

void add_flow_edge(struct effects *effects, uint32_t unit, struct flow_edge flow) {
    struct point *from = &effects->points.items[flow.from];
    struct edge edge = {flow, unit, from->edges};
    from->edges = vector_push(effects->L, effects->edges, edge);
    for (uint32_t fact = from->facts; fact; fact = effects->facts.items[fact].next)
        if (fact < effects->sent) send(effects, edge, effects->facts.items[fact].object);
}

void add_edge(struct effects *effects, uint32_t unit, enum flow_use use, uint32_t from,
              uint32_t to) {
    add_flow_edge(effects, unit, (struct flow_edge){.use = use, .from = from, .to = to});
}

/* ---- Code ---- */

static void add_unit(struct effects *effects, const struct code *code, int closure) {
    lua_State *L = effects->L;
    const struct flow *flow = &code->flow;
    uint32_t base = effects->points.count, first_site = effects->sites.count;
    uint32_t sample = object_of(effects, closure);
    uint32_t unit = vector_push(
        L, effects->units,
        (struct unit){.code = code, .base = base, .closure = sample, .trusted = code->installed});
    for (uint32_t i = 0; i < flow->points; i++) add_point(effects);
    add_fact(effects, base + FLOW_UNKNOWN, THE_UNKNOWN);

    for (uint32_t i = 0; i < flow->calls.count; i++) {
        struct flow_call call = flow->calls.items[i];
        const struct flow_value *arguments =
            call.arguments ? &flow->arguments.items[call.first_argument] : NULL;
        vector_push(L, effects->sites,
                    (struct site){unit,
                                  arguments,
                                  call.arguments,
                                  {base + call.results, base + call.results + 1},
                                  call.narrowed ? base + call.narrowed : 0});
    }
    for (uint32_t i = 0; i < flow->edges.count; i++) {
        struct flow_edge edge = flow->edges.items[i];
        edge.from += base;
        edge.to += edge.use == FLOW_CALL ? first_site : base;
        add_flow_edge(effects, unit, edge);
    }
    for (uint32_t i = 1; i < flow->functions.count; i++)
        add_fact(
            effects, base + flow->functions.items[i].closure,
            object_add(effects, (struct object){.kind = O_NESTED, .unit = unit, .function = i}));
}

/* Prototypes with the same bytecode have one code, and so one unit. */
static uint32_t find_unit(struct effects *effects, int closure) {
    uint32_t cached = code_cache_find(effects->L, &effects->codes, closure);
    const struct code *code = effects->codes.codes.items[cached];
    uint32_t found = map_get(&effects->by_code, key_of_pointer(code));
    if (found) return found - 1;
    add_unit(effects, code, closure);
    *map_slot(effects->L, &effects->by_code, key_of_pointer(code)) = effects->units.count;
    return effects->units.count - 1;
}

uint32_t activate(struct effects *effects, int index) {
    lua_State *L = effects->L;
    index = lua_absindex(L, index);
    uint32_t unit = find_unit(effects, index);
    const struct code *code = unit_at(effects, unit)->code;
    for (int n = 1; lua_getupvalue(L, index, n); n++, lua_pop(L, 1)) {
        uint32_t point = unit_at(effects, unit)->base + FLOW_FIRST_UPVALUE + (uint32_t)n - 1;
        if (is_environment(L, -1, code, (uint32_t)n - 1)) {
            add_fact(effects, point, object_of_env(effects, -1));
            continue;
        }
        if (code->flow.upvalues.items[n - 1].through_g && !is_own_global_table(L, -1))
            judge_unit(effects, unit, BUILTIN_REACHES_ANYTHING);
        uint32_t object = object_of(effects, -1);
        /* What is assigned to a variable has escaped, so one that holds no object now is safely
         * unknown. That spares the common case a record. */
        add_fact(effects, point, object ? object : THE_UNKNOWN);
        bool assigned = code->flow.upvalues.items[n - 1].assigned;
        if (!assigned && effects->points.items[point].unknown) continue;
        uint32_t cell = object_of_variable(effects, identity_of_cell(L, index, n));
        if (assigned) object_at(effects, cell)->marks |= MARK_CHANGING;
        add_doubt(effects, (struct doubt){.holder = cell, .point = point});
    }
    return unit;
}

/* ---- Solving ---- */

static void propagate(struct effects *effects) {
    while (effects->sent < effects->facts.count || effects->escaping.count > 0) {
        if (effects->escaping.count > 0) {
            object_escape_contents(effects, effects->escaping.items[--effects->escaping.count]);
            continue;
        }
        struct fact fact = effects->facts.items[effects->sent++];
        for (uint32_t edge = effects->points.items[fact.point].edges; edge;
             edge = effects->edges.items[edge].next)
            send(effects, effects->edges.items[edge], fact.object);
    }
}

/* True if any doubt has proved right since the last call. */
static bool review_doubts(struct effects *effects) {
    uint32_t kept = 0, count = effects->doubts.count;
    for (uint32_t i = 0; i < count; i++) {
        struct doubt doubt = effects->doubts.items[i];
        if (!(object_at(effects, doubt.holder)->marks & (MARK_CHANGING | MARK_SUSPECT)))
            effects->doubts.items[kept++] = doubt;
        else if (doubt.point)
            add_fact(effects, doubt.point, THE_UNKNOWN);
        else
            object_escape(effects, doubt.object, NO_UNIT);
    }
    effects->doubts.count = kept;
    return kept < count;
}

static void settle(struct effects *effects) {
    do propagate(effects);
    while (review_doubts(effects));
}

void effects_solve(struct effects *effects) {
    settle(effects);
    if (!effects->summary.changes_result) return;
    /* The result that is changed may be any capture that a job returns. */
    for (uint32_t i = 0; i < effects->units.count; i++) {
        struct unit unit = *unit_at(effects, i);
        for (uint32_t n = 0; unit.is_job && n < FLOW_RESULTS; n++)
            add_edge(effects, i, FLOW_ESCAPE,
                     unit.base + unit.code->flow.functions.items[0].returns + n, 0);
    }
    settle(effects);
}

void effects_add_job(struct effects *effects, int index) {
    if (!lua_isfunction(effects->L, index) || lua_iscfunction(effects->L, index)) {
        effects_add_escaped(effects, index);
        return;
    }
    uint32_t found = activate(effects, index);
    struct unit *unit = unit_at(effects, found);
    if (unit->is_job) return;
    const struct flow_function *function = &unit->code->flow.functions.items[0];
    unit->is_job = true;
    unit->trusted = false;
    if (function->parameters)
        add_fact(effects, unit->base + function->first_parameter, THE_UNKNOWN);
}

void effects_add_escaped(struct effects *effects, int index) {
    uint32_t object = object_of(effects, index);
    if (object) object_escape(effects, object, NO_UNIT);
}

/* ---- Results ---- */

static void mark_node(struct node *node, uint16_t marks, uint8_t obstacle) {
    if (marks & ~node->marks & MARK_IMMOVABLE && node->kind != N_CELL) node->obstacle = obstacle;
    node->marks |= marks;
}

static uint64_t identity_of_node(const struct effects *effects, const struct snapshot *snapshot,
                                 uint32_t index, int objects) {
    const struct node *node = snapshot_node(snapshot, index);
    switch (node->kind) {
    case N_CONSTANT: return key_of_pointer(node->constants);
    case N_GLOBAL: {
        struct value name = node_values(snapshot, index)[1];
        return identity_of_name((struct slice){snapshot_string(snapshot, name), name.length});
    }
    case N_NATIVE: {
        lua_rawgeti(effects->L, objects, index);
        uint64_t identity = identity_of_object(effects->L, -1);
        lua_pop(effects->L, 1);
        return identity;
    }
    default: return node->identity;
    }
}

void effects_mark(const struct effects *effects, struct snapshot *snapshot, int objects) {
    for (uint32_t index = 1; index < snapshot->nodes.count; index++) {
        struct node *node = snapshot_node(snapshot, index);
        if (node->kind == N_CLOSURE) {
            uint32_t unit = map_get(&effects->by_code, key_of_pointer(node->code));
            if (unit)
                mark_node(node, unit_at(effects, unit - 1)->marks,
                          unit_at(effects, unit - 1)->obstacle);
            continue;
        }
        uint32_t found =
            map_get(&effects->by_identity, identity_of_node(effects, snapshot, index, objects));
        if (!found) continue;
        const struct object *object = object_at(effects, found);
        mark_node(node, object->marks, object->obstacle);
        /* A change to any of these could not be written back. */
        if (node->marks & MARK_CHANGING &&
            (node->kind == N_LIBRARY || node->kind == N_CONSTANT || object->inherited))
            mark_node(node, MARK_IMMOVABLE, OBSTACLE_STATE_AT_HOME);
    }
}

struct effects_summary effects_summary(const struct effects *effects) {
    return effects->summary;
}

/* ---- Life ---- */

static int free_effects(lua_State *L) {
    struct effects *effects = lua_touserdata(L, 1);
    code_cache_free(&effects->codes);
    map_free(&effects->by_identity);
    map_free(&effects->by_code);
    map_free(&effects->known_facts);
    map_free(&effects->bound_sites);
    map_free(&effects->slots);
    free(effects->objects.items);
    free(effects->units.items);
    free(effects->points.items);
    free(effects->facts.items);
    free(effects->edges.items);
    free(effects->sites.items);
    free(effects->doubts.items);
    free(effects->escaping.items);
    *effects = (struct effects){0};
    return 0;
}

static const struct box_type EFFECTS_BOX = {free_effects, 0};

struct effects *effects_begin(lua_State *L, const struct shareable *scheduler) {
    luaL_checkstack(L, 4 * LUA_MINSTACK, NULL);
    struct effects *effects = box_scoped(L, sizeof *effects, &EFFECTS_BOX);
    lua_newtable(L);
    lua_newtable(L);
    effects->L = L;
    effects->values = lua_absindex(L, -2);
    effects->summary.missing_modules = lua_absindex(L, -1);
    effects->scheduler = scheduler;

    /* Entry 0 of these means none. */
    vector_push(L, effects->points, (struct point){0});
    vector_push(L, effects->edges, (struct edge){0});
    effects->sent = vector_push(L, effects->facts, (struct fact){0}) + 1;
    object_add(effects, (struct object){0});

    object_add(effects, (struct object){.kind = O_UNKNOWN});
    object_add(effects, (struct object){.kind = O_BUILTIN, .builtin = BUILTIN_NEXT});
    object_add(effects, (struct object){.kind = O_BUILTIN, .builtin = BUILTIN_NEXT_ITEM});
    object_add(effects, (struct object){.kind = O_BUILTIN, .builtin = BUILTIN_READS});
    object_add(effects, (struct object){.kind = O_BUILTIN, .builtin = BUILTIN_GET});
    object_add(effects, (struct object){.kind = O_RESULT});
    return effects;
}
