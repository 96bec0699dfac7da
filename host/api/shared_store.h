/* The stores of sched.shared, which are kept across reloads. */
#ifndef HOST_API_SHARED_STORE_H
#define HOST_API_SHARED_STORE_H

#include <pthread.h>

struct stores {
    pthread_mutex_t lock;
    void *by_name;
    size_t count, sweep_at;
};

/* Once no host uses them. */
void stores_clear(struct stores *stores);

#endif
