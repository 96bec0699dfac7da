#include "host/job/activation.h"

#include "host/copy/copy.h"

#include <stdlib.h>

enum { MAX_SPARES = 16 };

static void forget_children(struct activation *activation) {
    while (activation->children.count > 0)
        shareable_release(&activation->children.items[--activation->children.count]->base);
}

void activation_reserve_child(lua_State *L, struct activation *activation) {
    if (activation->children.count < activation->children.capacity) return;
    uint32_t pending = 0;
    for (uint32_t i = 0; i < activation->children.count; i++) {
        struct job *child = activation->children.items[i];
        if (child->outcome == OUTCOME_NONE)
            activation->children.items[pending++] = child;
        else
            shareable_release(&child->base);
    }
    activation->children.count = pending;
    /* Room for as many again, which pay for the next pass. */
    vector_reserve(L, activation->children, pending + 1);
}

void activation_keep_children(struct activation *activation) {
    activation->children_stay |= activation->children.count > 0;
    forget_children(activation);
}

static int free_activation(lua_State *L) {
    struct activation *activation = lua_touserdata(L, 1);
    forget_children(activation);
    free(activation->children.items);
    activation_set_traceback(activation, NULL);
    activation->children.items = NULL;
    return 0;
}

static const struct box_type ACTIVATION_BOX = {free_activation, 1};

void activation_create(lua_State *L, struct state *state) {
    struct activation *activation = box_new(L, sizeof *activation, &ACTIVATION_BOX);
    activation->state = state;
    activation->interruptible.innermost = activation->thread = lua_newthread(L);
    lua_setiuservalue(L, -2, 1);
    activation->reference = luaL_ref(L, LUA_REGISTRYINDEX);
    activation_recycle(activation, true);
}

void activation_recycle(struct activation *activation, bool reusable) {
    struct state *state = activation->state;
    forget_children(activation);
    if (!reusable || state->activations->spare_count >= MAX_SPARES) {
        luaL_unref(state->vm.L, LUA_REGISTRYINDEX, activation->reference);
        return;
    }
    lua_settop(activation->thread, 0);
    activation->children_stay = false;
    activation->interruptible.raised_at = 0;
    activation->next_spare = state->activations->spares;
    state->activations->spares = activation;
    state->activations->spare_count++;
}

void activation_push_thread(lua_State *L, const struct activation *activation) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, activation->reference);
    lua_getiuservalue(L, -1, 1);
    lua_remove(L, -2);
}

struct parent_captures activation_parent_captures(const struct activation *activation) {
    struct job *job = activation->job;
    if (!activation->on_copy) return job->extra->parent_captures;
    return (struct parent_captures){job->captures, job->extra->pinned_group,
                                    activation->has_strings};
}

int parent_captures_push_copy(lua_State *L, struct parent_captures parent_captures) {
    if (!parent_captures.captures.snapshot) return 0;
    return copy_find(L, parent_captures.captures.snapshot, false) ? lua_gettop(L) : 0;
}

static int swap_strings(lua_State *L, bool applying) {
    const struct activation *activation = lua_touserdata(L, 1);
    if (copy_find(L, activation_parent_captures(activation).captures.snapshot, false))
        copy_swap_strings(L, 2, applying);
    return 0;
}

static int apply_strings(lua_State *L) {
    return swap_strings(L, true);
}

static int remove_strings(lua_State *L) {
    return swap_strings(L, false);
}

void activation_swap_strings(struct activation *activation, bool applying) {
    if (activation->has_strings)
        state_attempt(activation->state, applying ? apply_strings : remove_strings, activation,
                      "give a job the script's string methods");
}
