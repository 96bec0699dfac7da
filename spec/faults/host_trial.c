#include "host_trial.h"

#include "../core/testing.h"
#include "lsched_lua.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

/* Runs a scenario during the shortage, and judges it afterwards. A scenario gives each task to
 * `expect` with its result, and may return a check of its own for when nothing has failed. */
static const char HARNESS[] =
    "local scenario, open, begin, finish = ...\n"
    "local tasks, results, count = {}, {}, 0\n"
    "for i = 1, 16 do tasks[i], results[i] = false, false end\n"
    "local function expect(result, task)\n"
    "  count = count + 1\n"
    "  tasks[count], results[count] = task, result\n"
    "  return task\n"
    "end\n"
    "local sched = open()\n"
    "sched.configure { workers = 1 }\n"
    "begin()\n"
    "local calm, check = pcall(scenario, sched, expect)\n"
    "local ran, clean = pcall(sched.run)\n"
    "local struck = finish()\n"
    "local function excuse(err)\n"
    "  calm, err = false, tostring(err)\n"
    "  for _, word in ipairs { 'memory', 'thread', 'cannot start', 'stack overflow', 'cannot run' "
    "} do\n"
    "    if struck and err:find(word) then return end\n"
    "  end\n"
    "  error(err)\n"
    "end\n"
    "if not calm then excuse(check) end\n"
    "if not ran then excuse(clean); clean = sched.run() end\n"
    "for i = 1, count do\n"
    "  local state, returned, result = tasks[i]:state(), pcall(tasks[i].get, tasks[i], 0)\n"
    "  assert(state == 'done' or state == 'failed', 'a task is ' .. state)\n"
    "  if returned then\n"
    "    assert(result == results[i], 'a task returned ' .. tostring(result))\n"
    "  elseif results[i] ~= 'timeout' or result.kind ~= 'timeout' then\n"
    "    excuse(result)\n"
    "  end\n"
    "  calm = calm and tasks[i]:info().failures == 0\n"
    "end\n"
    "if calm and clean and check then assert(check(), 'a change was lost without an error') end\n"
    "assert(sched.submit(function() return 1 end):get() == 1)\n";

const char *scenario;

/* ---- Lua's memory ---- */

void *reallocate(void *context, void *block, size_t old_size, size_t size) {
    (void)context, (void)old_size;
    if (size > 0) return realloc(block, size);
    free(block);
    return NULL;
}

/* Lua gives a finaliser up, with a warning, if it has no memory to call it. */
static void on_warning(void *unused, const char *message, int continued) {
    (void)unused, (void)continued;
    if (strstr(message, "__gc")) inject_excuse_leaks();
}

/* Each of these is hundreds of allocations in Lua's own code, and counts as one. */
// NOLINTBEGIN(bugprone-reserved-identifier)
void __real_luaL_openlibs(lua_State *L);
void __real_lua_setwarnf(lua_State *L, lua_WarnFunction warn, void *context);
lua_State *__real_lua_newstate(lua_Alloc allocator, void *context);

__attribute__((used)) void __wrap_lua_setwarnf(lua_State *L, lua_WarnFunction warn, void *context) {
    (void)warn;
    __real_lua_setwarnf(L, on_warning, context);
}

__attribute__((used)) lua_State *__wrap_lua_newstate(lua_Alloc allocator, void *context) {
    if (inject_strikes(MEMORY)) return NULL;
    inject_spare_thread(true);
    lua_State *L = __real_lua_newstate(allocator, context);
    inject_spare_thread(false);
    return L;
}

__attribute__((used)) lua_State *__wrap_luaL_newstate(void) {
    lua_State *L = __wrap_lua_newstate(reallocate, NULL);
    if (L) __real_lua_setwarnf(L, on_warning, NULL);
    return L;
}

__attribute__((used)) void __wrap_luaL_openlibs(lua_State *L) {
    if (inject_strikes(MEMORY)) luaL_error(L, "not enough memory");
    inject_spare_thread(true);
    __real_luaL_openlibs(L);
    inject_spare_thread(false);
}
// NOLINTEND(bugprone-reserved-identifier)

/* ---- Trials ---- */

int open_module(lua_State *L) {
    luaL_requiref(L, "sched", luaopen_sched, false);
    return 1;
}

int begin(lua_State *L) {
    (void)L;
    inject_begin();
    return 0;
}

int finish(lua_State *L) {
    inject_end();
    return has_struck(L);
}

int has_struck(lua_State *L) {
    lua_pushboolean(L, inject_has_struck());
    return 1;
}

lua_State *new_state(void) {
    lua_State *L = lua_newstate(reallocate, NULL);
    assert_non_null(L);
    luaL_openlibs(L);
    return L;
}

void load(lua_State *L, const char *code, const char *name) {
    if (luaL_loadbuffer(L, code, strlen(code), name) != LUA_OK) fail_msg("%s", lua_tostring(L, -1));
}

FILE *mute_log(void) {
    FILE *real = stderr, *sink = fopen("/dev/null", "we");
    assert_non_null(sink);
    stderr = sink;
    return real;
}

void conclude(lua_State *L, int status, FILE *real_log) {
    char complaint[512] = "";
    if (status != LUA_OK) snprintf(complaint, sizeof complaint, "%s", luaL_tolstring(L, -1, NULL));
    lua_close(L);
    inject_end();
    fclose(stderr);
    stderr = real_log;
    if (status != LUA_OK) fail_msg("%s: %s", inject_describe(), complaint);
}

void run_scenario(void) {
    lua_State *L = new_state();
    load(L, HARNESS, "=harness");
    lua_pushfstring(L, "local sched, expect = ... %s", scenario);
    load(L, lua_tostring(L, -1), "=scenario");
    lua_remove(L, -2);
    lua_pushcfunction(L, open_module);
    lua_pushcfunction(L, begin);
    lua_pushcfunction(L, finish);
    FILE *real_log = mute_log();
    conclude(L, lua_pcall(L, 4, 0, 0), real_log);
}

void survive_sample(void (*trial)(void), long stride) {
    for (enum extent extent = ONCE; extent <= FROM_THEN_ON; extent++) {
        /* A single trial would mean that nothing had been wrapped. */
        assert_true(inject_each(MEMORY, extent, stride, trial) > 1);
        inject_each(DESCRIPTOR, extent, 1, trial);
        inject_each(THREAD, extent, 1, trial);
    }
}

void survive(void (*trial)(void)) {
    survive_sample(trial, MEMORY_STRIDE);
}
