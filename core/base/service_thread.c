#include "core/base/service_thread.h"

#include "core/base/thread.h"

#include <stdatomic.h>

static _Thread_local const struct service_thread *current;

sigset_t application_signal_mask(void) {
    if (current) return current->starter_mask;
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    return mask;
}

static void *thread_main(void *service) {
    current = service;
    platform_name_thread(current->name);
    current->run(current->context);
    return NULL;
}

bool service_thread_start(struct service_thread *service) {
    service->starter_mask = application_signal_mask();
    if (!wakeup_fd_open(&service->wakeup)) return false;
    if (thread_start_unsignalled(&service->thread, thread_main, service)) return true;
    wakeup_fd_close(&service->wakeup);
    return false;
}

void service_thread_join(struct service_thread *service) {
    pthread_join(service->thread, NULL);
    wakeup_fd_close(&service->wakeup);
}

void service_thread_post(struct service_thread *service, struct message *message) {
    message->next = service->inbox;
    while (!atomic_compare_exchange_weak(&service->inbox, &message->next, message)) continue;
    wakeup_fd_signal(&service->wakeup);
}

struct message *service_thread_take(struct service_thread *service) {
    struct message *oldest = NULL;
    for (struct message *each = atomic_exchange(&service->inbox, NULL), *next; each; each = next) {
        next = each->next;
        each->next = oldest;
        oldest = each;
    }
    return oldest;
}
