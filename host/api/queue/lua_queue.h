/* What sched.queue returns. Its host's roster holds one reference, and closes it. */
#ifndef HOST_QUEUE_LUA_QUEUE_H
#define HOST_QUEUE_LUA_QUEUE_H

#include "core/queue/queue.h"
#include "host/api/api.h"
#include "host/api/queue/json.h"

#include <sys/types.h>

/* For a handler's name and a key, which are indexed. */
enum { NAME_MAX_BYTES = 1000 };

struct depot {
    struct shareable base;
    struct host *host;
    struct scheduler *scheduler;
    const struct json_module *json;
    _Atomic(struct durable *) durable; /* NULL once closed */
    pid_t process;                     /* that has its threads */
    char label[STORE_TEXT_SIZE];

    /* Under `lock`, which is the roster's. */
    pthread_mutex_t *lock;
    struct depot *next;
    bool refused; /* it could not be opened */
    struct asking *batches;
    struct declaration *declarations;

    char path[]; /* from the root; empty for a server */
};

extern const struct shareable_type DEPOT_TYPE;

/* A method's first argument. */
struct depot *depot_check(struct call call);

/* A string that any database can index. */
const char *depot_check_name(struct call call, int index, const char *what);

/* False, with the reason pushed, if there is no calendar module. */
bool depot_load_calendar(lua_State *L, struct depot *queue);

/* roster.c: closes the queues that nothing uses any more, and lists this one. If another file has
 * its label, it takes its path for one. */
void roster_add(lua_State *L, struct depot *queue);
void roster_notice_opened(struct host *host);

/* enqueuing.c */
int depot_submit(lua_State *L);
int depot_after(lua_State *L);
int depot_at(lua_State *L);
int depot_every_rate(lua_State *L);
int depot_every_delay(lua_State *L);
int depot_cron(lua_State *L);
int depot_cancel(lua_State *L);
int depot_retry(lua_State *L);
int depot_batch(lua_State *L);
void declarations_free(struct declaration *declarations);

/* inspecting.c */
int depot_stats(lua_State *L);
int depot_list(lua_State *L);

/* handling.c */
int depot_handle(lua_State *L);

#endif
