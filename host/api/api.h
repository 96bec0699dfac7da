/* The functions of the `sched` module. Each has its scheduler's handle as upvalue 1. */
#ifndef HOST_API_API_H
#define HOST_API_API_H

#include "host/api/arguments.h"
#include "host/job/job.h"
#include "host/job/reload_hooks.h"
#include "host/job/scheduler.h"

/* Raises once the state is closing. */
struct scheduler *api_scheduler(lua_State *L);

/* Pushes a table of all the functions, bound to the scheduler whose handle is on top. */
void api_push_table(lua_State *L);

/* schedule.c */
int api_after(lua_State *L);
int api_every_rate(lua_State *L);
int api_every_delay(lua_State *L);
int api_submit(lua_State *L);
int api_submit_awaited(lua_State *L); /* for a caller that waits for the task at once */
int api_at(lua_State *L);
int api_cron(lua_State *L);

/* calendar.c */
int api_time(lua_State *L);
int api_set_time(lua_State *L);

/* rejection.c: finishes a scheduling call whose job the core has refused. Its handle is on top. */
int rejection_apply(struct call call, struct job *job, struct lsched_task *task,
                    struct schedule_args args, enum lsched_status status);

/* all_any.c */
int api_all(lua_State *L);
int api_any(lua_State *L);

/* waiting.c */
int api_run(lua_State *L);
int api_sleep(lua_State *L);
int api_poll(lua_State *L);
int api_fd(lua_State *L);
int api_advance(lua_State *L);
int api_await_termination(lua_State *L);

/* exec.c and exec_command.c */
int api_exec(lua_State *L);
int api_command(lua_State *L);

/* http.c */
int api_http(lua_State *L);

/* queue/lua_queue.c */
int api_queue(lua_State *L);

/* settings.c */
int api_configure(lua_State *L);
int api_new(lua_State *L);

/* scheduler_control.c */
int api_now(lua_State *L);
int api_worker(lua_State *L);
int api_state(lua_State *L);
int api_stats(lua_State *L);
int api_tasks(lua_State *L);
int api_prestart(lua_State *L);
int api_shutdown(lua_State *L);
int api_shutdown_now(lua_State *L);

/* log.c */
int api_log(lua_State *L);

/* descriptor.c. api_await_socket is for sched.socket. It takes (fd, for_writing, timeout), and also
 * returns true if the descriptor is closed. */
int api_readable(lua_State *L);
int api_writable(lua_State *L);
int api_await_socket(lua_State *L);

/* on_done.c */
int api_on_done(lua_State *L);

/* channel.c */
int api_channel(lua_State *L);

/* shared_store.c and per_worker.c */
int api_shared(lua_State *L);
int api_const(lua_State *L);
int api_per_worker(lua_State *L);

#endif
