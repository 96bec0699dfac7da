/* The standard library's functions that start or end a process, made safe beside other threads. */
#ifndef HOST_VM_STDLIB_PROCESS_H
#define HOST_VM_STDLIB_PROCESS_H

#include <lua.h>

/* Replaces os.execute, which makes the whole process ignore SIGINT while it waits. */
int stdlib_execute(lua_State *L);

/* Replaces io.popen, which flushes every file in the process, and so waits for any thread that is
 * blocked reading one. This flushes only the state's own files. */
int stdlib_popen(lua_State *L);

/* Calls the function in upvalue 1, which opens a file, and notes the file for stdlib_popen. */
int stdlib_note_file(lua_State *L);

/* os.exit, where the process is not the script's to end. */
int stdlib_refuse_exit(lua_State *L);

#endif
