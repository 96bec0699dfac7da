/* What sched.queue returns. Its host's list of open queues holds one reference, and closes it. */
#ifndef HOST_QUEUE_LUA_QUEUE_H
#define HOST_QUEUE_LUA_QUEUE_H

#include "core/db/address.h"
#include "core/queue/queue.h"
#include "host/api/api.h"
#include "host/api/queue/json.h"

#include <sys/types.h>

struct lua_queue {
    struct shareable base;
    struct host *host;
    struct scheduler *scheduler;
    const struct json_module *json;
    _Atomic(struct queue *) core; /* NULL once closed */
    pid_t process;                /* that has its threads */
    struct db_address *address;
    char label[DB_TEXT_SIZE];
    char *public_address; /* for a command; NULL if there was no memory for it */

    /* Under `lock`, which belongs to the host's list of open queues. */
    pthread_mutex_t *lock;
    struct lua_queue *next;
    bool refused; /* it could not be opened */
    struct request_wait *batches;
    struct declaration *declarations;
};

extern const struct shareable_type LUA_QUEUE_TYPE;

/* A method's first argument. */
struct lua_queue *lua_queue_check(struct call call);

/* A handler's name, a key or a serial value: a string that any database can index. */
const char *lua_queue_check_name(struct call call, int index, const char *what);

/* The job that a method's argument names, as a write's `id` or `key`. */
struct write lua_queue_check_target(struct call call);

/* The handler in a table of options, or NULL. */
const char *lua_queue_read_filter(struct call call, int index);

/* False, with the reason pushed, if there is no calendar module. */
bool lua_queue_load_calendar(lua_State *L, struct lua_queue *queue);

/* open_queues.c: closes the queues that nothing uses any more, and lists this one. If another file
 * has its label, its whole path becomes its label. */
void open_queues_add(lua_State *L, struct lua_queue *queue);
void open_queues_notice_opened(struct host *host);

/* enqueue.c */
int lua_queue_submit(lua_State *L);
int lua_queue_after(lua_State *L);
int lua_queue_at(lua_State *L);
int lua_queue_every_rate(lua_State *L);
int lua_queue_every_delay(lua_State *L);
int lua_queue_cron(lua_State *L);
int lua_queue_cancel(lua_State *L);
int lua_queue_retry(lua_State *L);
int lua_queue_purge(lua_State *L);
int lua_queue_batch(lua_State *L);
void declarations_free(struct declaration *declarations);

/* inspect.c */
int lua_queue_stats(lua_State *L);
int lua_queue_list(lua_State *L);
int lua_queue_get(lua_State *L);
enum job_state lua_queue_check_state(struct call call, int index);

/* handler.c */
int lua_queue_handle(lua_State *L);

#endif
