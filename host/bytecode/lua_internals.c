#include "host/bytecode/lua_internals.h"

#include "host/base/map.h"
#include "host/bytecode/bytecode.h"

struct closure_layout {
    void *next;
    unsigned char type, color, upvalue_count;
    const void *gray_list, *prototype;
};

struct prototype_layout {
    void *next;
    unsigned char type, color, parameters, is_vararg, registers;
    int upvalue_count, constant_count, code_size, line_count, nested_count, local_count,
        absolute_line_count, first_line, last_line;
    void *constants, *code;
    const struct prototype_layout *const *nested;
};

union value_layout {
    const void *pointer;
    lua_Integer integer;
    lua_Number number;
};

struct table_layout {
    void *next;
    unsigned char type, color, flags, log_of_size;
    unsigned list_limit;
    void *list;
    const struct {
        union value_layout value;
        unsigned char value_type, key_type;
        int next;
        union value_layout key;
    } * nodes;
};

struct slot_layout {
    union value_layout value;
    unsigned char type;
};

struct frame_layout {
    const void *function, *top;
    const struct frame_layout *previous, *next;
    const uint32_t *next_instruction;
    const void *more[2];
    int count;
    short results_wanted;
    unsigned short status;
};

struct thread_layout {
    void *next;
    unsigned char type, color, status, allows_hooks;
};

enum { FRAME_OF_C = 2, FRAME_IN_HOOK = 8 };
enum { BASIC_TYPE = 0x0f };

const void *prototype_of(lua_State *L, int index) {
    return ((const struct closure_layout *)lua_topointer(L, index))->prototype;
}

const void *prototype_if_lua(lua_State *L, int index) {
    return lua_isfunction(L, index) && !lua_iscfunction(L, index) ? prototype_of(L, index) : NULL;
}

const void *frame_instruction(const lua_Debug *frame) {
    const struct frame_layout *layout = (const void *)frame->i_ci;
    return layout->status & FRAME_OF_C ? NULL : layout->next_instruction;
}

bool frame_is_in_hook(const lua_Debug *frame) {
    return ((const struct frame_layout *)frame->i_ci)->status & FRAME_IN_HOOK;
}

void allow_hooks_after_error(lua_State *L) {
    ((struct thread_layout *)L)->allows_hooks = true;
}

/* A tail call of a C function keeps its caller's frame, and asks for all results. */
bool results_are_dropped(lua_State *L) {
    lua_Debug running;
    if (!lua_getstack(L, 0, &running)) return false;
    const struct frame_layout *frame = (const void *)running.i_ci, *caller = frame->previous;
    bool is_tail_call = frame->results_wanted == LUA_MULTRET && !(caller->status & FRAME_OF_C) &&
                        instruction_decode(caller->next_instruction[-1]).op == OP_TAILCALL;
    return (is_tail_call ? caller : frame)->results_wanted == 0;
}

bool result_gets_method(lua_State *L, const char *name) {
    lua_Debug caller;
    const uint32_t *next = lua_getstack(L, 1, &caller) ? frame_instruction(&caller) : NULL;
    if (!next) return false;
    struct instruction call = instruction_decode(next[-1]), self = instruction_decode(next[0]);
    if (call.op != OP_CALL || self.op != OP_SELF || self.b != call.a || !self.k) return false;
    lua_getinfo(L, "f", &caller);
    const struct prototype_layout *prototype = prototype_of(L, -1);
    const struct slot_layout *constants = prototype->constants;
    lua_pushstring(L, name);
    bool is_same = constants[self.c].value.pointer == lua_topointer(L, -1);
    lua_pop(L, 2);
    return is_same;
}

static bool search(const struct prototype_layout *outer, const void *inner,
                   struct prototype_path *path, int depth) {
    for (int i = 0; depth < PROTOTYPE_MAX_DEPTH && i < outer->nested_count; i++) {
        path->steps[depth] = (uint32_t)i;
        path->length = depth + 1;
        if (outer->nested[i] == inner || search(outer->nested[i], inner, path, depth + 1))
            return true;
    }
    return false;
}

bool prototype_locate(const void *outer, const void *inner, struct prototype_path *path) {
    return search(outer, inner, path, 0);
}

/* Lua leaves the bytes unset that a type does not use. */
static uint64_t bits_of(union value_layout value, unsigned type) {
    if ((type & BASIC_TYPE) == LUA_TBOOLEAN) return type;
    return type + ((type & BASIC_TYPE) == LUA_TNUMBER ? (uint64_t)value.integer
                                                      : (uintptr_t)value.pointer) *
                      0x9e3779b97f4a7c15U;
}

uint64_t table_fingerprint(lua_State *L, int index) {
    const struct table_layout *table = lua_topointer(L, index);
    if (table->list_limit > 0) return 0;
    uint64_t print = 0;
    for (size_t i = 0; i < (size_t)1 << table->log_of_size; i++) {
        if ((table->nodes[i].value_type & BASIC_TYPE) == LUA_TNIL) continue;
        print = hash_pair(print ^ bits_of(table->nodes[i].key, table->nodes[i].key_type),
                          bits_of(table->nodes[i].value, table->nodes[i].value_type));
    }
    return print | 1;
}

int64_t table_capacity(lua_State *L, int index) {
    const struct table_layout *table = lua_topointer(L, index);
    return table->list_limit + (INT64_C(1) << table->log_of_size);
}

void list_prefetch(const void *table, uint32_t item) {
    const struct table_layout *layout = table;
    if (item <= layout->list_limit)
        __builtin_prefetch((const struct slot_layout *)layout->list + item - 1, 1);
}

/* ---- Checking the layouts ---- */

static bool tables_are_as_expected(lua_State *L) {
    lua_createtable(L, 0, 2);
    lua_pushliteral(L, "key");
    const void *key = lua_topointer(L, -1);
    lua_pushinteger(L, 7);
    lua_rawset(L, -3);
    const struct table_layout *table = lua_topointer(L, -1);
    bool as_expected = false;
    for (int i = 0; i < 2 && table->log_of_size == 1 && !table->list_limit && !table->list; i++)
        as_expected |= (table->nodes[i].value_type & BASIC_TYPE) == LUA_TNUMBER &&
                       table->nodes[i].value.integer == 7 && table->nodes[i].key.pointer == key;
    lua_pop(L, 1);
    return as_expected;
}

static bool functions_are_as_expected(lua_State *L) {
    if (luaL_loadstring(L, "local x = 7\nlocal function make() return function() return x end\nend "
                           "return make(), make(), make") != LUA_OK)
        lua_error(L);
    lua_call(L, 0, 3);
    bool as_expected =
        prototype_of(L, -3) == prototype_of(L, -2) && prototype_of(L, -3) != prototype_of(L, -1);
    const struct prototype_layout *make = prototype_of(L, -1);
    as_expected = as_expected && make->first_line == 2 && make->last_line == 3 &&
                  make->nested_count == 1 && make->nested[0] == prototype_of(L, -3);
    lua_pop(L, 3);
    return as_expected;
}

/* Counts in its upvalue the calls whose frames say that they want as many results as their
 * argument.
 */
static int check_frame(lua_State *L) {
    lua_Debug frame, caller;
    lua_getstack(L, 0, &frame);
    lua_getstack(L, 1, &caller);
    const struct frame_layout *layout = (const void *)frame.i_ci;
    *(int *)lua_touserdata(L, lua_upvalueindex(1)) +=
        layout->previous == (const void *)caller.i_ci && !frame_instruction(&frame) &&
        frame_instruction(&caller) && !frame_is_in_hook(&caller) &&
        layout->results_wanted == lua_tointeger(L, 1);
    return 0;
}

static bool frames_are_as_expected(lua_State *L) {
    int as_expected = 0;
    if (luaL_loadstring(L, "local check = ... check(0) local a, b = check(2) return check(-1)"))
        lua_error(L);
    lua_pushlightuserdata(L, &as_expected);
    lua_pushcclosure(L, check_frame, 1);
    lua_call(L, 1, 0);
    return as_expected == 3;
}

static bool allows_hooks(const lua_State *L) {
    return ((const struct thread_layout *)L)->allows_hooks == 1;
}

/* Leaves its verdict in the first local. */
static void check_hook(lua_State *L, lua_Debug *event) {
    lua_pushboolean(L, frame_is_in_hook(event) && !allows_hooks(L));
    lua_setlocal(L, event, 1);
}

/* On a coroutine, since `L` may have a hook, or be in one. */
static bool hooks_are_as_expected(lua_State *L) {
    lua_State *thread = lua_newthread(L);
    lua_sethook(thread, check_hook, LUA_MASKLINE, 0);
    if (luaL_loadstring(thread, "local verdict\nreturn verdict") || lua_pcall(thread, 0, 1, 0)) {
        lua_xmove(thread, L, 1);
        lua_error(L);
    }
    bool as_expected = lua_toboolean(thread, -1) && allows_hooks(thread);
    lua_pop(L, 1);
    return as_expected;
}

void internals_check(lua_State *L) {
    if (!functions_are_as_expected(L) || !tables_are_as_expected(L) || !frames_are_as_expected(L) ||
        !hooks_are_as_expected(L))
        luaL_error(L, "sched does not support this build of " LUA_RELEASE);
}
