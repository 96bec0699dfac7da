/* Where the arguments and results of a call go, for each thing that may be called. */
#include "host/analysis/solver.h"

#include "host/copy/required_modules.h"

static uint32_t argument(const struct effects *effects, const struct site *site, uint32_t n) {
    return unit_at(effects, site->unit)->base +
           (n < site->count ? site->arguments[n].point : FLOW_NOTHING);
}

static struct slice constant_argument(const struct site *site, uint32_t n) {
    return n < site->count ? site->arguments[n].constant : (struct slice){0};
}

static void use_argument(struct effects *effects, const struct site *site, uint32_t n,
                         enum flow_use use, uint32_t to) {
    add_edge(effects, site->unit, use, argument(effects, site, n), to);
}

static void escape_arguments(struct effects *effects, const struct site *site, uint32_t first) {
    for (uint32_t n = first; n < site->count; n++) use_argument(effects, site, n, FLOW_ESCAPE, 0);
}

/* A point whose every object escapes. */
static uint32_t new_drain(struct effects *effects, uint32_t unit) {
    uint32_t point = add_point(effects);
    add_edge(effects, unit, FLOW_ESCAPE, point, 0);
    return point;
}

static void escape_items(struct effects *effects, const struct site *site, uint32_t n) {
    use_argument(effects, site, n, FLOW_ITEM, new_drain(effects, site->unit));
}

static void return_unknown(struct effects *effects, const struct site *site) {
    for (int n = 0; n < FLOW_RESULTS; n++) add_fact(effects, site->results[n], THE_UNKNOWN);
}

/* ---- Lua functions ---- */

/* Its points are ours, not the unit's own. */
static struct flow_function enter(struct effects *effects, uint32_t index) {
    if (object_at(effects, index)->kind == O_CLOSURE && !object_at(effects, index)->active) {
        object_at(effects, index)->active = true;
        object_push(effects, index);
        uint32_t unit = activate(effects, -1);
        object_at(effects, index)->unit = unit;
        lua_pop(effects->L, 1);
    }
    const struct object *object = object_at(effects, index);
    const struct unit *unit = unit_at(effects, object->unit);
    struct flow_function function = unit->code->flow.functions.items[object->function];
    function.first_parameter += unit->base;
    function.returns += unit->base;
    return function;
}

void call_from_anywhere(struct effects *effects, uint32_t index) {
    struct flow_function function = enter(effects, index);
    if (!map_add(effects->L, &effects->bound_sites, key_of_indexes(0, function.returns))) return;
    for (uint32_t n = 0; n < function.parameters; n++)
        add_fact(effects, function.first_parameter + n, THE_UNKNOWN);
    for (uint32_t n = 0; n < FLOW_RESULTS; n++)
        add_edge(effects, object_at(effects, index)->unit, FLOW_ESCAPE, function.returns + n, 0);
}

void call_metamethod(struct effects *effects, uint32_t index, uint32_t table) {
    object_escape(effects, table, NO_UNIT);
    if (object_at(effects, index)->kind != O_CLOSURE) return;
    call_from_anywhere(effects, index);
    struct flow_function function = enter(effects, index);
    if (function.parameters > 0) add_fact(effects, function.first_parameter, table);
}

/* The site's arguments go to the parameters from `first` on. */
static void call_function(struct effects *effects, uint32_t site_index, uint32_t callee,
                          uint32_t first) {
    struct flow_function function = enter(effects, callee);
    if (!map_add(effects->L, &effects->bound_sites,
                 key_of_indexes(site_index + 1, function.returns + first)))
        return;
    struct site site = effects->sites.items[site_index];
    for (uint32_t n = 0; first + n < function.parameters; n++) {
        uint32_t parameter = function.first_parameter + first + n;
        use_argument(effects, &site, n, FLOW_COPY, parameter);
        /* The last argument may have been a call, with more results than we follow. */
        if (n >= site.count) add_fact(effects, parameter, THE_UNKNOWN);
    }
    for (int n = 0; n < FLOW_RESULTS; n++)
        add_edge(effects, site.unit, FLOW_COPY, function.returns + n, site.results[n]);

    /* A library's hidden state differs from one Lua state to the next, so it proves nothing. */
    bool trusted = unit_at(effects, object_at(effects, callee)->unit)->trusted;
    escape_arguments(effects, &site, trusted ? 0 : function.parameters);
    if (trusted) return_unknown(effects, &site);
}

/* The arguments escape besides. They are not followed into a library, where all its classes share
 * one constructor, and what any of them did would count against all. */
static void call_table(struct effects *effects, uint32_t site, uint32_t table) {
    object_push(effects, table);
    if (luaL_getmetafield(effects->L, -1, "__call") != LUA_TNIL) {
        uint32_t handler = object_of(effects, -1);
        call_metamethod(effects, handler, table);
        struct object object = *object_at(effects, handler);
        if (object.kind == O_CLOSURE && !unit_at(effects, object.unit)->trusted)
            call_function(effects, site, handler, 1);
        lua_pop(effects->L, 1);
    }
    lua_pop(effects->L, 1);
}

/* ---- Builtins ---- */

void judge_call(struct effects *effects, enum builtin builtin, uint16_t *marks, uint8_t *obstacle) {
    if (builtin == BUILTIN_WAITS) *marks |= MARK_WAITS;
    if (builtin != BUILTIN_AT_HOME && builtin != BUILTIN_REACHES_ANYTHING) return;
    *marks |= MARK_IMMOVABLE;
    *obstacle = builtin == BUILTIN_AT_HOME ? OBSTACLE_CALL : OBSTACLE_UNKNOWN_REACH;
    if (builtin == BUILTIN_REACHES_ANYTHING) effects->summary.reaches_anything = true;
}

void judge_unit(struct effects *effects, uint32_t index, enum builtin builtin) {
    struct unit *unit = unit_at(effects, index);
    if (!unit->trusted) judge_call(effects, builtin, &unit->marks, &unit->obstacle);
}

/* pcall(f, ...) is f(...) with its results moved along. */
static void call_protected(struct effects *effects, const struct site *site, uint32_t skipped) {
    if (site->count < skipped) {
        escape_arguments(effects, site, 0); /* its last was a call, which gave the rest */
        return_unknown(effects, site);
        return;
    }
    struct site inner = {site->unit,
                         site->arguments + skipped,
                         site->count - skipped,
                         {site->results[1], new_drain(effects, site->unit)},
                         0};
    uint32_t index = vector_push(effects->L, effects->sites, inner);
    use_argument(effects, site, 0, FLOW_CALL, index);
    add_fact(effects, site->results[1], THE_UNKNOWN); /* the error */
}

/* Pushes package.loaded[name]. */
static int push_loaded(lua_State *L, struct slice name) {
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_pushlstring(L, name.bytes, name.length);
    int type = lua_rawget(L, -2);
    lua_remove(L, -2);
    return type;
}

static void call_require(struct effects *effects, const struct site *site) {
    lua_State *L = effects->L;
    struct slice name = constant_argument(site, 0);
    if (!name.bytes || unit_at(effects, site->unit)->trusted) {
        judge_unit(effects, site->unit, BUILTIN_REACHES_ANYTHING);
        return_unknown(effects, site);
        return;
    }
    object_push(effects, unit_at(effects, site->unit)->closure);
    if (requirements_add(L, -1, name)) effects->summary.new_requirement = true;
    if (push_loaded(L, name) == LUA_TNIL) {
        lua_pushlstring(L, name.bytes, name.length);
        lua_pushboolean(L, true);
        lua_rawset(L, effects->summary.missing_modules);
        judge_unit(effects, site->unit, BUILTIN_AT_HOME);
        return_unknown(effects, site);
    }
    add_fact(effects, site->results[0], object_of(effects, -1));
    lua_pop(L, 2);
}

static void call_redirect(struct effects *effects, const struct site *site) {
    if (site->count == 0 || unit_at(effects, site->unit)->trusted) return;
    push_loaded(effects->L, (struct slice){"io", 2});
    uint32_t io = object_of(effects, -1);
    if (io) object_at(effects, io)->marks |= MARK_CHANGING;
    lua_pop(effects->L, 1);
}

/* A table with __pairs has escaped already, and makes the loop's variables unknown. */
static void call_iterator(struct effects *effects, const struct site *site, enum builtin builtin) {
    if (builtin == BUILTIN_NEXT) use_argument(effects, site, 0, FLOW_KEYS, site->results[0]);
    use_argument(effects, site, 0, builtin == BUILTIN_NEXT ? FLOW_VALUES : FLOW_ITEM,
                 site->results[1]);
}

static void call_rawget(struct effects *effects, const struct site *site) {
    struct slice key = constant_argument(site, 1);
    add_flow_edge(effects, site->unit,
                  (struct flow_edge){key.bytes ? FLOW_FIELD : FLOW_VALUES,
                                     argument(effects, site, 0), site->results[0], key});
}

/* table.insert(t, [n,] value) and rawset(t, key, value). */
static void call_store(struct effects *effects, const struct site *site) {
    use_argument(effects, site, 0, FLOW_STORE, 0);
    struct slice key = site->count == 3 ? constant_argument(site, 1) : (struct slice){0};
    add_flow_edge(effects, site->unit,
                  (struct flow_edge){FLOW_PUT, argument(effects, site, 0),
                                     argument(effects, site, site->count - 1), key});
}

static void call_get(struct effects *effects, const struct site *site) {
    return_unknown(effects, site);
    for (int n = 0; n < FLOW_RESULTS; n++) add_fact(effects, site->results[n], THE_RESULT);
}

static void call_builtin(struct effects *effects, const struct site *site, enum builtin builtin) {
    switch (builtin) {
    case BUILTIN_TYPE:
    case BUILTIN_READS: return_unknown(effects, site); return;
    case BUILTIN_ASSERT:
        use_argument(effects, site, 0, FLOW_COPY, site->results[0]);
        add_fact(effects, site->results[1], THE_UNKNOWN);
        escape_arguments(effects, site, 1);
        return;
    case BUILTIN_PAIRS:
    case BUILTIN_IPAIRS:
        add_fact(effects, site->results[0], builtin == BUILTIN_PAIRS ? THE_NEXT : THE_NEXT_ITEM);
        use_argument(effects, site, 0, FLOW_COPY, site->results[1]);
        return;
    case BUILTIN_NEXT:
    case BUILTIN_NEXT_ITEM: call_iterator(effects, site, builtin); return;
    case BUILTIN_RAWGET: call_rawget(effects, site); return;
    case BUILTIN_GET: call_get(effects, site); return;
    case BUILTIN_PCALL: call_protected(effects, site, 1); return;
    case BUILTIN_XPCALL:
        use_argument(effects, site, 1, FLOW_ESCAPE, 0);
        call_protected(effects, site, 2);
        return;
    case BUILTIN_REQUIRE: call_require(effects, site); return;

    case BUILTIN_SELECT:
        for (uint32_t n = 1; n < site->count; n++)
            use_argument(effects, site, n, FLOW_COPY, site->results[0]);
        break;
    case BUILTIN_UNPACK:
        for (int n = 0; n < FLOW_RESULTS; n++)
            use_argument(effects, site, 0, FLOW_ITEM, site->results[n]);
        escape_items(effects, site, 0);
        break;
    case BUILTIN_STORES: call_store(effects, site); break;
    case BUILTIN_REMOVE:
        use_argument(effects, site, 0, FLOW_STORE, 0);
        use_argument(effects, site, 0, FLOW_ITEM, site->results[0]);
        break;
    case BUILTIN_SORT:
        use_argument(effects, site, 0, FLOW_STORE, 0);
        escape_items(effects, site, 0);
        break;
    case BUILTIN_MOVE:
        use_argument(effects, site, site->count > 4 ? 4 : 0, FLOW_STORE, 0);
        escape_arguments(effects, site, 0);
        break;
    case BUILTIN_SETMETATABLE:
        use_argument(effects, site, 0, FLOW_STORE, 0);
        use_argument(effects, site, 0, FLOW_COPY, site->results[0]);
        use_argument(effects, site, 0, FLOW_ESCAPE, 0);
        access_inherit(effects, site->unit, argument(effects, site, 0), argument(effects, site, 1));
        break;
    case BUILTIN_REDIRECTS: call_redirect(effects, site); break;
    default:
        judge_unit(effects, site->unit, builtin);
        use_argument(effects, site, 0, FLOW_ESCAPE, 0);
    }
    escape_arguments(effects, site, 1);
    return_unknown(effects, site);
}

void call_object(struct effects *effects, uint32_t site_index, uint32_t callee) {
    struct site site = effects->sites.items[site_index];
    struct object object = *object_at(effects, callee);
    enum builtin builtin = object.kind == O_BUILTIN ? object.builtin : BUILTIN_UNKNOWN;
    enum flow_use narrowing = builtin == BUILTIN_TYPE ? FLOW_NON_TABLE : FLOW_COPY;
    if (site.narrowed &&
        map_add(effects->L, &effects->slots, key_of_indexes(site.narrowed, narrowing)))
        use_argument(effects, &site, 0, narrowing, site.narrowed);
    if (object.kind == O_CLOSURE || object.kind == O_NESTED) {
        call_function(effects, site_index, callee, 0);
        return;
    }
    if (object.kind == O_TABLE) call_table(effects, site_index, callee);
    if (map_add(effects->L, &effects->bound_sites, hash_pair(site_index, builtin)))
        call_builtin(effects, &site, builtin);
}
