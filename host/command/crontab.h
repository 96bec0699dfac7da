/* `sched crontab`, whose script is lua/sched/crontab_command.lua. */
#ifndef HOST_COMMAND_CRONTAB_H
#define HOST_COMMAND_CRONTAB_H

#include "host/command/arguments.h"

/* Pushes the function to call in place of a script. */
void crontab_push_script(lua_State *L, const struct invocation *invocation);

#endif
