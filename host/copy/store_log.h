/* Jobs that only store into a table need no copy of it. They get a proxy, which logs their stores
 * for the original. The same goes for jobs that only append to a list. */
#ifndef HOST_COPY_STORE_LOG_H
#define HOST_COPY_STORE_LOG_H

#include "host/base/memory.h"

void store_log_push_proxy(lua_State *L);

/* Pushes the stores made in this state since the last call, as a list of table, key, value and so
 * on, whose length is its field 0. With a list as the key, it has the items appended to that list.
 * False, with nothing pushed, if there were none. */
bool store_log_take(lua_State *L);

/* Where a run comes in the order in which one state would have started the runs. */
struct store_order {
    int64_t due;
    uint64_t id;
};

/* Makes the stores of the log at `log`, except over those of a later run, and puts its appends
 * before those of later runs. The table at `history` remembers which run made each. */
void store_log_replay(lua_State *L, int log, int history, struct store_order order);

#endif
