/* What each kind of C function in known_libraries.h does with its arguments. */
#include "host/analysis/solver.h"

#include "host/copy/library.h"

static uint32_t argument(const struct solver *solver, const struct operation *call, uint32_t n) {
    return list_point(solver, call->arguments, n);
}

static uint32_t result(const struct solver *solver, const struct operation *call, uint32_t n) {
    return list_point(solver, call->results, n);
}

/* A point with all the arguments from the nth on. */
static uint32_t arguments_from(struct solver *solver, const struct operation *call, uint32_t n) {
    uint32_t all = add_point(solver);
    list_connect(solver, list_skip(call->arguments, n), list_of_all(all));
    return all;
}

static void return_all(struct solver *solver, const struct operation *call, uint32_t point) {
    list_connect(solver, list_of_all(point), call->results);
}

static uint32_t errors_of(const struct solver *solver, const struct operation *call) {
    return root_of(solver, call->unit)->errors;
}

static void add_plain_event(struct solver *solver, const struct operation *call, uint32_t operands,
                            struct key event) {
    add_event(solver, call, operands, event.name, list_of_all(operands), list_of_all(NOWHERE));
}

uint32_t wrapped_by(struct solver *solver, uint32_t callee, int upvalue) {
    if (object_at(solver, callee)->kind == O_INSTANCE) return object_at(solver, callee)->point;
    object_push(solver, callee);
    bool has = lua_isfunction(solver->L, -1) && lua_getupvalue(solver->L, -1, upvalue);
    uint32_t wrapped = has ? object_of(solver) : 0;
    lua_pop(solver->L, 1);
    return point_with(solver, wrapped);
}

/* ---- Tables ---- */

uint32_t items_of(struct solver *solver, const struct operation *call, uint32_t list) {
    add_plain_event(solver, call, list, NAMED("__len"));
    return add_new_load(solver, call, list, ITEMS);
}

uint32_t new_list_of(struct solver *solver, const struct operation *call, uint32_t items) {
    uint32_t list = point_with(solver, object_made_by(solver, call, O_TABLE, NULL));
    add_store(solver, call, list, RAW(KEY_ITEM), items);
    return list;
}

static void sort(struct solver *solver, const struct operation *call, uint32_t list) {
    uint32_t items = items_of(solver, call, list);
    add_store(solver, call, list, ITEMS, items);
    add_call(solver, call, argument(solver, call, 1), list_of_all(items), list_of_all(NOWHERE));
    add_plain_event(solver, call, items, NAMED("__lt"));
}

static void move(struct solver *solver, const struct operation *call, uint32_t from) {
    uint32_t to = add_point(solver);
    add_copy(solver, argument(solver, call, 4), to);
    if (!list_value(solver, call->arguments, 4).is_new_table) add_copy(solver, from, to);
    add_store(solver, call, to, ITEMS, add_new_load(solver, call, from, ITEMS));
    add_copy(solver, to, result(solver, call, 0));
}

/* A finaliser runs at some time in the state that has the table, and nothing waits for that. */
static void refuse_finaliser(struct solver *solver, const struct operation *check,
                             uint32_t object) {
    if (object != THE_UNKNOWN)
        keep_home(solver, check->unit, OBSTACLE_KEEPS, "a table with a finaliser");
}

static void set_metatable(struct solver *solver, const struct operation *call, uint32_t table) {
    uint32_t metatable = argument(solver, call, 1);
    add_store(solver, call, table, RAW(KEY_METATABLE), metatable);
    add_copy(solver, table, result(solver, call, 0));
    add_load(solver, call, metatable, RAW_NAMED("__mode"), NOWHERE);
    add_load(solver, call, metatable, RAW_NAMED("__name"), NOWHERE);
    add_load(solver, call, metatable, RAW_NAMED("__metatable"), NOWHERE);
    uint32_t finalisers = add_new_load(solver, call, metatable, RAW_NAMED("__gc"));
    uint32_t functions = add_filter(solver, finalisers, ONLY_FUNCTIONS);
    uint32_t tables = add_filter(solver, finalisers, ONLY_TABLES);
    add_load(solver, call, add_new_load(solver, call, tables, RAW(KEY_METATABLE)),
             RAW_NAMED("__call"), functions);
    add_operation(solver, call, functions, (struct operation){.apply = refuse_finaliser});
    add_call(solver, call, finalisers, list_of_all(table), list_of_all(NOWHERE));
}

static void return_iterator(struct solver *solver, const struct operation *call,
                            const char *library, const char *name) {
    const struct behaviour *iterator = known_method(library, (struct slice){name, strlen(name)});
    add_fact(solver, result(solver, call, 0), object_of_builtin(solver, iterator));
    add_copy(solver, argument(solver, call, 0), result(solver, call, 1));
}

/* False if the builtin is not one of these. */
static bool call_on_table(struct solver *solver, const struct operation *call,
                          enum builtin builtin) {
    uint32_t table = argument(solver, call, 0), first = result(solver, call, 0);
    struct key raw_key = key_for(list_value(solver, call->arguments, 1), true);
    switch (builtin) {
    case BUILTIN_CONCAT:
        items_of(solver, call, table);
        add_copy(solver, STRINGS, first);
        break;
    case BUILTIN_GETMETATABLE: {
        uint32_t metatable = add_new_load(solver, call, table, RAW(KEY_METATABLE));
        add_copy(solver, metatable, first);
        add_load(solver, call, metatable, RAW_NAMED("__metatable"), first);
        break;
    }
    case BUILTIN_INSERT: call_insert(solver, call); break;
    case BUILTIN_IPAIRS: return_iterator(solver, call, "<ipairs>", "next"); break;
    case BUILTIN_MOVE: move(solver, call, table); break;
    case BUILTIN_NEXT:
        add_load(solver, call, table, RAW(KEY_KEYS), first);
        add_load(solver, call, table, RAW(KEY_ANY), result(solver, call, 1));
        break;
    case BUILTIN_NEXT_ITEM: add_load(solver, call, table, ITEMS, result(solver, call, 1)); break;
    case BUILTIN_PACK: {
        uint32_t list = new_list_of(solver, call, arguments_from(solver, call, 0));
        add_store(solver, call, list, RAW_NAMED("n"), NOWHERE);
        add_copy(solver, list, first);
        break;
    }
    case BUILTIN_PAIRS:
        return_iterator(solver, call, LUA_GNAME, "next");
        add_event(solver, call, add_filter(solver, table, ONLY_TABLES), NAMED("__pairs").name,
                  call->arguments, call->results);
        break;
    case BUILTIN_RAWGET: add_load(solver, call, table, raw_key, first); break;
    case BUILTIN_RAWLEN: add_load(solver, call, table, RAW(KEY_ITEM), NOWHERE); break;
    case BUILTIN_RAWSET:
        add_load(solver, call, table, RAW(KEY_METATABLE), NOWHERE); /* so that no proxy will do */
        add_store(solver, call, table, raw_key, argument(solver, call, 2));
        add_copy(solver, table, first);
        break;
    case BUILTIN_REMOVE: {
        uint32_t items = items_of(solver, call, table);
        add_store(solver, call, table, ITEMS, items);
        add_copy(solver, items, first);
        break;
    }
    case BUILTIN_SETMETATABLE: set_metatable(solver, call, table); break;
    case BUILTIN_SORT: sort(solver, call, table); break;
    case BUILTIN_UNPACK: return_all(solver, call, items_of(solver, call, table)); break;
    default: return false;
    }
    return true;
}

/* ---- Errors and coroutines ---- */

uint32_t point_for_errors(struct solver *solver, const struct operation *call) {
    uint32_t errors = point_with(solver, object_made_by(solver, call, O_DATA, NULL));
    add_copy(solver, errors_of(solver, call), errors);
    return errors;
}

static void call_protected(struct solver *solver, const struct operation *call, bool has_handler) {
    add_call(solver, call, argument(solver, call, 0), list_skip(call->arguments, 1 + has_handler),
             list_skip(call->results, 1));
    uint32_t errors = point_for_errors(solver, call);
    add_copy(solver, errors, result(solver, call, 1));
    if (has_handler)
        add_call(solver, call, argument(solver, call, 1), list_of_one(solver, errors),
                 list_of_one(solver, result(solver, call, 1)));
}

/* The coroutines of one root are not told apart. */
static void resume(struct solver *solver, const struct operation *call, uint32_t coroutine) {
    const struct object *object = object_at(solver, coroutine);
    if (object->kind == O_UNKNOWN || object->kind == O_OPAQUE) {
        escape_operation(solver, call, coroutine);
    } else if (object->kind == O_INSTANCE && object->maker) {
        connect_roots(solver, call->unit, object->maker);
        const struct root *root = root_of(solver, call->unit);
        list_connect(solver, call->arguments, list_of_all(root->resumed));
        return_all(solver, call, root->yielded);
    }
}

static bool call_for_control(struct solver *solver, const struct operation *call,
                             enum builtin builtin, uint32_t callee) {
    const struct root root = *root_of(solver, call->unit);
    uint32_t first = argument(solver, call, 0);
    switch (builtin) {
    case BUILTIN_ASSERT:
        list_connect(solver, call->arguments, call->results);
        add_copy(solver, argument(solver, call, 1), root.errors);
        break;
    case BUILTIN_ERROR: add_copy(solver, first, root.errors); break;
    case BUILTIN_PCALL:
    case BUILTIN_XPCALL: call_protected(solver, call, builtin == BUILTIN_XPCALL); break;
    case BUILTIN_PROTECTED:
        add_call(solver, call, wrapped_by(solver, callee, 2), call->arguments, call->results);
        add_load(solver, call, root.errors, RAW(KEY_ITEM), result(solver, call, 1));
        break;
    case BUILTIN_RESUME:
        add_copy(solver, point_for_errors(solver, call), result(solver, call, 1));
        add_operation(solver, call, first,
                      (struct operation){resume, .arguments = list_skip(call->arguments, 1),
                                         .results = list_skip(call->results, 1)});
        break;
    case BUILTIN_TRY:
        list_connect(solver, call->arguments, call->results);
        add_call(solver, call, wrapped_by(solver, callee, 2), list_of_all(NOWHERE),
                 list_of_all(NOWHERE));
        add_copy(solver, new_list_of(solver, call, argument(solver, call, 1)), root.errors);
        break;
    case BUILTIN_WRAPPED: resume(solver, call, callee); break;
    case BUILTIN_YIELD:
        list_connect(solver, call->arguments, list_of_all(root.yielded));
        return_all(solver, call, root.resumed);
        break;
    default: return false;
    }
    return true;
}

/* ---- The rest, whose results the table gives ---- */

static void substitute(struct solver *solver, const struct operation *call, uint32_t replacement) {
    add_load(solver, call, add_filter(solver, replacement, ONLY_TABLES),
             (struct key){.selector = KEY_ANY, .point = STRINGS}, NOWHERE);
    add_call(solver, call, add_filter(solver, replacement, ONLY_FUNCTIONS), list_of_all(STRINGS),
             list_of_all(NOWHERE));
}

static void keep_home_for(struct solver *solver, const struct operation *call,
                          enum obstacle obstacle, uint32_t callee) {
    lua_State *L = solver->L;
    object_push(solver, callee);
    const char *name = library_name(L, -1);
    if (name) name += strspn(name, "?");
    if (name && strncmp(name, LUA_GNAME ":", sizeof LUA_GNAME) == 0) name += sizeof LUA_GNAME;
    keep_home(solver, call->unit, obstacle, luaL_gsub(L, name ? name : "a C function", ":", "."));
    lua_pop(L, 2);
}

/* Code that is loaded with an environment of its own can reach only that. */
static bool has_own_environment(struct solver *solver, const struct operation *call,
                                uint32_t callee) {
    object_push(solver, callee);
    bool from_file = strcmp(library_name(solver->L, -1), LUA_GNAME ":loadfile") == 0;
    lua_pop(solver->L, 1);
    return call->arguments.count > (from_file ? 2U : 3U) + (call->arguments.rest ? FLOW_SPREAD : 0);
}

static void call_unknown(struct solver *solver, const struct operation *call, enum builtin builtin,
                         uint32_t callee) {
    bool is_bounded = builtin == BUILTIN_AT_HOME ||
                      (builtin == BUILTIN_LOAD && has_own_environment(solver, call, callee));
    keep_home_for(solver, call, is_bounded ? OBSTACLE_CALL : OBSTACLE_UNKNOWN_REACH, callee);
    escape_contents(solver, callee);
    escape_operation(solver, call, THE_UNKNOWN);
}

/* lfs spells a file's permissions in a static buffer, and its table of all attributes has them. So
 * they count as a setting, which a job changes if it can come to read them. */
static void get_attributes(struct solver *solver, const struct operation *call) {
    struct flow_value which = list_value(solver, call->arguments, 1);
    if (which.constant.bytes && !slice_is(which.constant, "permissions")) return;
    root_of(solver, call->unit)->settings |= SETTING_PERMISSIONS;
    uint32_t table = object_made_by(solver, call, O_TABLE, NULL);
    object_at(solver, table)->flags |= HAS_PERMISSIONS;
    add_store(solver, call, point_with(solver, table),
              (struct key){.selector = KEY_ANY, .point = STRINGS, .raw = true}, STRINGS);
    add_fact(solver, result(solver, call, 0), table);
    if (!which.point) return;
    solver->settings_changed |= SETTING_PERMISSIONS;
    escape_operation(solver, call, THE_UNKNOWN);
}

static void pass_on(struct solver *solver, const struct operation *call, uint32_t all) {
    if (!slice_is(list_value(solver, call->arguments, 0).constant, "#"))
        return_all(solver, call, all);
}

static void use_arguments(struct solver *solver, const struct operation *call,
                          enum builtin builtin) {
    uint32_t all = arguments_from(solver, call, 0);
    const struct root root = *root_of(solver, call->unit);
    if (builtin == BUILTIN_READS || builtin == BUILTIN_CALLS_BACK || builtin == BUILTIN_UPDATES)
        add_copy(solver, all, point_for_reading(solver, call->unit));
    switch (builtin) {
    case BUILTIN_ATTRIBUTES: get_attributes(solver, call); break;
    case BUILTIN_CALLS_BACK:
        add_call(solver, call,
                 add_filter(solver, add_new_load(solver, call, all, RAW(KEY_ANY)), ONLY_FUNCTIONS),
                 list_of_all(STRINGS), list_of_all(point_for_reading(solver, call->unit)));
        break;
    case BUILTIN_COPIES: add_copy(solver, all, COPIED); break;
    case BUILTIN_CREATE:
        add_call(solver, call, all, list_of_all(root.resumed), list_of_all(root.yielded));
        break;
    case BUILTIN_ESCAPES: add_copy(solver, all, ESCAPED); break;
    case BUILTIN_EXTREME:
        add_plain_event(solver, call, all, NAMED("__lt"));
        return_all(solver, call, all);
        break;
    case BUILTIN_GSUB: substitute(solver, call, argument(solver, call, 2)); break;
    case BUILTIN_PASSES: pass_on(solver, call, all); break;
    case BUILTIN_SHOWS: add_plain_event(solver, call, all, NAMED("__tostring")); break;
    case BUILTIN_UPDATES:
        add_store(solver, call, all, (struct key){KEY_ITEM, .point = STRINGS}, STRINGS);
        add_copy(solver, arguments_from(solver, call, 1), result(solver, call, 0));
        break;
    default: break;
    }
}

static void make_results(struct solver *solver, const struct operation *call,
                         const struct behaviour *behaviour) {
    uint32_t first = result(solver, call, 0);
    enum returns returns = behaviour->returns;
    if (returns == RETURNS_ANYTHING) return_all(solver, call, UNKNOWNS);
    if (returns == RETURNS_DATA || returns == RETURNS_ANYTHING)
        return_all(solver, call, point_with(solver, object_made_by(solver, call, O_DATA, NULL)));
    if (returns == RETURNS_STRINGS) return_all(solver, call, STRINGS);
    if (returns == RETURNS_SELF || returns == RETURNS_OBJECT)
        list_connect(solver, list_of_all(STRINGS), list_skip(call->results, 1));
    if (returns == RETURNS_SELF) add_copy(solver, argument(solver, call, 0), first);
    if (returns != RETURNS_OBJECT) return;
    uint32_t made = object_made_by(solver, call, O_INSTANCE, behaviour->makes);
    enum builtin builtin = behaviour->builtin;
    if (builtin == BUILTIN_CREATE || builtin == BUILTIN_NEWTRY || builtin == BUILTIN_PROTECT ||
        builtin == BUILTIN_PER_WORKER)
        object_at(solver, made)->point = argument(solver, call, 0);
    if (builtin == BUILTIN_COMMAND) object_at(solver, made)->point = argument(solver, call, 1);
    add_fact(solver, first, made);
    /* Its state, or what closes it, is among the other results. */
    if (strcmp(behaviour->makes, "<iterator>") == 0)
        return_all(solver, call, point_with(solver, made));
}

void call_builtin(struct solver *solver, const struct operation *call,
                  const struct behaviour *behaviour, uint32_t callee) {
    if (!behaviour) return;
    enum builtin builtin = behaviour->builtin;
    bool callee_matters = builtin >= BUILTIN_AT_HOME;
    if (!first_time(solver, MEMO_CALLED, call->index,
                    callee_matters ? hash_pair(callee, builtin) : key_of_pointer(behaviour)))
        return;
    struct root *root = root_of(solver, call->unit);
    if (behaviour->waits) root->verdict.marks |= MARK_WAITS;
    root->settings |= behaviour->uses;
    if (call->arguments.count || call->arguments.rest) solver->settings_changed |= behaviour->sets;

    if (builtin == BUILTIN_AT_HOME || builtin == BUILTIN_REACHES_ANYTHING ||
        builtin == BUILTIN_LOAD) {
        call_unknown(solver, call, builtin, callee);
        return;
    }
    if (builtin == BUILTIN_REQUIRE) {
        call_require(solver, call, callee);
        return;
    }
    if (call_on_table(solver, call, builtin) || call_for_control(solver, call, builtin, callee))
        return;
    if (builtin >= BUILTIN_ALL) call_scheduler(solver, call, builtin, callee);
    use_arguments(solver, call, builtin);
    make_results(solver, call, behaviour);
}
