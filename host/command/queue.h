/* `sched queue`, which is written in Lua: lua/sched/queue_command.lua. */
#ifndef HOST_COMMAND_QUEUE_H
#define HOST_COMMAND_QUEUE_H

/* `argv` begins with the word "queue". Returns the exit status. */
int queue_command(int argc, char **argv);

#endif
