#include "core/io/resolver.h"

#include "core/base/platform.h"
#include "core/base/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum { MAX_THREADS = 64 };

enum lookup_state { LOOKUP_QUEUED, LOOKUP_RUNNING, LOOKUP_ABANDONED, LOOKUP_DONE };

struct lookup {
    TAILQ_ENTRY(lookup) link;
    enum lookup_state state;
    void (*done)(void *context);
    void *context;
    struct addrinfo *addresses;
    int family, status, error;
    char name[];
};

/* The lock guards all of this, and each lookup's state. */
static struct {
    pthread_mutex_t lock;
    TAILQ_HEAD(, lookup) queue;
    int threads;
} resolver = {PTHREAD_MUTEX_INITIALIZER, TAILQ_HEAD_INITIALIZER(resolver.queue), 0};

static void destroy(struct lookup *lookup) {
    if (lookup->addresses) freeaddrinfo(lookup->addresses);
    free(lookup);
}

static void resolve(struct lookup *lookup) {
    struct addrinfo hints = {.ai_family = lookup->family, .ai_socktype = SOCK_STREAM};
    errno = 0;
    lookup->status = getaddrinfo(lookup->name, NULL, &hints, &lookup->addresses);
    lookup->error = errno;
}

static void *serve(void *unused) {
    pthread_detach(pthread_self());
    platform_name_thread("sched-lookup");
    pthread_mutex_lock(&resolver.lock);
    for (struct lookup *lookup; (lookup = TAILQ_FIRST(&resolver.queue));) {
        TAILQ_REMOVE(&resolver.queue, lookup, link);
        lookup->state = LOOKUP_RUNNING;
        pthread_mutex_unlock(&resolver.lock);
        resolve(lookup);
        pthread_mutex_lock(&resolver.lock);
        if (lookup->state == LOOKUP_ABANDONED) {
            destroy(lookup);
            continue;
        }
        lookup->state = LOOKUP_DONE;
        lookup->done(lookup->context);
    }
    resolver.threads--;
    pthread_mutex_unlock(&resolver.lock);
    return unused;
}

struct lookup *lookup_start(const char *name, int family, void (*done)(void *context),
                            void *context) {
    size_t size = strlen(name) + 1;
    struct lookup *lookup = malloc(sizeof *lookup + size);
    if (!lookup) return NULL;
    *lookup = (struct lookup){.done = done, .context = context, .family = family};
    memcpy(lookup->name, name, size);
    pthread_mutex_lock(&resolver.lock);
    pthread_t thread;
    if (resolver.threads < MAX_THREADS && thread_start_unsignalled(&thread, serve, NULL))
        resolver.threads++;
    bool served = resolver.threads > 0;
    if (served) TAILQ_INSERT_TAIL(&resolver.queue, lookup, link);
    pthread_mutex_unlock(&resolver.lock);
    if (served) return lookup;
    free(lookup);
    return NULL;
}

const struct addrinfo *lookup_result(const struct lookup *lookup, const char **error) {
    /* With no descriptor for /etc/hosts, glibc may only say that it does not know the name. */
    bool is_system = lookup->status == EAI_SYSTEM || lookup->error == EMFILE;
    *error = is_system ? strerror(lookup->error) : gai_strerror(lookup->status);
    return lookup->addresses;
}

void lookup_free(struct lookup *lookup) {
    if (!lookup) return;
    pthread_mutex_lock(&resolver.lock);
    bool running = lookup->state == LOOKUP_RUNNING;
    if (lookup->state == LOOKUP_QUEUED) TAILQ_REMOVE(&resolver.queue, lookup, link);
    lookup->state = LOOKUP_ABANDONED;
    pthread_mutex_unlock(&resolver.lock);
    if (!running) destroy(lookup);
}
