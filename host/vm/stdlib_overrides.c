#include "host/vm/stdlib_overrides.h"

#include "host/copy/library.h"
#include "host/copy/modules.h"
#include "host/vm/interrupt.h"
#include "host/vm/stdlib_output.h"
#include "host/vm/stdlib_process.h"

#include <lualib.h>

/* Pushes a library's table and one of its fields; or nothing, if either is missing. */
static bool push_standard(lua_State *L, const char *module, const char *key) {
    int top = lua_gettop(L);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_istable(L, -1) && lua_getfield(L, -1, module) == LUA_TTABLE &&
        lua_getfield(L, -1, key)) {
        lua_remove(L, top + 1);
        return true;
    }
    lua_settop(L, top);
    return false;
}

/* ---- Coroutines. Upvalue 1 is the standard function that runs one. ---- */

static lua_State *track(struct vm *vm, lua_State *running) {
    return vm ? interrupt_track_thread(vm, running) : NULL;
}

/* Hooks and finalisers run on a coroutine of the host's, so `L` need not be the one to go back to.
 */
static int safe_resume(lua_State *L) {
    lua_State *thread = lua_tothread(L, 1);
    if (!thread) return luaL_typeerror(L, 1, "thread");
    struct vm *vm = vm_find(L);
    lua_State *before = track(vm, thread);
    int results = lua_tocfunction(L, lua_upvalueindex(1))(L);
    track(vm, before);
    return results;
}

/* Only one that has yielded or failed has handlers to run, and for some others this raises. */
static int safe_close(lua_State *L) {
    bool has_handlers = lua_isthread(L, 1) && lua_status(lua_tothread(L, 1)) != LUA_OK;
    return has_handlers ? safe_resume(L) : lua_tocfunction(L, lua_upvalueindex(1))(L);
}

/* Upvalue 2 is the coroutine. */
static int call_wrapped(lua_State *L) {
    lua_State *thread = lua_tothread(L, lua_upvalueindex(2));
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_insert(L, 1);
    int results = safe_resume(L);
    if (lua_toboolean(L, -results)) return results - 1;

    if (lua_status(thread) > LUA_YIELD) {
        struct vm *vm = vm_find(L);
        lua_State *before = track(vm, thread);
        lua_resetthread(thread);
        track(vm, before);
        lua_xmove(thread, L, 1);
    }
    if (lua_type(L, -1) == LUA_TSTRING) {
        luaL_where(L, 1);
        lua_insert(L, -2);
        lua_concat(L, 2);
    }
    return lua_error(L);
}

static int safe_wrap(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_State *thread = lua_newthread(L);
    lua_pushvalue(L, 1);
    lua_xmove(L, thread, 1);
    lua_pushcclosure(L, call_wrapped, 2);
    return 1;
}

/* ---- Hooks ---- */

/* Upvalue 1 is debug.gethook or sethook, which must neither see nor replace our hook. */
static int safe_hook_call(lua_State *L) {
    lua_State *thread = lua_isthread(L, 1) ? lua_tothread(L, 1) : L;
    struct vm *vm = vm_find(L);
    if (!vm) return lua_tocfunction(L, lua_upvalueindex(1))(L);
    debug_hook_remove(&vm->interrupts.hooks, thread);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
    interrupt_follow(vm, thread);
    interrupt_rearm(vm);
    return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

/* ---- Replacing ---- */

static void replace(lua_State *L, const char *module, const char *key, lua_CFunction function,
                    int upvalue) {
    if (!push_standard(L, module, key)) return;
    if (upvalue) lua_pushvalue(L, upvalue);
    lua_pushcclosure(L, function, upvalue != 0);
    library_adopt(L, -2, lua_pushfstring(L, "%s:%s", module, key));
    lua_pop(L, 1);
    lua_setfield(L, -3, key);
    lua_pop(L, 2);
}

/* The new function has the one that it replaces as upvalue 1. */
static void wrap(lua_State *L, const char *module, const char *key, lua_CFunction function) {
    if (!push_standard(L, module, key)) return;
    replace(L, module, key, function, lua_gettop(L));
    lua_pop(L, 2);
}

/* In someone else's state, it may be the application's or the script's own. */
static bool is_standard(lua_State *L, const char *module, const char *key) {
    if (!push_standard(L, module, key)) return false;
    library_refresh(L);
    bool standard = lua_iscfunction(L, -1) && library_holds(L, -1);
    lua_pop(L, 2);
    return standard;
}

static bool are_standard(lua_State *L, const char *module, const char *const *keys) {
    while (*keys && is_standard(L, module, *keys)) keys++;
    return !*keys;
}

static void register_functions(lua_State *L, const luaL_Reg *functions, bool everywhere) {
    for (; functions && functions->name; functions++) {
        lua_pushcfunction(L, functions->func);
        if (everywhere) {
            library_adopt(
                L, -2, lua_pushfstring(L, "%c" LUA_GNAME ":%s", LIBRARY_VOUCHED, functions->name));
            lua_pop(L, 1);
        }
        lua_setglobal(L, functions->name);
    }
}

static void replace_stream(lua_State *L, struct vm *vm, const char *key, FILE *target) {
    FILE *file = stdlib_open_stream(L, vm, target);
    if (!push_standard(L, LUA_IOLIBNAME, key)) return;
    ((luaL_Stream *)lua_touserdata(L, -1))->f = file;
    library_adopt(L, -2, lua_pushfstring(L, "io:%s", key));
    lua_pop(L, 3);
}

static void replace_in_own_state(lua_State *L) {
    replace(L, LUA_OSLIBNAME, "execute", stdlib_execute, 0);
    replace(L, LUA_IOLIBNAME, "popen", stdlib_popen, 0);
    wrap(L, LUA_IOLIBNAME, "open", stdlib_note_file);
    wrap(L, LUA_IOLIBNAME, "output", stdlib_note_file);
    wrap(L, LUA_IOLIBNAME, "tmpfile", stdlib_note_file);
}

static void replace_coroutines(lua_State *L) {
    wrap(L, LUA_COLIBNAME, "close", safe_close);
    if (!push_standard(L, LUA_COLIBNAME, "resume")) return;
    replace(L, LUA_COLIBNAME, "resume", safe_resume, lua_gettop(L));
    replace(L, LUA_COLIBNAME, "wrap", safe_wrap, lua_gettop(L));
    lua_pop(L, 2);
}

void stdlib_override(lua_State *L, struct vm *vm, lua_CFunction exit) {
    static const char *const RESUMERS[] = {"resume", "wrap", "close", NULL};
    static const char *const HOOK_CALLS[] = {"gethook", "sethook", NULL};
    const struct host_setup *setup = vm->setup;
    if (vm->owned || is_standard(L, LUA_GNAME, "print"))
        replace(L, LUA_GNAME, "print", stdlib_print, 0);
    if (vm->owned && setup->embedded)
        replace(L, LUA_OSLIBNAME, "exit", stdlib_refuse_exit, 0);
    else if (vm->owned || is_standard(L, LUA_OSLIBNAME, "exit"))
        replace(L, LUA_OSLIBNAME, "exit", exit, 0);
    if (vm->owned) replace_in_own_state(L);
    bool has_signal = setup->config.interrupt_signal;
    if (vm->owned || (has_signal && are_standard(L, LUA_COLIBNAME, RESUMERS)))
        replace_coroutines(L);
    if (vm->owned || are_standard(L, LUA_DBLIBNAME, HOOK_CALLS))
        for (const char *const *key = HOOK_CALLS; *key; key++)
            wrap(L, LUA_DBLIBNAME, *key, safe_hook_call);
    if (vm->pool || setup->copy_output) {
        replace_stream(L, vm, "stdout", stdout);
        replace_stream(L, vm, "stderr", stderr);
    }
    register_functions(L, setup->config.functions, true);
    if (!vm->pool) register_functions(L, setup->config.home_functions, false);
}

/* ---- Opening ---- */

static const struct {
    luaL_Reg library;
    unsigned bit;
} LIBRARIES[] = {
    {{LUA_GNAME, luaopen_base}, 0},
    {{LUA_LOADLIBNAME, luaopen_package}, LSCHED_LUA_PACKAGE},
    {{LUA_COLIBNAME, luaopen_coroutine}, LSCHED_LUA_COROUTINE},
    {{LUA_TABLIBNAME, luaopen_table}, LSCHED_LUA_TABLE},
    {{LUA_IOLIBNAME, luaopen_io}, LSCHED_LUA_IO},
    {{LUA_OSLIBNAME, luaopen_os}, LSCHED_LUA_OS},
    {{LUA_STRLIBNAME, luaopen_string}, LSCHED_LUA_STRING},
    {{LUA_MATHLIBNAME, luaopen_math}, LSCHED_LUA_MATH},
    {{LUA_UTF8LIBNAME, luaopen_utf8}, LSCHED_LUA_UTF8},
    {{LUA_DBLIBNAME, luaopen_debug}, LSCHED_LUA_DEBUG},
};

static const char *const FILE_LOADERS[] = {"dofile", "loadfile", NULL};

void stdlib_open(lua_State *L, unsigned omitted) {
    for (size_t i = 0; i < sizeof LIBRARIES / sizeof *LIBRARIES; i++) {
        if (omitted & LIBRARIES[i].bit) continue;
        luaL_requiref(L, LIBRARIES[i].library.name, LIBRARIES[i].library.func, true);
        lua_pop(L, 1);
    }
    for (const char *const *name = FILE_LOADERS; omitted & LSCHED_LUA_IO && *name; name++) {
        lua_pushnil(L);
        lua_setglobal(L, *name);
    }
}

unsigned stdlib_reconcile(lua_State *L, unsigned omitted) {
    int top = lua_gettop(L);
    for (size_t i = 0; i < sizeof LIBRARIES / sizeof *LIBRARIES; i++, lua_settop(L, top)) {
        if (!(omitted & LIBRARIES[i].bit)) continue;
        if (!(LIBRARIES[i].bit & (LSCHED_LUA_STRING | LSCHED_LUA_PACKAGE)))
            library_keep_home(L, LIBRARIES[i].library.name);
        else if (modules_push_loaded(L, LIBRARIES[i].library.name))
            omitted &= ~LIBRARIES[i].bit;
    }
    for (const char *const *name = FILE_LOADERS; omitted & LSCHED_LUA_IO && *name; name++) {
        if (push_standard(L, LUA_GNAME, *name) && lua_iscfunction(L, -1))
            library_adopt(L, -2, lua_pushfstring(L, "%c" LUA_GNAME ":%s", LIBRARY_UNKNOWN, *name));
        lua_settop(L, top);
    }
    return omitted;
}
