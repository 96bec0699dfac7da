/* Operators, calls of tables, and the __index and __newindex of loads and stores. */
#include "host/analysis/access.h"

#include "host/copy/modules.h"

static apply_fn raise_event;

uint32_t first_metatable(struct solver *solver, uint32_t owner) {
    lua_State *L = solver->L;
    if (object_at(solver, owner)->maker) return 0;
    object_push(solver, owner);
    if (!lua_getmetatable(L, -1)) lua_pushnil(L);
    uint32_t metatable = object_of(solver);
    lua_pop(L, 1);
    object_at(solver, metatable)->flags |= IS_METATABLE;
    return metatable;
}

void send_metatables(struct solver *solver, uint32_t owner, uint32_t first, uint32_t to) {
    add_fact(solver, to, first);
    if (object_at(solver, owner)->flags & HAS_METATABLE)
        add_copy(solver, plain_slot(solver, owner, KEY_METATABLE), to);
}

static void add_handlers(struct solver *solver, const struct operation *operation) {
    bool loads = operation->apply == load_from, stores = operation->apply == store_into;
    struct key event = loads    ? RAW_NAMED("__index")
                       : stores ? RAW_NAMED("__newindex")
                                : RAW_NAMED("__call");
    if (operation->apply == raise_event) event.name = operation->key.name;
    uint32_t handlers = add_new_load(solver, operation, operation->metatables, event);
    struct flow_list arguments = operation->arguments, results = operation->results;
    if (loads || stores) {
        add_subject(solver, operation->index, add_filter(solver, handlers, ALL_BUT_FUNCTIONS));
        handlers = add_filter(solver, handlers, ONLY_FUNCTIONS);
        arguments = list_prepend(solver, operation->key.point,
                                 list_of_one(solver, stores ? operation->value : NOWHERE));
        results = list_of_one(solver, loads ? operation->value : NOWHERE);
    }
    if (operation->apply != raise_event)
        arguments = list_prepend(solver, operation->owners, arguments);
    add_call(solver, operation, handlers, arguments, results);
}

void consult_metatable(struct solver *solver, const struct operation *operation, uint32_t owner) {
    uint32_t first = first_metatable(solver, owner);
    if (!first && !(object_at(solver, owner)->flags & HAS_METATABLE)) return;
    object_at(solver, owner)->flags |= IS_READ;
    struct operation current = solver->operations.items[operation->index];
    if (!current.metatables) {
        current.metatables = add_point(solver);
        current.owners = add_point(solver);
        solver->operations.items[operation->index] = current;
        add_handlers(solver, &current);
    }
    add_fact(solver, current.owners, owner);
    send_metatables(solver, owner, first, current.metatables);
}

void note_use_of_strings(struct solver *solver, uint32_t unit) {
    unit_at(solver, unit)->uses_strings = solver->summary.uses_strings = true;
}

void consult_strings(struct solver *solver, const struct operation *operation) {
    note_use_of_strings(solver, operation->unit);
    consult_metatable(solver, operation, THE_STRING);
}

static void raise_event(struct solver *solver, const struct operation *event, uint32_t subject) {
    const struct object *object = object_at(solver, subject);
    enum object_kind kind = object->kind;
    if (kind == O_UNKNOWN || kind == O_OPAQUE) {
        /* Comparing with what a store or a library has given changes nothing. */
        if (slice_is(event->key.name, "__eq") && (kind == O_UNKNOWN || object->flags & IS_LIBRARY))
            list_connect(solver, event->arguments, list_of_all(COPIED));
        else
            escape_operation(solver, event, subject);
    }
    if (kind == O_INSTANCE) {
        escape_contents(solver, subject);
        const char *class = object_at(solver, subject)->class;
        call_builtin(solver, event, known_method(class, event->key.name), subject);
    }
    if (kind == O_TABLE || kind == O_DATA) {
        unsigned length = event->key.appends ? IS_WHOLE : IS_READ | IS_WHOLE;
        add_reader(solver, event, subject, slice_is(event->key.name, "__len") ? length : 0);
        consult_metatable(solver, event, subject);
    }
    if (!solver->strings_are_custom || !may_be_string(kind)) return;
    /* The usual ones only turn strings into numbers. */
    modules_push_strings(solver->L);
    if (pop_type_of_field(solver->L, event->key.name) > LUA_TNIL) consult_strings(solver, event);
}

void add_event(struct solver *solver, const struct operation *cause, uint32_t subject,
               struct slice event, struct flow_list arguments, struct flow_list results) {
    add_operation(solver, cause, subject,
                  (struct operation){raise_event, .key.name = event, .arguments = arguments,
                                     .results = results});
}

void add_length_for_append(struct solver *solver, const struct operation *cause, uint32_t list,
                           uint32_t append_with, struct flow_list results) {
    add_operation(
        solver, cause, list,
        (struct operation){
            raise_event,
            .key = {.name = NAMED("__len").name, .appends = true, .append_with = append_with},
            .arguments = list_prepend(solver, list, list_of_one(solver, list)),
            .results = results});
}

void call_table(struct solver *solver, const struct operation *call, uint32_t table) {
    if (solver->strings_are_custom && object_at(solver, table)->kind != O_TABLE)
        consult_strings(solver, call);
    if (table == THE_STRING) return;
    add_reader(solver, call, table, IS_READ);
    consult_metatable(solver, call, table);
}
