#include "host/bytecode/code.h"

#include "host/bytecode/lua_internals.h"

#include <stdlib.h>
#include <string.h>

/* A sample is a closure of some prototype. While it lives, that address means that prototype. */
static const char SAMPLES = 0;   /* prototype -> closure, weak values */
static const char BY_SAMPLE = 0; /* closure -> box, weak keys */
static const char BY_DUMP = 0;   /* dump -> box, weak values */
static const char FACTORIES = 0; /* code -> box that holds its factory, weak values */

void code_retain(struct code *code) {
    atomic_fetch_add_explicit(&code->references, 1, memory_order_relaxed);
}

void code_release(struct code *code) {
    if (--code->references > 0) return;
    flow_free(&code->flow);
    bytecode_free(&code->bytecode);
    free(code);
}

static int free_box(lua_State *L) {
    struct code **box = lua_touserdata(L, 1);
    if (*box) code_release(*box);
    *box = NULL;
    return 0;
}

static const struct box_type CODE_BOX = {free_box, 1};

/* The buffer starts at the first write, because lua_dump wants the function on top until then. */
struct dump_buffer {
    bool started;
    luaL_Buffer buffer;
};

static int write_dump(lua_State *L, const void *bytes, size_t size, void *context) {
    struct dump_buffer *dump = context;
    if (!dump->started) luaL_buffinit(L, &dump->buffer);
    dump->started = true;
    luaL_addlstring(&dump->buffer, bytes, size);
    return 0;
}

static void push_dump(lua_State *L, int index) {
    struct dump_buffer dump = {.started = false};
    lua_pushvalue(L, index);
    lua_dump(L, write_dump, &dump, false);
    luaL_pushresult(&dump.buffer);
    lua_remove(L, -2);
}

static void push_analysis(lua_State *L, const char *dump, size_t size) {
    struct code **box = box_new(L, sizeof(void *), &CODE_BOX);
    struct code *code = *box = allocate(L, sizeof *code + size);
    atomic_init(&code->references, 1);
    bytecode_read(L, &code->bytecode, (struct slice){memcpy(code->dump, dump, size), size});
    flow_build(L, &code->flow, &code->bytecode);
    const struct prototype *function = &code->bytecode.prototypes.items[0];
    code->reads_first = function->parameters > 0 || function->vararg;
}

static void push_box(lua_State *L, int index) {
    push_registry_table(L, &BY_DUMP, "v");
    push_dump(L, index);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, -3) == LUA_TNIL) {
        lua_pop(L, 1);
        size_t size;
        const char *dump = lua_tolstring(L, -1, &size);
        push_analysis(L, dump, size);
        lua_pushvalue(L, -2);
        lua_pushvalue(L, -2);
        lua_rawset(L, -5);
    }
    lua_replace(L, -3);
    lua_pop(L, 1);
}

struct code *code_of(lua_State *L, int index) {
    index = lua_absindex(L, index);
    int top = lua_gettop(L), samples = top + 1, boxes = top + 2;
    luaL_checkstack(L, 12, NULL);
    push_registry_table(L, &SAMPLES, "v");
    push_registry_table(L, &BY_SAMPLE, "k");
    lua_pushvalue(L, index);
    if (lua_rawget(L, boxes) == LUA_TNIL) {
        lua_rawgetp(L, samples, prototype_of(L, index));
        if (lua_rawget(L, boxes) == LUA_TNIL) push_box(L, index);
        lua_pushvalue(L, -1);
        set_weak_field(L, &BY_SAMPLE, index);
        lua_pushvalue(L, index);
        lua_rawsetp(L, samples, prototype_of(L, index));
    }
    struct code *code = *(struct code **)lua_touserdata(L, -1);
    lua_settop(L, top);
    /* A closure that a finaliser brought back to life may have outlived its box. */
    if (!code) luaL_error(L, "cannot copy a function that has been finalised");
    return code;
}

uint32_t code_cache_find(lua_State *L, struct code_cache *cache, int index) {
    uint64_t key = key_of_pointer(prototype_of(L, index));
    uint32_t found = map_get(&cache->by_prototype, key);
    if (found) return found - 1;
    struct code *code = code_of(L, index);
    vector_push(L, cache->codes, code);
    *map_slot(L, &cache->by_prototype, key) = cache->codes.count;
    return cache->codes.count - 1;
}

void code_cache_free(struct code_cache *cache) {
    map_free(&cache->by_prototype);
    free(cache->codes.items);
    *cache = (struct code_cache){0};
}

void code_push_factory(lua_State *L, struct code *code) {
    push_registry_table(L, &FACTORIES, "v");
    if (lua_rawgetp(L, -1, code) == LUA_TNIL) {
        lua_pop(L, 1);
        *(struct code **)box_new(L, sizeof(void *), &CODE_BOX) = code;
        code_retain(code);
        bytecode_push_factory(L, &code->bytecode);
        size_t size;
        const char *chunk = lua_tolstring(L, -1, &size);
        if (luaL_loadbufferx(L, chunk, size, "=?", "b") != LUA_OK) lua_error(L);
        lua_setiuservalue(L, -3, 1);
        lua_pop(L, 1);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, -3, code);
    }
    lua_getiuservalue(L, -1, 1);
    lua_replace(L, -3);
    lua_pop(L, 1);
}
