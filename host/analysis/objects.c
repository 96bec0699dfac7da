/* What each Lua value is to the analysis. */
#include "host/analysis/solver.h"

#include "host/copy/constant.h"
#include "host/copy/identity.h"
#include "host/copy/library.h"

uint32_t object_add(struct solver *solver, struct object object) {
    allowance_spend(solver->L, solver->options.allowance, STEPS_PER_OBJECT);
    return vector_push(solver->L, solver->objects, object);
}

void object_push(const struct solver *solver, uint32_t object) {
    lua_rawgeti(solver->L, solver->lua_values, object);
}

bool object_is_task(const struct object *object) {
    return object->kind == O_INSTANCE && strcmp(object->class, "<task>") == 0;
}

/* `index` is that of its Lua value, or 0. */
static uint32_t find_or_add(struct solver *solver, uint64_t identity, struct object object,
                            int index) {
    uint32_t found = map_get(&solver->by_identity, identity);
    if (found) return found;
    uint32_t added = object_add(solver, object);
    *map_slot(solver->L, &solver->by_identity, identity) = added;
    if (!index) return added;
    lua_pushvalue(solver->L, index);
    lua_rawseti(solver->L, solver->lua_values, added);
    return added;
}

uint32_t object_of_variable(struct solver *solver, uint64_t identity) {
    return find_or_add(solver, identity, (struct object){.kind = O_VARIABLE}, 0);
}

uint32_t object_of_builtin(struct solver *solver, const struct behaviour *behaviour) {
    return find_or_add(solver, key_of_pointer(behaviour),
                       (struct object){.kind = O_BUILTIN, .behaviour = behaviour}, 0);
}

uint32_t object_made_by(struct solver *solver, const struct operation *operation,
                        enum object_kind kind, const char *class) {
    uint32_t *made = remembered(solver, MEMO_MADE, operation->index, key_of_pointer(class) + kind);
    if (*made) return *made;
    struct object object = {
        .kind = (uint8_t)kind, IS_WRITTEN, .maker = operation->unit, .class = class};
    return *made = object_add(solver, object);
}

uint32_t object_of_env(struct solver *solver, int index) {
    lua_State *L = solver->L;
    uint64_t identity = identity_of_env(L, index);
    uint32_t found = map_get(&solver->by_identity, identity);
    if (found) return found;
    lua_pushvalue(L, index);
    for (int i = 0; i < MAX_ENV_CHAIN && lua_istable(L, -1); i++) {
        lua_pushvalue(L, -1);
        uint32_t table = object_of(solver);
        object_at(solver, table)->flags |= IS_ENV;
        if (luaL_getmetafield(L, -1, "__index") == LUA_TNIL) lua_pushnil(L);
        lua_remove(L, -2);
    }
    lua_pop(L, 1);
    return find_or_add(solver, identity, (struct object){.kind = O_ENV}, index);
}

/* ---- Captured values, each on top of the stack ---- */

static struct object classify_function(const struct solver *solver, const char *name) {
    enum call_trait trait = CALL_AT_HOME;
    const struct shareable *owner = shareable_of_closure(solver->L, -1, &trait);
    struct object object = {.kind = O_BUILTIN, .behaviour = name ? library_behaviour(name) : NULL};
    if (!object.behaviour && !lua_iscfunction(solver->L, -1))
        return (struct object){.kind = O_CLOSURE};
    if (!object.behaviour) object.behaviour = known_call_trait(trait);
    if (owner != solver->options.scheduler) object.flags = IS_ELSEWHERE;
    return object;
}

static struct object classify_userdata(lua_State *L) {
    const char *class = NULL;
    int type = luaL_getmetafield(L, -1, "__name");
    if (type == LUA_TSTRING) class = known_class(lua_tostring(L, -1));
    if (type != LUA_TNIL) lua_pop(L, 1);
    return (struct object){class ? O_INSTANCE : O_OPAQUE, .class = class};
}

/* C code knows it by its address, which a copy does not have. */
static bool is_registered_metatable(lua_State *L) {
    int table = lua_gettop(L);
    lua_pushliteral(L, "__name");
    bool is = lua_rawget(L, table) == LUA_TSTRING && lua_rawget(L, LUA_REGISTRYINDEX) &&
              lua_rawequal(L, -1, table);
    lua_settop(L, table);
    return is;
}

static uint16_t flags_of_library(const char *name) {
    if (strcmp(name, LUA_GNAME) == 0) return IS_GLOBALS;
    return strcmp(name, "package") == 0 || strcmp(name, "string") == 0 || name[0] == '@' ? IS_VITAL
                                                                                         : 0;
}

static struct object classify(struct solver *solver) {
    lua_State *L = solver->L;
    const char *name = library_name(L, -1);
    if (name && *name == LIBRARY_VOUCHED) {
        solver->has_unread_module = true;
        return (struct object){.kind = O_OPAQUE, IS_LIBRARY};
    }
    struct object object = lua_istable(L, -1)      ? (struct object){.kind = O_TABLE}
                           : lua_isfunction(L, -1) ? classify_function(solver, name)
                                                   : classify_userdata(L);
    if (object.kind == O_TABLE && is_registered_metatable(L))
        object.verdict = (struct verdict){.marks = MARK_IMMOVABLE, OBSTACLE_METATABLE};
    if (name) object.flags |= IS_LIBRARY | flags_of_library(name);
    return object;
}

uint32_t object_of(struct solver *solver) {
    lua_State *L = solver->L;
    int type = lua_type(L, -1);
    uint32_t object = type == LUA_TSTRING ? THE_STRING : 0;
    if (is_object(type) && !(object = map_get(&solver->by_identity, identity_of_object(L, -1)))) {
        const struct snapshot *constants =
            type == LUA_TTABLE ? constant_find(L, -1).snapshot : NULL;
        object = constants ? find_or_add(solver, key_of_pointer(constants),
                                         (struct object){.kind = O_CONSTANT, IS_TIED}, 0)
                           : find_or_add(solver, identity_of_object(L, -1), classify(solver), -1);
    }
    lua_pop(L, 1);
    return object;
}

/* ---- Variables ---- */

void variable_read(struct solver *solver, uint32_t variable, uint32_t point) {
    struct object *object = object_at(solver, variable);
    if (object->point)
        add_copy(solver, object->point, point);
    else
        object->readers =
            vector_push(solver->L, solver->readers, (struct link){point, object->readers});
}

void variable_assign(struct solver *solver, uint32_t variable, uint32_t point) {
    struct object *object = object_at(solver, variable);
    if (!object->point) {
        object->point = add_point(solver);
        object->verdict.marks |= MARK_CHANGING;
        for (uint32_t at = object->readers; at; at = solver->readers.items[at].next)
            add_copy(solver, object->point, solver->readers.items[at].item);
    }
    add_copy(solver, point, object->point);
    add_copy(solver, point, STORED);
}

/* ---- Obstacles ---- */

void verdict_obstruct(struct solver *solver, struct verdict *verdict, enum obstacle obstacle,
                      const char *detail) {
    if (verdict->marks & MARK_IMMOVABLE) return;
    verdict->marks |= MARK_IMMOVABLE;
    verdict->obstacle = (uint8_t)obstacle;
    if (!detail) return;
    verdict->detail = solver->objects.count;
    lua_pushstring(solver->L, detail);
    lua_rawseti(solver->L, solver->lua_values, verdict->detail);
    object_add(solver, (struct object){.kind = O_STRING});
}

bool is_trusted(const struct solver *solver, uint32_t unit) {
    return solver->options.trusting || root_of(solver, unit)->role == ROLE_RESOURCE;
}

void keep_home(struct solver *solver, uint32_t unit, enum obstacle obstacle, const char *detail) {
    if (obstacle == OBSTACLE_UNKNOWN_REACH)
        solver->summary.reaches_anything = true;
    else if (obstacle == OBSTACLE_KEEPS ? solver->options.trusting : is_trusted(solver, unit))
        return;
    verdict_obstruct(solver, &root_of(solver, unit)->verdict, obstacle, detail);
}
