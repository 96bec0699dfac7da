/* Points, facts and edges. */
#include "host/analysis/solver.h"

uint32_t add_point(struct solver *solver) {
    return vector_push(solver->L, solver->points, (struct point){0});
}

uint32_t point_with(struct solver *solver, uint32_t object) {
    uint32_t point = add_point(solver);
    add_fact(solver, point, object);
    return point;
}

void add_fact(struct solver *solver, uint32_t point, uint32_t object) {
    if (!point || !object) return;
    struct point *at = &solver->points.items[point];
    /* Most points have one fact, which is known by its list alone. */
    if (at->facts) {
        const struct fact *last = &solver->facts.items[at->facts];
        if (last->object == object) return;
        if (!last->next)
            map_add(solver->L, &solver->known_facts, key_of_indexes(point, last->object));
        if (!map_add(solver->L, &solver->known_facts, key_of_indexes(point, object))) return;
    }
    at->facts = vector_push(solver->L, solver->facts, (struct fact){point, object, at->facts});
}

bool has_fact(const struct solver *solver, uint32_t point, uint32_t object) {
    return solver->facts.items[solver->points.items[point].facts].object == object ||
           map_get(&solver->known_facts, key_of_indexes(point, object));
}

void reapply(struct solver *solver, uint32_t operation, uint32_t object) {
    vector_push(solver->L, solver->pending, (struct application){operation, object});
}

static void add_edge(struct solver *solver, uint32_t from, uint32_t target, bool to_operation) {
    struct point *at = &solver->points.items[from];
    at->edges =
        vector_push(solver->L, solver->edges, (struct edge){target, at->edges, to_operation});
    for (uint32_t fact = at->facts; fact; fact = solver->facts.items[fact].next) {
        if (fact >= solver->sent) continue;
        if (to_operation)
            reapply(solver, target, solver->facts.items[fact].object);
        else
            add_fact(solver, target, solver->facts.items[fact].object);
    }
}

void add_copy(struct solver *solver, uint32_t from, uint32_t to) {
    if (from == STRINGS || from == UNKNOWNS)
        add_fact(solver, to, from == STRINGS ? THE_STRING : THE_UNKNOWN);
    else if (from && to && from != to &&
             map_add(solver->L, &solver->known_copies, key_of_indexes(from, to)))
        add_edge(solver, from, to, false);
}

void add_subject(struct solver *solver, uint32_t operation, uint32_t subject) {
    add_edge(solver, subject, operation, true);
}

void add_operation(struct solver *solver, const struct operation *cause, uint32_t subject,
                   struct operation operation) {
    if (!subject) return;
    operation.index = solver->operations.count;
    operation.subject = subject;
    operation.unit = cause->unit;
    operation.depth = cause->depth + 1;
    vector_push(solver->L, solver->operations, operation);
    add_subject(solver, operation.index, subject);
}

static void apply(struct solver *solver, uint32_t index, uint32_t object) {
    struct operation operation = solver->operations.items[index];
    operation.apply(solver, &operation, object);
}

/* True once there is nothing to gain, since every job will stay home. */
static bool gives_up(struct solver *solver) {
    enum { FACT_BUDGET = 500 * 1000, FACTS_PER_CAPTURE = 64 };
    if (solver->facts.count > FACT_BUDGET + (uint64_t)solver->by_identity.count * FACTS_PER_CAPTURE)
        solver->is_too_complex = solver->summary.reaches_anything = true;
    return solver->is_too_complex ||
           (solver->summary.reaches_anything && !solver->options.trusting);
}

void propagate(struct solver *solver) {
    while ((solver->pending.count > 0 || solver->sent < solver->facts.count) && !gives_up(solver)) {
        if (solver->pending.count > 0) {
            struct application next = solver->pending.items[--solver->pending.count];
            apply(solver, next.operation, next.object);
            continue;
        }
        struct fact fact = solver->facts.items[solver->sent++];
        for (uint32_t at = solver->points.items[fact.point].edges; at;) {
            struct edge edge = solver->edges.items[at];
            at = edge.next;
            if (edge.to_operation)
                apply(solver, edge.target, fact.object);
            else
                add_fact(solver, edge.target, fact.object);
        }
    }
}

uint32_t *remembered(struct solver *solver, enum memo memo, uint64_t a, uint64_t b) {
    return map_slot(solver->L, &solver->memo, hash_pair(hash_pair(a, memo), b));
}

bool first_time(struct solver *solver, enum memo memo, uint64_t a, uint64_t b) {
    return (*remembered(solver, memo, a, b))++ == 0;
}

/* ---- Lists ---- */

struct flow_value list_value(const struct solver *solver, struct flow_list list, uint32_t n) {
    return n < list.count ? solver->values.items[list.first + n]
                          : (struct flow_value){.point = list.rest};
}

uint32_t list_point(const struct solver *solver, struct flow_list list, uint32_t n) {
    return list_value(solver, list, n).point;
}

struct flow_list list_skip(struct flow_list list, uint32_t count) {
    if (count > list.count) count = list.count;
    return (struct flow_list){list.first + count, list.count - count, list.rest};
}

struct flow_list list_prepend(struct solver *solver, uint32_t point, struct flow_list list) {
    uint32_t first = vector_push(solver->L, solver->values, (struct flow_value){.point = point});
    for (uint32_t n = 0; n < list.count; n++) {
        struct flow_value value = list_value(solver, list, n);
        vector_push(solver->L, solver->values, value);
    }
    return (struct flow_list){first, list.count + 1, list.rest};
}

void list_connect(struct solver *solver, struct flow_list from, struct flow_list to) {
    for (uint32_t n = 0; n <= from.count || n <= to.count; n++)
        add_copy(solver, list_point(solver, from, n), list_point(solver, to, n));
}
