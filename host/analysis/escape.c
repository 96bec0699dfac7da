/* What happens to an object, and to all that it holds, when C code gets it: it may be read, copied
 * or let escape. */
#include "host/analysis/solver.h"

#include "host/copy/constant.h"
#include "host/copy/contents.h"

static bool is_table(const struct object *object) {
    return object->kind == O_TABLE || object->kind == O_DATA;
}

/* Returns a point whose tables send all that they hold to `to`. */
static uint32_t add_unloading(struct solver *solver, uint32_t to) {
    const struct operation cause = outside(0);
    uint32_t tables = add_point(solver);
    for (enum selector selector = KEY_ANY; selector <= KEY_METATABLE; selector++)
        add_load(solver, &cause, tables, RAW(selector), to);
    return tables;
}

static void send_to(struct solver *solver, uint32_t point, apply_fn *apply, uint32_t tables) {
    add_operation(solver, &(struct operation){0}, point,
                  (struct operation){apply, .value = tables});
}

static void send_upvalues(struct solver *solver, const struct object *nested, uint32_t to) {
    const struct unit *unit = unit_at(solver, nested->maker);
    struct flow_list upvalues = unit->code->flow.functions.items[nested->function].upvalues;
    list_connect(solver, unit_list(unit, upvalues), list_of_all(to));
}

/* ---- New objects ---- */

static void open_if_new(struct solver *solver, const struct operation *opening, uint32_t index) {
    const struct object *object = object_at(solver, index);
    if (!object->maker) return;
    if (is_table(object)) add_fact(solver, opening->value, index);
    if (object->kind == O_NESTED) send_upvalues(solver, object, opening->subject);
}

void add_new_contents(struct solver *solver, uint32_t point) {
    send_to(solver, point, open_if_new, add_unloading(solver, point));
}

/* ---- Reading ---- */

static void read_object(struct solver *solver, const struct operation *reading, uint32_t index) {
    const struct object *object = object_at(solver, index);
    if (is_table(object))
        add_fact(solver, reading->value, index);
    else if (object->kind == O_INSTANCE || object->kind == O_OPAQUE)
        escape_contents(solver, index);
}

uint32_t point_for_reading(struct solver *solver, uint32_t unit) {
    struct root *root = root_of(solver, unit);
    if (root->read) return root->read;
    const struct operation cause = outside(root->unit);
    uint32_t read = root->read = add_point(solver), tables = add_point(solver);
    send_to(solver, read, read_object, tables);
    add_load(solver, &cause, tables, (struct key){.selector = KEY_ANY, .point = STRINGS}, read);
    add_load(solver, &cause, tables, RAW(KEY_KEYS), read);
    add_event(solver, &cause, tables, NAMED("__tostring").name, list_of_one(solver, tables),
              list_of_all(NOWHERE));
    return read;
}

/* ---- Copying ---- */

static void copy_content(lua_State *L, void *solver) {
    lua_pushvalue(L, -1);
    add_fact(solver, COPIED, object_of(solver));
}

static void copy_upvalues(struct solver *solver, uint32_t closure) {
    lua_State *L = solver->L;
    const struct operation cause = outside(0);
    const struct code *code = code_of_object(solver, closure);
    object_push(solver, closure);
    for (uint32_t n = 0; n < code->flow.upvalues.count; n++) {
        uint32_t upvalue = add_point(solver);
        read_upvalue(solver, code, n, upvalue);
        add_copy(solver, upvalue, COPIED);
        if (object_at(solver, solver->facts.items[solver->points.items[upvalue].facts].object)
                ->kind != O_ENV)
            continue;
        FOR_EACH_FIELD(access, &code->flow, n) {
            add_load(solver, &cause, upvalue, key_for(access->key, true), COPIED);
        }
    }
    lua_pop(L, 1);
}

/* A library's own values cross by name. */
static void copy_object(struct solver *solver, const struct operation *copying, uint32_t index) {
    object_at(solver, index)->flags |= IS_COPIED;
    const struct object object = *object_at(solver, index);
    if (is_table(&object) && !(object.flags & IS_LIBRARY)) add_fact(solver, copying->value, index);
    if (object.kind == O_CLOSURE) copy_upvalues(solver, index);
    if (object.kind == O_NESTED) {
        send_upvalues(solver, &object, COPIED);
        add_copy(solver, unit_at(solver, object.maker)->closures, COPIED);
    }
    if (object.kind == O_BUILTIN && (object.behaviour->builtin == BUILTIN_RESOURCE ||
                                     object.behaviour->builtin == BUILTIN_RUN_COMMAND)) {
        object_push(solver, index);
        contents_each(solver->L, -1, solver->options.allowance, copy_content, solver);
        lua_pop(solver->L, 1);
    }
    if (object.kind == O_BUILTIN && object.behaviour->library &&
        object.behaviour->library[0] == '<')
        add_copy(solver, wrapped_by(solver, index, 2), COPIED);
}

/* ---- Escaping ---- */

static void escape_content(lua_State *L, void *solver) {
    lua_pushvalue(L, -1);
    add_fact(solver, ESCAPED, object_of(solver));
}

void escape_contents(struct solver *solver, uint32_t index) {
    struct object *object = object_at(solver, index);
    if (object->flags & IS_USED) return;
    object->flags |= IS_USED;
    if (object->maker || object->flags & IS_LIBRARY) return;
    object_push(solver, index);
    if (!shareable_handle(solver->L, -1))
        contents_each(solver->L, -1, solver->options.allowance, escape_content, solver);
    lua_pop(solver->L, 1);
}

void escape_operation(struct solver *solver, const struct operation *operation, uint32_t object) {
    if (object_at(solver, object)->kind != O_CONSTANT) add_fact(solver, ESCAPED, object);
    add_copy(solver, operation->key.point, ESCAPED);
    list_connect(solver, operation->arguments, list_of_all(ESCAPED));
    list_connect(solver, list_of_all(UNKNOWNS), operation->results);
}

static bool is_promised(struct solver *solver, uint32_t table) {
    object_push(solver, table);
    bool promised = constant_find(solver->L, -1).promised;
    lua_pop(solver->L, 1);
    return promised;
}

/* C code is taken to leave the standard libraries alone, as it has its own way to them anyway. */
static void escape_table(struct solver *solver, const struct operation *escape, uint32_t table) {
    struct object *object = object_at(solver, table);
    if (object->flags & IS_GLOBALS || (object->flags & IS_VITAL && !(object->flags & IS_LIBRARY))) {
        keep_home(solver, 0, OBSTACLE_UNKNOWN_REACH, LUA_GNAME);
        object_at(solver, table)->flags |= IS_USED;
    } else if (object->flags & IS_LIBRARY) {
        object->flags |= IS_USED | IS_READ | IS_WHOLE;
        if (object->flags & IS_VITAL) add_fact(solver, escape->value, table);
    } else {
        add_fact(solver, escape->value, table);
        if (!is_promised(solver, table)) add_fact(solver, escape->owners, table);
    }
}

static void escape_instance(struct solver *solver, uint32_t index) {
    escape_contents(solver, index);
    const struct object object = *object_at(solver, index);
    uint32_t root = root_for(solver, ROLE_ESCAPED, THE_UNKNOWN);
    struct operation use = outside(solver->roots.items[root].unit);
    use.results = list_of_all(ESCAPED);
    if (object_is_task(&object)) {
        if (index != ANY_TASK) get_results(solver, &use, index);
    } else if (object.point) {
        add_copy(solver, object.point, ESCAPED);
        connect_roots(solver, use.unit, object.maker);
    }
}

static void escape_object(struct solver *solver, const struct operation *escape, uint32_t index) {
    switch ((enum object_kind)object_at(solver, index)->kind) {
    case O_TABLE:
    case O_DATA: escape_table(solver, escape, index); break;
    case O_CLOSURE:
    case O_NESTED:
    case O_BUILTIN: root_for(solver, ROLE_ESCAPED, index); break;
    case O_INSTANCE: escape_instance(solver, index); break;
    case O_OPAQUE: escape_contents(solver, index); break;
    default: break;
    }
}

void escape_begin(struct solver *solver) {
    const struct operation cause = outside(0);
    uint32_t overwritten = add_point(solver);
    add_store(solver, &cause, overwritten,
              (struct key){.selector = KEY_ITEM, .point = UNKNOWNS, .raw = true}, UNKNOWNS);
    add_store(solver, &cause, overwritten, RAW(KEY_METATABLE), UNKNOWNS);
    add_operation(solver, &cause, ESCAPED,
                  (struct operation){escape_object, .value = add_unloading(solver, ESCAPED),
                                     .owners = overwritten});
    send_to(solver, COPIED, copy_object, add_unloading(solver, COPIED));
    add_copy(solver, ALL_RETURNS, RETURNED);
    add_copy(solver, ALL_ERRORS, RETURNED);
    add_copy(solver, ALL_ERRORS, RAISED);
    for (uint32_t point = RETURNED; point <= WITH_CHILD; point++) add_new_contents(solver, point);
}
