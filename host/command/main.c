/* The `sched` command. */
#include "host/command/arguments.h"
#include "host/command/check.h"
#include "host/command/load.h"
#include "host/command/log/logger.h"
#include "host/command/next.h"
#include "host/command/pid1.h"
#include "host/command/queue.h"
#include "host/command/reload/supervisor.h"
#include "host/command/status/client.h"
#include "host/command/status/status.h"
#include "host/command/systemd.h"

#include <string.h>
#include <unistd.h>

/* `sched next` and `sched check`, which start no job. */
static int inspect(lua_State *L) {
    struct invocation *invocation = lua_touserdata(L, 1);
    struct host *host = load_host(L, invocation, NULL);
    if (invocation->next.expression) return next_print(L, invocation);
    return check_script(L, host, invocation);
}

static bool run(struct invocation *invocation, pid_t started_as) {
    systemd_open(started_as);
    if (!status_start(invocation)) return false;
    bool succeeded = supervisor_run(invocation);
    status_stop(invocation);
    return succeeded;
}

int main(int argc, char **argv) {
    pid_t started_as = getpid();
    if (started_as == 1) pid1_fork();
    if (argc > 1 && strcmp(argv[1], "queue") == 0) return queue_command(argc - 1, argv + 1);
    struct invocation invocation;
    enum exit_status status = arguments_parse(argc, argv, &invocation);
    if (status != STATUS_GO_ON) return (int)status;

    logger_open(&invocation);
    if (invocation.order.verb) return client_run(&invocation);
    bool succeeded = invocation.next.expression || invocation.check
                         ? load_in_new_state(inspect, &invocation, NULL)
                         : run(&invocation, started_as);
    if (invocation.misused) return STATUS_USAGE;
    return succeeded ? STATUS_SUCCESS : STATUS_FAILURE;
}
