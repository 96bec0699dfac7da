#include "host/job/closure_template.h"

#include "host/bytecode/constancy.h"
#include "host/bytecode/lua_internals.h"
#include "host/job/job.h"

#include <stdlib.h>

/* Making one reads bytecode, so each attempt doubles the wait for the next. */
enum { FIRST_BACKOFF = 32, MAX_BACKOFF = 4096 };

enum { MAX_STRING = 64 };

static unsigned bucket_of(const void *prototype) {
    return (unsigned)((uintptr_t)prototype * UINT64_C(0x9e3779b97f4a7c15) >> 32) % TEMPLATE_BUCKETS;
}

/* ---- Values: a number as it is in memory, a boolean as a byte, a string after its length ---- */

static enum storage storage_for(lua_State *L, int index) {
    switch (lua_type(L, index)) {
    case LUA_TNUMBER: return lua_isinteger(L, index) ? KEEP_INTEGER : KEEP_FLOAT;
    case LUA_TBOOLEAN: return KEEP_BOOLEAN;
    case LUA_TSTRING: return lua_rawlen(L, index) <= MAX_STRING ? KEEP_STRING : KEEP_SHARED;
    default: return KEEP_SHARED;
    }
}

static bool append(struct template_values *values, const void *bytes, size_t size) {
    if (values->size + size > sizeof values->bytes) return false;
    memcpy(values->bytes + values->size, bytes, size);
    values->size += size;
    return true;
}

/* Pops the value. False if it is of another type, or there is no room. */
static bool append_top(lua_State *L, struct template_values *values, enum storage storage) {
    bool appended = storage_for(L, -1) == storage;
    if (appended && storage == KEEP_INTEGER) {
        appended = append(values, &(lua_Integer){lua_tointeger(L, -1)}, sizeof(lua_Integer));
    } else if (appended && storage == KEEP_FLOAT) {
        appended = append(values, &(lua_Number){lua_tonumber(L, -1)}, sizeof(lua_Number));
    } else if (appended && storage == KEEP_BOOLEAN) {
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
static const char *push_value(lua_State *L, const char *at, enum storage storage) {
    if (storage == KEEP_INTEGER) {
        lua_pushinteger(L, *(lua_Integer *)memcpy(&(lua_Integer){0}, at, sizeof(lua_Integer)));
        return at + sizeof(lua_Integer);
    }
    if (storage == KEEP_FLOAT) {
        lua_pushnumber(L, *(lua_Number *)memcpy(&(lua_Number){0}, at, sizeof(lua_Number)));
        return at + sizeof(lua_Number);
    }
    if (storage == KEEP_BOOLEAN) {
        lua_pushboolean(L, *at);
        return at + 1;
    }
    lua_pushlstring(L, at + 1, (size_t)*at);
    return at + 1 + *at;
}

static bool fits(lua_State *L, const struct closure_template *closure_template, int function,
                 struct template_values *values) {
    bool fitting = true;
    values->size = 0;
    for (int n = 1; fitting && n <= (int)closure_template->upvalues; n++) {
        enum storage storage = closure_template->upvalue[n - 1].storage;
        fitting = storage == KEEP_SHARED
                      ? lua_upvalueid(L, function, n) == closure_template->upvalue[n - 1].variable
                      : lua_getupvalue(L, function, n) && append_top(L, values, storage);
    }
    return fitting;
}

/* ---- Instantiating ---- */

void templates_open(lua_State *L, struct templates *templates) {
    templates->spare = new_anchored_thread(L);
    templates_forget(templates);
}

void templates_forget(struct templates *templates) {
    lua_settop(templates->spare, 0);
    templates->sample = templates->using = NULL;
}

static void push_blank(lua_State *L, const struct closure_template *closure_template, int sample) {
    code_push_factory(L, closure_template->code);
    lua_call(L, 0, 1);
    for (int n = 1; n <= (int)closure_template->upvalues; n++)
        if (closure_template->upvalue[n - 1].storage == KEEP_SHARED)
            lua_upvaluejoin(L, -1, n, sample, n);
}

static void keep_as_spare(lua_State *L, struct templates *templates, int sample) {
    templates_forget(templates);
    templates->sample = lua_topointer(L, sample);
    lua_pushvalue(L, sample);
    lua_pushvalue(L, -2);
    lua_xmove(L, templates->spare, 2);
}

void template_instantiate(lua_State *L, struct templates *templates, const struct job *job,
                          int index) {
    const struct closure_template *closure_template = job->closure_template;
    if (closure_template->own == 0) return;
    if (!templates->using && templates->sample == lua_topointer(L, index)) {
        lua_pushvalue(templates->spare, -1);
        lua_xmove(templates->spare, L, 1);
        templates->using = job;
    } else {
        push_blank(L, closure_template, index);
        /* A function inside it could keep one run's values for later. */
        if (closure_template->code->bytecode.prototypes.count == 1) {
            keep_as_spare(L, templates, index);
            templates->using = job;
        }
    }
    const char *at = (const char *)job->tail;
    for (int n = 1; n <= (int)closure_template->upvalues; n++) {
        if (closure_template->upvalue[n - 1].storage == KEEP_SHARED) continue;
        at = push_value(L, at, closure_template->upvalue[n - 1].storage);
        lua_setupvalue(L, -2, n);
    }
    lua_replace(L, index);
}

/* ---- Life ---- */

static void free_template(lua_State *L, struct closure_template *closure_template) {
    if (L) luaL_unref(L, LUA_REGISTRYINDEX, closure_template->sample);
    code_release(closure_template->code);
    free(closure_template);
}

/* Where the prototype's template is linked, or else the end of its bucket. */
static struct closure_template **link_for(struct templates *templates, const void *prototype) {
    struct closure_template **link = &templates->buckets[bucket_of(prototype)].first;
    while (*link && (*link)->prototype != prototype) link = &(*link)->next;
    return link;
}

/* The template there, if any, takes no more jobs, and goes with its last. */
static void retire(lua_State *L, struct closure_template **link) {
    struct closure_template *closure_template = *link;
    if (!closure_template) return;
    *link = closure_template->next;
    if (closure_template->jobs == 0) free_template(L, closure_template);
}

void template_release(lua_State *L, struct templates *templates,
                      struct closure_template *closure_template) {
    if (--closure_template->jobs > 0) return;
    struct closure_template **link = link_for(templates, closure_template->prototype);
    if (*link == closure_template) *link = closure_template->next;
    if (L) templates_forget(templates);
    free_template(L, closure_template);
}

uint32_t templates_count_jobs(const struct templates *templates) {
    uint32_t count = 0;
    for (int i = 0; i < TEMPLATE_BUCKETS; i++)
        for (const struct closure_template *each = templates->buckets[i].first; each;
             each = each->next)
            count += each->jobs;
    return count;
}

void templates_free(struct templates *templates) {
    for (int i = 0; i < TEMPLATE_BUCKETS; i++)
        while (templates->buckets[i].first) retire(NULL, &templates->buckets[i].first);
}

void template_adopt(struct closure_template *closure_template, struct job *job) {
    closure_template->jobs++;
    job->closure_template = closure_template;
}

void template_create(lua_State *L, struct templates *templates, int function) {
    struct code *code = code_of(L, function);
    uint32_t upvalues = code->flow.upvalues.count;
    if (upvalues >= MAX_UPVALUES) return;
    bool constant[MAX_UPVALUES];
    constancy_find(L, function, constant);

    struct closure_template **link = link_for(templates, prototype_of(L, function));
    retire(L, link);
    struct closure_template *closure_template =
        allocate(L, sizeof *closure_template + upvalues * sizeof *closure_template->upvalue);
    *closure_template = (struct closure_template){
        .next = *link, .code = code, .sample = LUA_NOREF, .upvalues = upvalues};
    code_retain(code);
    *link = closure_template;
    for (uint32_t i = 0; i < upvalues; i++, lua_pop(L, 1)) {
        lua_getupvalue(L, function, (int)i + 1);
        closure_template->upvalue[i].storage = constant[i] ? storage_for(L, -1) : KEEP_SHARED;
        closure_template->upvalue[i].variable = lua_upvalueid(L, function, (int)i + 1);
        closure_template->own += closure_template->upvalue[i].storage != KEEP_SHARED;
    }
    lua_pushvalue(L, function);
    closure_template->sample = luaL_ref(L, LUA_REGISTRYINDEX);
    /* Only now, since the address means that prototype for as long as the sample lives. */
    closure_template->prototype = prototype_of(L, function);
    if (!fits(L, closure_template, function, &(struct template_values){0})) retire(L, link);
}

struct closure_template *template_find(lua_State *L, struct templates *templates, int function,
                                       const void *prototype, struct template_values *values) {
    struct closure_template *found = *link_for(templates, prototype);
    return found && fits(L, found, function, values) ? found : NULL;
}

bool template_is_due(struct templates *templates, const void *prototype) {
    struct bucket *bucket = &templates->buckets[bucket_of(prototype)];
    if (++bucket->misses < bucket->backoff + FIRST_BACKOFF) return false;
    bucket->misses = 0;
    if (bucket->backoff < MAX_BACKOFF) bucket->backoff += bucket->backoff + FIRST_BACKOFF;
    return true;
}
