#include "host/job/closure_template.h"

#include "host/bytecode/constancy.h"
#include "host/bytecode/lua_internals.h"
#include "host/job/job.h"
#include "host/job/job_name.h"

#include <stdlib.h>

/* Cutting reads bytecode, so each attempt doubles the wait for the next. */
enum { FIRST_PATIENCE = 32, MAX_PATIENCE = 4096 };

enum { MAX_STRING = 64 };

static unsigned bucket_of(const void *prototype) {
    return (unsigned)((uintptr_t)prototype * UINT64_C(0x9e3779b97f4a7c15) >> 32) % STENCIL_BUCKETS;
}

/* ---- Values: a number as it is in memory, a boolean as a byte, a string after its length ---- */

static enum keeping keeping_for(lua_State *L, int index) {
    switch (lua_type(L, index)) {
    case LUA_TNUMBER: return lua_isinteger(L, index) ? KEEP_INTEGER : KEEP_FLOAT;
    case LUA_TBOOLEAN: return KEEP_BOOLEAN;
    case LUA_TSTRING: return lua_rawlen(L, index) <= MAX_STRING ? KEEP_STRING : KEEP_SHARED;
    default: return KEEP_SHARED;
    }
}

static bool append(struct stencil_values *values, const void *bytes, size_t size) {
    if (values->size + size > sizeof values->bytes) return false;
    memcpy(values->bytes + values->size, bytes, size);
    values->size += size;
    return true;
}

/* Pops a boolean or a string. */
static bool append_top(lua_State *L, struct stencil_values *values, enum keeping keeping) {
    bool appended = keeping_for(L, -1) == keeping;
    if (appended && keeping == KEEP_BOOLEAN) {
        appended = append(values, &(char){(char)lua_toboolean(L, -1)}, 1);
    } else if (appended) {
        size_t length;
        const char *bytes = lua_tolstring(L, -1, &length);
        appended = append(values, &(char){(char)length}, 1) && append(values, bytes, length);
    }
    lua_pop(L, 1);
    return appended;
}

/* Returns where the next value starts. */
static const char *push_value(lua_State *L, const char *at, enum keeping keeping) {
    if (keeping == KEEP_INTEGER) {
        lua_pushinteger(L, *(lua_Integer *)memcpy(&(lua_Integer){0}, at, sizeof(lua_Integer)));
        return at + sizeof(lua_Integer);
    }
    if (keeping == KEEP_FLOAT) {
        lua_pushnumber(L, *(lua_Number *)memcpy(&(lua_Number){0}, at, sizeof(lua_Number)));
        return at + sizeof(lua_Number);
    }
    if (keeping == KEEP_BOOLEAN) {
        lua_pushboolean(L, *at);
        return at + 1;
    }
    lua_pushlstring(L, at + 1, (size_t)*at);
    return at + 1 + *at;
}

static bool fits(lua_State *L, const struct stencil *stencil, int function,
                 struct stencil_values *values) {
    const void *const *variables = variables_of(L, function);
    lua_Integer integer;
    lua_Number number;
    bool fitting = true;
    values->size = 0;
    for (uint32_t i = 0; fitting && i < stencil->upvalues; i++) {
        enum keeping keeping = stencil->upvalue[i].keeping;
        if (keeping == KEEP_SHARED)
            fitting = variables[i] == stencil->upvalue[i].variable;
        else if (keeping == KEEP_INTEGER)
            fitting = variable_read_integer(variables[i], &integer) &&
                      append(values, &integer, sizeof integer);
        else if (keeping == KEEP_FLOAT)
            fitting = variable_read_float(variables[i], &number) &&
                      append(values, &number, sizeof number);
        else
            fitting = lua_getupvalue(L, function, (int)i + 1) && append_top(L, values, keeping);
    }
    return fitting;
}

/* ---- Stamping ---- */

void stencils_open(lua_State *L, struct stencils *stencils) {
    stencils->spare = lua_newthread(L);
    luaL_ref(L, LUA_REGISTRYINDEX);
    stencils_forget(stencils);
}

void stencils_forget(struct stencils *stencils) {
    lua_settop(stencils->spare, 0);
    stencils->witness = stencils->using = NULL;
}

static void push_blank(lua_State *L, const struct stencil *stencil, int witness) {
    code_push_factory(L, stencil->code);
    lua_call(L, 0, 1);
    for (int n = 1; n <= (int)stencil->upvalues; n++)
        if (stencil->upvalue[n - 1].keeping == KEEP_SHARED) lua_upvaluejoin(L, -1, n, witness, n);
}

static void keep_as_spare(lua_State *L, struct stencils *stencils, int witness) {
    stencils_forget(stencils);
    stencils->witness = lua_topointer(L, witness);
    lua_pushvalue(L, witness);
    lua_pushvalue(L, -2);
    lua_xmove(L, stencils->spare, 2);
}

void stencil_stamp(lua_State *L, struct stencils *stencils, const struct job *job, int index) {
    const struct stencil *stencil = job->stencil;
    if (stencil->own == 0) return;
    if (!stencils->using && stencils->witness == lua_topointer(L, index)) {
        lua_pushvalue(stencils->spare, -1);
        lua_xmove(stencils->spare, L, 1);
        stencils->using = job;
    } else {
        push_blank(L, stencil, index);
        /* A function inside it could keep one run's values for later. */
        if (stencil->code->bytecode.prototypes.count == 1) {
            keep_as_spare(L, stencils, index);
            stencils->using = job;
        }
    }
    const char *at = (const char *)job->tail;
    for (int n = 1; n <= (int)stencil->upvalues; n++) {
        if (stencil->upvalue[n - 1].keeping == KEEP_SHARED) continue;
        at = push_value(L, at, stencil->upvalue[n - 1].keeping);
        lua_setupvalue(L, -2, n);
    }
    lua_replace(L, index);
}

/* ---- Life ---- */

static void free_stencil(lua_State *L, struct stencil *stencil) {
    if (L) {
        luaL_unref(L, LUA_REGISTRYINDEX, stencil->witness);
        luaL_unref(L, LUA_REGISTRYINDEX, stencil->name_value);
    }
    text_release(stencil->name);
    code_release(stencil->code);
    free(stencil);
}

/* Where the prototype's stencil is linked, or else the end of its bucket. */
static struct stencil **link_for(struct stencils *stencils, const void *prototype) {
    struct stencil **link = &stencils->buckets[bucket_of(prototype)].first;
    while (*link && (*link)->prototype != prototype) link = &(*link)->next;
    return link;
}

/* The stencil there, if any, takes no more jobs, and goes with its last. */
static void retire(lua_State *L, struct stencil **link) {
    struct stencil *stencil = *link;
    if (!stencil) return;
    *link = stencil->next;
    if (stencil->jobs == 0) free_stencil(L, stencil);
}

void stencil_release(lua_State *L, struct stencils *stencils, struct stencil *stencil) {
    if (--stencil->jobs > 0) return;
    struct stencil **link = link_for(stencils, stencil->prototype);
    if (*link == stencil) *link = stencil->next;
    if (L) stencils_forget(stencils);
    free_stencil(L, stencil);
}

void stencils_free(struct stencils *stencils) {
    for (int i = 0; i < STENCIL_BUCKETS; i++)
        while (stencils->buckets[i].first) retire(NULL, &stencils->buckets[i].first);
}

void stencil_adopt(struct stencil *stencil, struct job *job) {
    stencil->jobs++;
    job->stencil = stencil;
    job->wants_handle = stencil->code->reads_first;
}

static struct stencil *cut(lua_State *L, struct state *state, int function) {
    struct code *code = code_of(L, function);
    uint32_t upvalues = code->flow.upvalues.count;
    if (upvalues >= MAX_UPVALUES) return NULL;
    bool constant[MAX_UPVALUES];
    constancy_find(L, function, constant);
    struct text *name = naming_push_default(L, &state->names, function);

    struct stencil **link = link_for(&state->stencils, prototype_of(L, function));
    retire(L, link);
    struct stencil *stencil = allocate(L, sizeof *stencil + upvalues * sizeof *stencil->upvalue);
    *stencil = (struct stencil){.next = *link,
                                .code = code,
                                .name = text_retain(name),
                                .call_line = naming_call_line(L),
                                .witness = LUA_NOREF,
                                .name_value = LUA_NOREF,
                                .upvalues = upvalues};
    code_retain(code);
    *link = stencil;
    for (uint32_t i = 0; i < upvalues; i++, lua_pop(L, 1)) {
        lua_getupvalue(L, function, (int)i + 1);
        stencil->upvalue[i].keeping = constant[i] ? keeping_for(L, -1) : KEEP_SHARED;
        stencil->upvalue[i].variable = lua_upvalueid(L, function, (int)i + 1);
        stencil->own += stencil->upvalue[i].keeping != KEEP_SHARED;
    }
    stencil->name_value = luaL_ref(L, LUA_REGISTRYINDEX);
    lua_pushvalue(L, function);
    stencil->witness = luaL_ref(L, LUA_REGISTRYINDEX);
    /* Only now, since the address means that prototype for as long as the witness lives. */
    stencil->prototype = prototype_of(L, function);
    return stencil;
}

static bool is_lua_function(lua_State *L, int index) {
    return lua_type(L, index) == LUA_TFUNCTION && !lua_iscfunction(L, index);
}

struct stencil *stencil_find(lua_State *L, struct stencils *stencils, int function,
                             struct stencil_values *values) {
    struct stencil *stencil =
        is_lua_function(L, function) ? *link_for(stencils, prototype_of(L, function)) : NULL;
    return stencil && fits(L, stencil, function, values) ? stencil : NULL;
}

struct stencil *stencil_consider(lua_State *L, struct state *state, int function,
                                 struct stencil_values *values) {
    if (!is_lua_function(L, function)) return NULL;
    const void *prototype = prototype_of(L, function);
    struct bucket *bucket = &state->stencils.buckets[bucket_of(prototype)];
    if (++bucket->misses < bucket->patience + FIRST_PATIENCE) return NULL;
    bucket->misses = 0;
    if (bucket->patience < MAX_PATIENCE) bucket->patience += bucket->patience + FIRST_PATIENCE;
    struct stencil *stencil = cut(L, state, function);
    if (!stencil || fits(L, stencil, function, values)) return stencil;
    retire(L, link_for(&state->stencils, prototype));
    return NULL;
}
