/* The `sched` command. */
#include "host/command/history/history.h"
#include "host/command/load.h"
#include "host/command/log/logger.h"
#include "host/command/pid1.h"
#include "host/command/reload/supervisor.h"
#include "host/command/status/status.h"
#include "host/command/subcommands.h"
#include "host/command/systemd.h"

#include <unistd.h>

static int check_crontab(lua_State *L) {
    const struct invocation *invocation = lua_touserdata(L, 1);
    load_and_call(L, load_host(L, invocation, NULL), invocation);
    return 0;
}

int main(int argc, char **argv) {
    pid_t started_as = getpid();
    if (started_as == 1) pid1_fork();
    struct invocation invocation;
    enum exit_status status = arguments_parse(argc, argv, &invocation);
    if (status != STATUS_GO_ON) return status;

    logger_open(&invocation);
    switch (invocation.command) {
    case COMMAND_CHECK: return check_command(&invocation);
    case COMMAND_NEXT: return next_command(&invocation);
    case COMMAND_CONTROL: return control_command(&invocation);
    case COMMAND_HISTORY: return history_command(&invocation);
    case COMMAND_QUEUE: return queue_command(&invocation);
    case COMMAND_CHECK_CRONTAB: return load_in_new_state(check_crontab, &invocation, NULL);
    case COMMAND_RUN:
    case COMMAND_RUN_TASK:
    case COMMAND_CRONTAB: break;
    }
    systemd_open(started_as);
    bool succeeded =
        history_start(&invocation) && status_start(&invocation) && supervisor_run(&invocation);
    status_stop();
    return succeeded ? STATUS_SUCCESS : STATUS_FAILURE;
}
