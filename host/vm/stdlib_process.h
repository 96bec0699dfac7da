/* The standard library's functions that start or end a process, made safe beside other threads. */
#ifndef HOST_VM_STDLIB_PROCESS_H
#define HOST_VM_STDLIB_PROCESS_H

#include <lua.h>

/* The standard os.execute makes the whole process ignore SIGINT while it waits. */
int stdlib_execute(lua_State *L);

/* The standard io.popen flushes every file in the process, and so waits for any thread that is
 * blocked reading one. Ours flushes this state's files, which it learns from stdlib_note_file. That
 * calls the function in upvalue 1, which opens one. */
int stdlib_popen(lua_State *L);
int stdlib_note_file(lua_State *L);

/* os.exit, where the process is not the script's to end. */
int stdlib_refuse_exit(lua_State *L);

#endif
