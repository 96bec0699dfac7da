/* The analysis from start to end, and what its facts mean for the snapshot. */
#include "host/analysis/solver.h"

#include "host/copy/identity.h"
#include "host/copy/library.h"
#include "host/copy/library_settings.h"
#include "host/copy/modules.h"

#include <stdlib.h>

/* ---- Guiding the packer ---- */

static void list_keys(struct solver *solver, uint32_t table) {
    const struct object *object = object_at(solver, table);
    for (uint32_t at = object->readers; at; at = solver->readers.items[at].next) {
        const struct key *key = &solver->operations.items[solver->readers.items[at].item].key;
        bool is_only_reader = at == object->readers && !solver->readers.items[at].next;
        if (key->selector == KEY_NAME && key->point &&
            (is_only_reader || first_time(solver, MEMO_KEY, table, identity_of_name(key->name))))
            vector_push(solver->L, solver->guide.keys, key->name);
    }
    if (!(object->flags & IS_METATABLE)) return;
    /* Lua reads these by itself. */
    vector_push(solver->L, solver->guide.keys, NAMED("__name").name);
    vector_push(solver->L, solver->guide.keys, NAMED("__metatable").name);
}

static enum usage usage_of(struct pack_guide *guide, int index, bool wants_keys) {
    struct solver *solver = (struct solver *)guide;
    uint32_t found = map_get(&solver->by_identity, identity_of_object(solver->L, index));
    unsigned flags = found ? object_at(solver, found)->flags : 0;
    if (wants_keys) guide->keys.count = 0;
    if (flags & IS_LIBRARY && solver->options.sets_up_worker) return USAGE_COPIED;
    if (!(flags & IS_USED)) return flags & IS_COPIED ? USAGE_COPIED : USAGE_NONE;
    if (flags & (IS_WHOLE | IS_COPIED | IS_WRITTEN) && !(flags & IS_GLOBALS)) return USAGE_WHOLE;
    if (wants_keys) list_keys(solver, found);
    return USAGE_FIELDS;
}

/* ---- Judging ---- */

/* What cannot cross must not be left where the script could read it. */
static void judge_kept(struct solver *solver, uint32_t point) {
    FOR_EACH_FACT(index, solver, point) {
        const struct object *object = object_at(solver, index);
        if (object->kind != O_INSTANCE || !object->maker || class_can_cross(object->class))
            continue;
        uint32_t maker = object->maker;
        lua_pushstring(solver->L, strchr("aeiou", object->class[1]) ? "an " : "a ");
        lua_pushlstring(solver->L, object->class + 1, strlen(object->class) - 2);
        lua_concat(solver->L, 2);
        keep_home(solver, maker, OBSTACLE_KEEPS, lua_tostring(solver->L, -1));
        lua_pop(solver->L, 1);
    }
}

/* An error is copied on its own, and so is a logged store, whatever other way their tables take. */
static void judge_stored(struct solver *solver) {
    FOR_EACH_FACT(index, solver, STORED) {
        const struct object object = *object_at(solver, index);
        if (!object.maker || object.kind == O_INSTANCE) continue;
        if (object.kind == O_NESTED || object.flags & IS_COPIED ||
            has_fact(solver, RETURNED, index))
            root_of(solver, object.maker)->verdict.marks |= MARK_WAITS;
        if (object.kind != O_DATA && has_fact(solver, RAISED, index))
            keep_home(solver, object.maker, OBSTACLE_KEEPS, "a table that it also raises");
    }
    FOR_EACH_FACT(index, solver, RAISED) {
        if (object_at(solver, index)->kind == O_NESTED)
            keep_home(solver, object_at(solver, index)->maker, OBSTACLE_KEEPS,
                      "a function in an error");
    }
}

static bool has_permissions_read(const struct solver *solver, uint32_t index) {
    const struct object *table = object_at(solver, index);
    if (!(table->flags & HAS_PERMISSIONS)) return false;
    bool read = table->flags & IS_WHOLE;
    for (uint32_t at = table->readers; at && !read; at = solver->readers.items[at].next)
        read = slice_is(solver->operations.items[solver->readers.items[at].item].key.name,
                        "permissions");
    return read;
}

static void judge_settings(struct solver *solver) {
    for (uint32_t index = 1; index < solver->objects.count; index++)
        if (has_permissions_read(solver, index)) solver->settings_changed |= SETTING_PERMISSIONS;
    for (uint32_t i = 0; i < solver->roots.count; i++)
        solver->summary.settings |= solver->roots.items[i].settings;
    unsigned changed =
        solver->settings_changed | library_changed_settings(solver->L, solver->summary.settings);
    for (uint32_t i = 0; i < solver->roots.count; i++) {
        struct root *root = &solver->roots.items[i];
        unsigned affecting = root->settings & changed;
        /* A worker can have its own seed, but not the script's files. */
        if (is_trusted(solver, root->unit))
            affecting &= solver->options.sets_up_worker ? 0 : SETTING_STREAMS;
        if (affecting)
            verdict_obstruct(solver, &root->verdict, OBSTACLE_SETTING,
                             library_setting_name(affecting));
    }
}

/* Whether the table on top, which is popped, differs from a worker's in what the jobs use. */
static bool has_own_functions(struct solver *solver, const char *library) {
    lua_State *L = solver->L;
    lua_pushvalue(L, -1);
    uint32_t table = object_of(solver);
    unsigned flags = object_at(solver, table)->flags;
    bool differs = lua_istable(L, -1) ? flags & IS_WRITTEN : !lua_isnil(L, -1);
    for (uint32_t at = object_at(solver, table)->readers; at && !differs;
         at = solver->readers.items[at].next) {
        const struct key *key = &solver->operations.items[solver->readers.items[at].item].key;
        if (key->selector == KEY_ANY || slice_is(key->name, "__eq"))
            differs = true; /* any field may matter, or its identity */
        else if (key->selector == KEY_NAME && !slice_is(key->name, "__index"))
            differs = !library_field_is_usual(L, -1, library, key->name);
    }
    lua_pop(L, 1);
    return differs;
}

static void judge_strings(struct solver *solver) {
    lua_State *L = solver->L;
    int top = lua_gettop(L);
    modules_push_strings(L);
    if (lua_isnil(L, -1)) lua_newtable(L); /* without the string library */
    lua_pushvalue(L, -1);
    uint32_t metatable = object_of(solver);
    lua_getfield(L, -1, "__index");
    bool differs = has_own_functions(solver, "string");
    lua_pushvalue(L, -1);
    if (has_own_functions(solver, "@strings") || differs) {
        object_at(solver, metatable)->flags |= IS_WHOLE;
        /* A unit with no code uses them only on behalf of one that has. */
        for (uint32_t unit = 1; unit < solver->units.count; unit++) {
            if (!unit_at(solver, unit)->code || !unit_at(solver, unit)->uses_strings) continue;
            lua_pushvalue(L, -1);
            link_to_code(solver, unit, NULL);
        }
    }
    lua_settop(L, top);
}

/* The globals of one name are one variable, which knows nothing of writes to their tables. */
static void judge_environments(struct solver *solver) {
    for (uint32_t index = 1; index < solver->objects.count; index++) {
        unsigned flags = object_at(solver, index)->flags;
        if (!(flags & IS_ENV) || !(flags & IS_USED) || flags & IS_GLOBALS) continue;
        verdict_obstruct(solver, &object_at(solver, index)->verdict, OBSTACLE_ENVIRONMENT, NULL);
        solver->summary.reaches_anything = true;
    }
}

static void pass_verdicts_to_callees(struct solver *solver) {
    for (uint32_t i = 1; i < solver->roots.count; i++) {
        const struct root *root = &solver->roots.items[i];
        if (solver->is_too_complex)
            keep_home(solver, root->unit, OBSTACLE_UNKNOWN_REACH, "more code than can be followed");
        FOR_EACH_FACT(callee, solver, root->callees) {
            struct verdict *verdict = &object_at(solver, callee)->verdict;
            uint16_t marks = verdict->marks | root->verdict.marks;
            if (!(verdict->marks & MARK_IMMOVABLE)) *verdict = root->verdict;
            verdict->marks = marks;
        }
    }
}

struct effects_summary effects_solve(struct solver *solver) {
    propagate(solver);
    judge_results(solver);
    if (!solver->options.script_ended || solver->has_hooks || solver->results_shared) {
        judge_kept(solver, RETURNED);
        judge_kept(solver, STORED);
    }
    judge_stored(solver);
    judge_settings(solver);
    if (solver->summary.uses_strings) judge_strings(solver);
    judge_environments(solver);
    pass_verdicts_to_callees(solver);
    return solver->summary;
}

/* ---- Marking ---- */

static uint64_t identity_of_node(const struct packer *packer, uint32_t index) {
    const struct node *node = snapshot_node(packer->snapshot, index);
    switch (node->kind) {
    case N_CONSTANT: return key_of_pointer(node->constants);
    case N_GLOBAL: {
        struct value name = node_values(packer->snapshot, index)[1];
        return identity_of_name(
            (struct slice){snapshot_string(packer->snapshot, name), name.length});
    }
    case N_CLOSURE:
    case N_NATIVE:
    case N_SHAREABLE: {
        lua_rawgeti(packer->L, packer->objects, index);
        uint64_t identity = identity_of_object(packer->L, -1);
        lua_pop(packer->L, 1);
        return identity;
    }
    default: return node->identity;
    }
}

static void mark_node(const struct solver *solver, struct snapshot *snapshot, uint32_t index,
                      uint32_t found) {
    const struct object *object = object_at(solver, found);
    struct node *node = snapshot_node(snapshot, index);
    struct verdict verdict = object->verdict;
    if (verdict.marks & MARK_CHANGING && object->flags & IS_TIED)
        verdict = (struct verdict){.marks = MARK_CHANGING | MARK_IMMOVABLE, OBSTACLE_STATE_AT_HOME};
    if (verdict.obstacle == OBSTACLE_METATABLE && !(object->flags & IS_USED)) return;
    if (verdict.marks == MARK_CHANGING && node->kind == N_TABLE && !node->marks &&
        !(object->flags & (IS_READ | IS_COPIED | IS_LIBRARY | IS_METATABLE)))
        verdict.marks = marks_for_stores(solver, found, snapshot, index);
    if (verdict.marks & ~node->marks & MARK_IMMOVABLE) {
        node->obstacle = verdict.obstacle;
        object_push(solver, verdict.detail);
        struct detail detail = {index, snapshot_scalar(solver->L, snapshot, -1)};
        if (verdict.detail) vector_push(solver->L, snapshot->details, detail);
        lua_pop(solver->L, 1);
    }
    node->marks |= verdict.marks;
}

void effects_mark(const struct solver *solver, const struct packer *packer) {
    for (uint32_t index = 1; index < packer->snapshot->nodes.count; index++) {
        if (snapshot_node(packer->snapshot, index)->kind == N_STUB) continue;
        uint64_t identity = identity_of_node(packer, index);
        uint32_t found = identity ? map_get(&solver->by_identity, identity) : 0;
        if (found) mark_node(solver, packer->snapshot, index, found);
    }
}

/* ---- Life ---- */

static int free_solver(lua_State *L) {
    struct solver *solver = lua_touserdata(L, 1);
    code_cache_free(&solver->codes);
    map_free(&solver->by_identity);
    map_free(&solver->known_facts);
    map_free(&solver->known_copies);
    map_free(&solver->memo);
    void *vectors[] = {solver->objects.items, solver->roots.items,     solver->units.items,
                       solver->points.items,  solver->facts.items,     solver->edges.items,
                       solver->readers.items, solver->values.items,    solver->operations.items,
                       solver->pending.items, solver->guide.keys.items};
    for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++) free(vectors[i]);
    *solver = (struct solver){0};
    return 0;
}

static const struct box_type SOLVER_BOX = {free_solver, 0};

struct solver *effects_begin(lua_State *L, const struct effects_options *options) {
    luaL_checkstack(L, 4 * LUA_MINSTACK, NULL);
    library_refresh(L);
    struct solver *solver = box_scoped(L, sizeof *solver, &SOLVER_BOX);
    lua_newtable(L);
    lua_newtable(L);
    *solver = (struct solver){
        .guide = {usage_of, .links = lua_absindex(L, -1), .trusting = options->trusting},
        .L = L,
        .lua_values = lua_absindex(L, -2),
        .options = *options,
        .summary.guide = &solver->guide,
        .sent = 1};
    /* Entry 0 of each means none; or, of units and roots, the analysis itself. */
    vector_push(L, solver->facts, (struct fact){0});
    vector_push(L, solver->edges, (struct edge){0});
    vector_push(L, solver->readers, (struct link){0});
    vector_push(L, solver->operations, (struct operation){0});
    vector_push(L, solver->units, (struct unit){0});
    vector_push(L, solver->roots, (struct root){.role = ROLE_SHARED});
    object_add(solver, (struct object){.kind = O_VARIABLE});
    object_add(solver, (struct object){.kind = O_UNKNOWN});
    object_add(solver, (struct object){.kind = O_STRING});
    object_add(solver, (struct object){.kind = O_INSTANCE, IS_USED, .class = "<task>"});
    for (int point = 0; point < FIXED_POINTS; point++) add_point(solver);
    add_fact(solver, STRINGS, THE_STRING);
    add_fact(solver, UNKNOWNS, THE_UNKNOWN);
    lua_pushliteral(L, "");
    lua_rawseti(L, solver->lua_values, THE_STRING);
    escape_begin(solver);
    solver->strings_are_custom = library_strings_are_custom(L);
    solver->summary.reaches_anything = library_has_type_metatables(L);

    static const char *const VITAL[] = {LUA_LOADED_TABLE, LUA_PRELOAD_TABLE};
    for (size_t i = 0; i < sizeof VITAL / sizeof *VITAL; i++) {
        lua_getfield(L, LUA_REGISTRYINDEX, VITAL[i]);
        uint32_t table = object_of(solver);
        object_at(solver, table)->flags |= IS_VITAL;
    }
    return solver;
}

void effects_add(struct solver *solver, enum role role) {
    uint32_t object = object_of(solver);
    solver->has_hooks |= role == ROLE_HOOK;
    if (role == ROLE_ESCAPED)
        add_fact(solver, ESCAPED, object);
    else
        root_for(solver, role, object);
}
