/* What the command does other than run a script. Each returns the exit status. */
#ifndef HOST_COMMAND_SUBCOMMANDS_H
#define HOST_COMMAND_SUBCOMMANDS_H

#include "host/command/arguments.h"

/* `sched check`: runs a script up to its first wait, starting no job, and lists its tasks. */
enum exit_status check_command(struct invocation *invocation);

/* `sched next`: prints when a cron expression fires. */
enum exit_status next_command(struct invocation *invocation);

/* `sched status`, `pause`, `resume`, `trigger`, `cancel` and `reload`: the control socket's client.
 */
enum exit_status control_command(struct invocation *invocation);

/* `sched history`: lists past runs. */
enum exit_status history_command(struct invocation *invocation);

/* `sched queue`, which is lua/sched/queue_command.lua. */
enum exit_status queue_command(struct invocation *invocation);

#endif
