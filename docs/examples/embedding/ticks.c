/* C callbacks on the pool, with no Lua.
 *     cc ticks.c $(pkg-config --cflags --libs lsched) */
#include <lsched.h>
#include <stdio.h>

static void tick(void *data, struct lsched_run *run) {
    int *ticks = data;
    printf("tick %d on worker %d\n", ++*ticks, run->place);
    run->last = *ticks == 3;
}

int main(void) {
    lsched *pool;
    if (lsched_create(NULL, &pool) != LSCHED_OK) return 1;
    int ticks = 0;
    lsched_every_rate(pool, 0, 20 * LSCHED_MILLISECOND, tick, &ticks);
    lsched_wait_idle(pool, LSCHED_NEVER);
    lsched_destroy(pool);
    return ticks == 3 ? 0 : 1;
}
