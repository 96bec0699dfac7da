#include "host/api/shared_value.h"

#include "host/copy/describe.h"
#include "host/copy/library.h"
#include "host/copy/pack.h"
#include "host/copy/unpack.h"
#include "host/job/host.h"

/* Only under the command, which reloads, does anything outlive its host. */
static bool is_tied_to(const struct host *host, const struct snapshot *snapshot) {
    for (uint32_t i = 1; i < snapshot->nodes.count; i++) {
        const struct node *node = snapshot_node(snapshot, i);
        if (node->kind == N_SHAREABLE &&
            !(host->setup.stores && node->shareable->type->survives_reload))
            return true;
        if (node->kind == N_CONSTANT && is_tied_to(host, node->constants)) return true;
    }
    return false;
}

struct shared_value shared_value_of(struct call call, int index) {
    lua_State *L = call.L;
    int type = lua_type(L, index);
    if (type == LUA_TSTRING && lua_rawlen(L, index) <= UINT16_MAX)
        return (struct shared_value){.text = text_new(L, index)};
    if (!is_object(type) && type != LUA_TSTRING)
        return (struct shared_value){.scalar = snapshot_scalar(L, NULL, index)};
    struct packer *packer = pack_begin(L, PACK_VALUES, 0);
    packer->gives_up = true;
    struct value root = pack_value(packer, index);
    if (packer->first_immovable) {
        describe_variable(L, packer->snapshot, packer->first_immovable);
        describe_obstacle(L, packer->snapshot, packer->first_immovable);
        call_error(call, "%s %s, which cannot be shared", lua_tostring(L, -2), lua_tostring(L, -1));
    }
    vector_push(L, packer->snapshot->roots, root);
    const struct host *host = state_of(L)->host;
    if (!is_tied_to(host, packer->snapshot)) host = NULL;
    return (struct shared_value){.snapshot = pack_take(packer), .host = host};
}

void shared_value_push(lua_State *L, const struct shared_value *value) {
    if (value->text)
        text_push(L, value->text);
    else if (value->snapshot && (!value->host || value->host == state_of(L)->host))
        unpack_roots(L, value->snapshot);
    else
        snapshot_push_scalar(L, NULL, value->scalar);
}

void shared_value_retain(const struct shared_value *value) {
    text_retain(value->text);
    snapshot_retain(value->snapshot);
}

void shared_value_release(struct shared_value *value) {
    text_release(value->text);
    snapshot_release(value->snapshot);
    *value = (struct shared_value){0};
}
