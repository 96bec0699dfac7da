/* The duties of a container's first process. */
#ifndef HOST_COMMAND_PID1_H
#define HOST_COMMAND_PID1_H

/* For PID 1, before any thread starts. Returns in a child, while the parent reaps orphans, forwards
 * signals and exits with the child's status. In one process, reaping would take the exit statuses
 * that sched.exec, io.popen and os.execute wait for. */
void pid1_fork(void);

#endif
