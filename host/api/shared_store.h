/* The stores of sched.shared, which the command keeps across reloads. */
#ifndef HOST_API_SHARED_STORE_H
#define HOST_API_SHARED_STORE_H

#include <pthread.h>

struct stores {
    pthread_mutex_t lock;
    void *by_name;
    size_t count, sweep_at;
};

#endif
