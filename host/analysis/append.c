/* Appends, as in `list[#list + 1] = value` and `table.insert(list, value)`. A job that does nothing
 * else with a list learns nothing of it, so its appends can be logged; see store_log.h. */
#include "host/analysis/access.h"

/* ---- table.insert ---- */

/* Given a position, it moves the items that are there. */
static void insert_anywhere(struct solver *solver, const struct operation *call) {
    uint32_t list = list_point(solver, call->arguments, 0);
    add_store(solver, call, list, ITEMS, items_of(solver, call, list));
}

static bool may_return_many(struct solver *solver, uint32_t callee) {
    const struct object object = *object_at(solver, callee);
    switch (object.kind) {
    case O_CLOSURE: return code_of_object(solver, callee)->flow.functions.items[0].returns_many;
    case O_NESTED:
        return unit_at(solver, object.maker)
            ->code->flow.functions.items[object.function]
            .returns_many;
    case O_BUILTIN:
        return object.behaviour->builtin != BUILTIN_SHOWS &&
               object.behaviour->builtin != BUILTIN_CONCAT;
    default: return true;
    }
}

/* Applied to the `f` of `table.insert(list, f())`, whose first result could be a position. */
static void count_results(struct solver *solver, const struct operation *call, uint32_t callee) {
    if (may_return_many(solver, callee) && first_time(solver, MEMO_ONCE, call->index, 0))
        insert_anywhere(solver, call);
}

/* The point of the function whose results are all the arguments after the first; or 0. */
static uint32_t source_of_values(const struct solver *solver, const struct operation *call) {
    const struct unit *unit = unit_at(solver, call->unit);
    if (!unit->code || call->arguments.count != 1 + FLOW_SPREAD) return 0;
    const struct flow *flow = &unit->code->flow;
    for (uint32_t i = 0; i < flow->operations.count; i++) {
        const struct flow_operation *each = &flow->operations.items[i];
        struct flow_list results = unit_list(unit, each->results);
        if (each->kind == FLOW_CALL && results.rest && results.rest == call->arguments.rest &&
            list_point(solver, results, 0) == list_point(solver, call->arguments, 1))
            return unit_point(unit, each->subject);
    }
    return 0;
}

void call_insert(struct solver *solver, const struct operation *call) {
    uint32_t list = list_point(solver, call->arguments, 0), values = add_point(solver);
    list_connect(solver, list_skip(call->arguments, 1), list_of_all(values));
    add_length_for_append(solver, call, list, NOWHERE, list_of_all(NOWHERE));
    add_store(solver, call, list, (struct key){KEY_ITEM, .appends = true}, values);
    if (call->arguments.count == 2 && !call->arguments.rest) return;
    uint32_t source = source_of_values(solver, call);
    if (source)
        add_operation(solver, call, source,
                      (struct operation){count_results, .arguments = call->arguments});
    else
        insert_anywhere(solver, call);
}

/* ---- Judging ---- */

static bool holds_only(const struct solver *solver, uint32_t point, uint32_t object) {
    const struct fact *fact = &solver->facts.items[solver->points.items[point].facts];
    return fact->object == object && !fact->next;
}

/* Whether an append's length and store are certainly of one list, whenever one is of `table`. */
static bool has_one_list(const struct solver *solver, const struct operation *use, uint32_t table) {
    if (!use->key.append_with) return !use->metatables; /* whose __newindex could be `table` */
    return holds_only(solver, use->subject, table) &&
           holds_only(solver, use->key.append_with, table);
}

/* Where a list has holes, its length can jump as it grows. */
static bool is_sequence(const struct snapshot *snapshot, uint32_t node) {
    const struct value *values = node_values(snapshot, node);
    uint32_t items = 0;
    for (uint32_t i = 1; i < snapshot_node(snapshot, node)->count; i += 2) {
        if (values[i].tag != V_INTEGER || values[i].integer < 1) continue;
        if (values[i].integer > values->length) return false;
        items++;
    }
    return items == values->length;
}

/* Every store must be an append, or none. */
uint16_t marks_for_stores(const struct solver *solver, uint32_t table,
                          const struct snapshot *snapshot, uint32_t node) {
    if (node_values(snapshot, node)->tag != V_NIL) return MARK_CHANGING; /* it has a metatable */
    if (solver->has_unread_module) return MARK_CHANGING; /* a job that logs must not wait */
    bool appends = false, assigns = false;
    for (uint32_t at = object_at(solver, table)->readers; at; at = solver->readers.items[at].next) {
        const struct operation *use = &solver->operations.items[solver->readers.items[at].item];
        if (use->key.appends && !has_one_list(solver, use, table)) return MARK_CHANGING;
        appends |= use->key.appends;
        assigns |= !use->key.appends && use->apply == store_into;
    }
    if (!appends) return MARK_STORED;
    return !assigns && is_sequence(snapshot, node) ? MARK_STORED | MARK_APPENDED : MARK_CHANGING;
}
