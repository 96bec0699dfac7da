#include "host/copy/constant.h"

#include "host/copy/identity.h"
#include "host/copy/pack.h"

static const char CONSTANTS = 0; /* table -> its copy, or true; weak keys */

void constant_adopt(lua_State *L, int index, int copy) {
    index = lua_absindex(L, index);
    lua_pushvalue(L, copy);
    set_weak_field(L, &CONSTANTS, index);
}

struct constant constant_find(lua_State *L, int index) {
    struct constant constant = {0};
    index = lua_absindex(L, index);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &CONSTANTS) != LUA_TNIL) {
        lua_pushvalue(L, index);
        constant.promised = lua_rawget(L, -2) != LUA_TNIL;
        const struct copy *copy = lua_touserdata(L, -1);
        /* A worker's tables can outlive their snapshot, and are then ordinary again. */
        if (copy && copy->snapshot && copy->snapshot->users > 0) {
            constant.node = copy_node_of(L, -1, identity_of_object(L, index));
            constant.snapshot = copy->snapshot;
        }
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return constant;
}

static bool is_plain_data(const struct snapshot *snapshot) {
    for (uint32_t node = 1; node < snapshot->nodes.count; node++) {
        enum node_kind kind = snapshot_node(snapshot, node)->kind;
        if (snapshot_node(snapshot, node)->marks & MARK_IMMOVABLE) return false;
        if (kind == N_TABLE ? node_values(snapshot, node)->tag != V_NIL
                            : kind != N_STRING && kind != N_CONSTANT)
            return false;
    }
    return true;
}

void constant_declare(lua_State *L, int index) {
    index = lua_absindex(L, index);
    if (constant_find(L, index).promised) return;
    struct packer *packer = pack_begin(L, PACK_VALUES, 0);
    const struct snapshot *snapshot = packer->snapshot;
    pack_value(packer, index);
    if (is_plain_data(snapshot)) {
        ((struct copy *)lua_touserdata(L, packer->copy))->constant = true;
        copy_keep(L, packer->copy, true);
        lua_pushvalue(L, packer->copy);
    } else {
        lua_pushboolean(L, true);
    }

    /* The promise covers data, and stops at functions: their variables are not the table's. */
    bool *covered = lua_newuserdatauv(L, snapshot->nodes.count, 0);
    for (uint32_t node = 1; node < snapshot->nodes.count; node++) {
        const struct node *table = snapshot_node(snapshot, node);
        covered[node] = table->kind == N_TABLE && (!table->parent || covered[table->parent]);
        if (!covered[node]) continue;
        lua_rawgeti(L, packer->objects, node);
        constant_adopt(L, -1, -3);
        lua_pop(L, 1);
    }
}
