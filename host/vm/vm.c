#include "host/vm/vm.h"

#include "core/base/waiter.h"
#include "host/base/arena.h"
#include "host/base/interpreter.h"
#include "host/vm/interrupt.h"

static const char VM = 0;

static void *allocate_within_limit(void *context, void *block, size_t old_size, size_t size) {
    struct vm *vm = context;
    if (!block) old_size = 0; /* it is the object's type */
    size_t memory = vm->memory - old_size + size;
    if (size > old_size && memory > vm->memory_limit) return NULL;
    block = arena_reallocate(vm->arena, block, old_size, size);
    if (block || size == 0) vm->memory = memory;
    return block;
}

bool vm_new_state(struct vm *vm) {
    lua_State *L = vm->main = interpreter_new();
    if (!L) return false;
    vm->memory = (size_t)lua_gc(L, LUA_GCCOUNT) * 1024 + (size_t)lua_gc(L, LUA_GCCOUNTB);
    vm->memory_limit = SIZE_MAX;
    lua_getallocf(L, &vm->arena);
    lua_setallocf(L, allocate_within_limit, vm);
    return true;
}

void vm_attach(lua_State *L, struct vm *vm) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    vm->interrupts.script.innermost = vm->main = lua_tothread(L, -1);
    lua_pop(L, 1);
    lua_State *own = new_anchored_thread(L);
    lua_pushlightuserdata(L, vm);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &VM);
    vm->L = own;
}

void vm_detach(lua_State *L) {
    lua_pushnil(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &VM);
}

/* Most calls come from the thread's own state, and the registry is slow to ask. */
static bool is_running(const struct vm *vm, const lua_State *L) {
    const struct interruptible *run =
        atomic_load_explicit(&vm->interrupts.run, memory_order_relaxed);
    return vm->L && (L == vm->main || L == vm->L || (run && L == run->innermost));
}

struct vm *vm_find(lua_State *L) {
    struct vm *claimed = interrupt_claimed_vm();
    if (claimed && is_running(claimed, L)) return claimed;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &VM);
    struct vm *vm = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return vm;
}

void vm_wake(struct vm *vm) {
    if (vm->pool)
        lsched_nudge(vm->pool, vm->place);
    else
        waiter_wake(vm->waiter);
}
