#include "host/vm/vm.h"

#include "core/base/waiter.h"
#include "host/vm/interrupt.h"

static const char VM = 0;

static void *allocate_within_limit(void *context, void *block, size_t old_size, size_t size) {
    struct memory_limit *limit = context;
    int64_t growth = (int64_t)size - (block ? (int64_t)old_size : 0);
    if (size > INT64_MAX || (growth > 0 && growth > limit->room)) return NULL;
    block = limit->allocator(limit->context, block, old_size, size);
    if (block || size == 0) limit->room -= growth;
    return block;
}

void vm_replace_memory_limit(struct vm *vm, size_t limit) {
    struct memory_limit *memory = &vm->memory;
    lua_State *L = vm->main;
    if (memory->allocator) lua_setallocf(L, memory->allocator, memory->context);
    memory->allocator = NULL;
    if (limit >= NO_MEMORY_LIMIT) return;
    int64_t used = (int64_t)lua_gc(L, LUA_GCCOUNT) * 1024 + lua_gc(L, LUA_GCCOUNTB);
    memory->room = (int64_t)limit - (used > 0 ? used : 0); /* a finaliser is not told */
    memory->allocator = lua_getallocf(L, &memory->context);
    lua_setallocf(L, allocate_within_limit, memory);
}

struct memory_scope vm_enter_script(struct vm *vm, int nesting) {
    struct memory_scope outer = vm->memory.script, *inner = &vm->memory.script;
    *inner = (struct memory_scope){host_setup_cap_memory(vm->setup, LUA_MAXINTEGER), nesting,
                                   vm->memory.allocator != NULL};
    if (!inner->was_limited) vm_limit_memory(vm, inner->limit);
    return outer;
}

void vm_leave_script(struct vm *vm, struct memory_scope outer) {
    if (!vm->memory.script.was_limited) vm_limit_memory(vm, NO_MEMORY_LIMIT);
    vm->memory.script = outer;
}

void vm_attach(lua_State *L, struct vm *vm) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    vm->interrupts.script.innermost = vm->main = lua_tothread(L, -1);
    lua_pop(L, 1);
    interrupt_open(vm);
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
