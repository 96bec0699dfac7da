/* Runs Lua code and the host during a shortage, once for each request that can fail. */
#ifndef SPEC_HOST_TRIAL_H
#define SPEC_HOST_TRIAL_H

#include "inject.h"

#include <lua.h>
#include <stdio.h>

/* Sanitizers make a trial many times slower, so they take a sample. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { MEMORY_STRIDE = 7 };
#else
enum { MEMORY_STRIDE = 1 };
#endif

/* Repeats the trial with memory, descriptors and threads failing at each point in turn. */
void survive(void (*trial)(void));

/* As survive, but only every `stride`th request for memory fails. */
void survive_sample(void (*trial)(void), long stride);

/* A trial of the Lua code in `scenario`, which is given `sched` and `expect`. */
void run_scenario(void);
extern const char *scenario;

/* ---- For writing other trials ---- */

/* A Lua allocator that fails on demand. */
void *reallocate(void *context, void *block, size_t old_size, size_t size);

lua_State *new_state(void);

/* Pushes the chunk, or fails the test. */
void load(lua_State *L, const char *code, const char *name);

/* Silences the host's log of thousands of failures, but not a sanitizer. Returns the real log. */
FILE *mute_log(void);

/* Closes the state, restores the log, and fails the test unless `status` is LUA_OK. */
void conclude(lua_State *L, int status, FILE *real_log);

/* Functions for a trial's Lua code. */
int open_module(lua_State *L); /* returns sched */
int begin(lua_State *L);       /* begins the shortage */
int has_struck(lua_State *L);  /* returns whether a request has failed */
int finish(lua_State *L);      /* ends the shortage, and returns what has_struck does */

#endif
