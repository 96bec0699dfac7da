/* Shows specs the bytecode reader, the copier and the decision, each alone. */
#include "host/analysis/plan.h"
#include "host/bytecode/code.h"
#include "host/copy/describe.h"
#include "host/copy/pack.h"
#include "host/copy/unpack.h"

static void set_integer(lua_State *L, const char *key, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, key);
}

static void set_slice(lua_State *L, uint32_t at, struct slice slice) {
    if (slice.bytes)
        lua_pushlstring(L, slice.bytes, slice.length);
    else
        lua_pushboolean(L, false);
    lua_rawseti(L, -2, at + 1);
}

static void push_instructions(lua_State *L, const struct prototype *prototype) {
    lua_newtable(L);
    for (int pc = 0; pc < prototype->instructions; pc++) {
        struct instruction i = bytecode_instruction(prototype, pc);
        lua_createtable(L, 0, 6);
        set_integer(L, "op", i.op);
        set_integer(L, "a", i.a);
        set_integer(L, "b", i.b);
        set_integer(L, "c", i.c);
        set_integer(L, "bx", i.bx);
        set_integer(L, "jump", i.jump);
        lua_rawseti(L, -2, pc + 1);
    }
}

/* Appends to the list on top, in the order of luac's listing. */
static void list_prototype(lua_State *L, const struct bytecode *bytecode, uint32_t index) {
    const struct prototype *prototype = &bytecode->prototypes.items[index];
    lua_newtable(L);
    set_integer(L, "line", prototype->line);
    set_integer(L, "parameters", prototype->parameters);
    set_integer(L, "vararg", prototype->vararg);
    set_integer(L, "registers", prototype->registers);
    set_integer(L, "children", prototype->children);
    push_instructions(L, prototype);
    lua_setfield(L, -2, "code");
    lua_newtable(L);
    for (uint32_t i = 0; i < prototype->constants; i++)
        set_slice(L, i, bytecode->constants.items[prototype->first_constant + i]);
    lua_setfield(L, -2, "constants");
    lua_newtable(L);
    for (uint32_t i = 0; i < prototype->upvalues; i++)
        set_slice(L, i, bytecode->upvalues.items[prototype->first_upvalue + i].name);
    lua_setfield(L, -2, "upvalues");
    lua_rawseti(L, -2, luaL_len(L, -2) + 1);
    for (uint32_t i = 0; i < prototype->children; i++)
        list_prototype(L, bytecode, prototype->first_child + i);
}

static int free_bytecode(lua_State *L) {
    bytecode_free(lua_touserdata(L, 1));
    return 0;
}

static const struct box_type BYTECODE_BOX = {free_bytecode, 0};

/* read(dump): its prototypes. */
static int probe_read(lua_State *L) {
    struct slice dump;
    dump.bytes = luaL_checklstring(L, 1, &dump.length);
    struct bytecode *bytecode = box_scoped(L, sizeof *bytecode, &BYTECODE_BOX);
    bytecode_read(L, bytecode, dump);
    lua_newtable(L);
    list_prototype(L, bytecode, 0);
    return 1;
}

/* flow(f): how many functions its graph has, and whether each upvalue is assigned. */
static int probe_flow(lua_State *L) {
    luaL_argexpected(L, lua_isfunction(L, 1) && !lua_iscfunction(L, 1), 1, "Lua function");
    const struct flow *flow = &code_of(L, 1)->flow;
    for (uint32_t i = 0; i < flow->operations.count; i++) {
        struct flow_operation each = flow->operations.items[i];
        uint32_t subjects = each.kind == FLOW_CLOSURE ? flow->functions.count : flow->points;
        if (each.subject >= subjects || (each.kind != FLOW_GUARD && each.value >= flow->points) ||
            each.arguments.first + each.arguments.count > flow->values.count)
            luaL_error(L, "an operation leads nowhere");
    }
    lua_pushinteger(L, flow->functions.count);
    lua_newtable(L);
    for (uint32_t i = 0; i < flow->upvalues.count; i++) {
        lua_pushboolean(L, flow->upvalues.items[i].assigned);
        lua_rawseti(L, -2, i + 1);
    }
    return 2;
}

/* copy(value): a copy made by way of a snapshot; or nil and what cannot move. */
static int probe_copy(lua_State *L) {
    lua_settop(L, 1);
    struct packer *packer = pack_begin(L, PACK_VALUES, 0);
    struct value root = pack_value(packer, 1);
    if (packer->first_immovable) {
        lua_pushnil(L);
        describe_variable(L, packer->snapshot, packer->first_immovable);
        describe_obstacle(L, packer->snapshot, packer->first_immovable);
        return 3;
    }
    vector_push(L, packer->snapshot->roots, root);
    return unpack_roots(L, packer->snapshot);
}

/* decide(functions [, live]): a verdict for each. */
static int probe_decide(lua_State *L) {
    static const char *const PLACEMENTS[] = {
        [PLACE_HOME] = "home", [PLACE_ANY] = "any", [PLACE_PINNED] = "pinned"};
    luaL_checktype(L, 1, LUA_TTABLE);
    struct plan_request request = {.count = (uint32_t)lua_rawlen(L, 1),
                                   .functions = 1,
                                   .rules = {lua_toboolean(L, 2), .may_log = true}};
    request.candidates = lua_newuserdatauv(L, request.count * sizeof(struct candidate), 0);
    for (uint32_t i = 0; i < request.count; i++) request.candidates[i] = (struct candidate){0};
    const struct snapshot *snapshot = plan_make(L, &request)->snapshot;
    lua_newtable(L);
    for (uint32_t i = 0; i < request.count; i++) {
        const struct candidate *verdict = &request.candidates[i];
        lua_newtable(L);
        set_integer(L, "group", verdict->group + 1);
        lua_pushstring(L, PLACEMENTS[verdict->placement]);
        lua_setfield(L, -2, "placement");
        plan_push_reason(L, snapshot, verdict, request.rules.live);
        lua_setfield(L, -2, "reason");
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

int luaopen_probe(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {{"read", probe_read},
                                         {"flow", probe_flow},
                                         {"copy", probe_copy},
                                         {"decide", probe_decide},
                                         {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
