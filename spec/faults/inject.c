#include "inject.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 60 };

/* Only a trial's own threads read these, and they have ended before the next is set up. */
static enum resource failing;
static enum extent how_long;
static long first;
static char description[64];

static _Atomic bool armed;
static _Atomic long requests;
static _Thread_local bool is_spared;

/* Relaxed, so as not to give the threads an order that would hide their races. */
bool inject_strikes(enum resource resource) {
    if (!atomic_load_explicit(&armed, memory_order_relaxed) || is_spared || resource != failing)
        return false;
    long past = atomic_fetch_add_explicit(&requests, 1, memory_order_relaxed) - first;
    return past >= 0 && (how_long == FROM_THEN_ON || past <= (how_long == TWICE));
}

void inject_begin(void) {
    armed = true;
}

void inject_end(void) {
    armed = false;
}

void inject_spare_thread(bool spared) {
    is_spared = spared;
}

bool inject_has_struck(void) {
    return requests > first;
}

const char *inject_describe(void) {
    return description;
}

static void on_hang(int number) {
    (void)number;
    static const char HANGS[] = ": the trial hangs\n";
    if (write(STDOUT_FILENO, description, strlen(description)) > 0 &&
        write(STDOUT_FILENO, HANGS, sizeof HANGS - 1) > 0)
        abort();
    _exit(EXIT_FAILURE);
}

long inject_each(enum resource resource, enum extent extent, long stride, void (*trial)(void)) {
    static const char *const RESOURCES[] = {"memory", "descriptor", "thread"};
    static const char *const EXTENTS[] = {"once", "twice", "from then on"};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_hang}, NULL);
    failing = resource;
    how_long = extent;
    long trials = 0;
    do {
        first = trials++ * stride;
        requests = 0;
        snprintf(description, sizeof description, "%s request %ld fails %s", RESOURCES[resource],
                 first + 1, EXTENTS[extent]);
        alarm(PATIENCE_SECONDS);
        trial();
        alarm(0);
    } while (inject_has_struck());
    return trials;
}

/* The linker chooses these names. */
// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
#define WRAP(type, name, resource, error, failure, parameters, arguments)                          \
    type __real_##name parameters;                                                                 \
    __attribute__((used)) type __wrap_##name parameters {                                          \
        if (!inject_strikes(resource)) return __real_##name arguments;                             \
        errno = error;                                                                             \
        return failure;                                                                            \
    }

WRAP(void *, malloc, MEMORY, ENOMEM, NULL, (size_t size), (size))
WRAP(void *, calloc, MEMORY, ENOMEM, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, MEMORY, ENOMEM, NULL, (void *block, size_t size), (block, size))
WRAP(void *, aligned_alloc, MEMORY, ENOMEM, NULL, (size_t unit, size_t size), (unit, size))
WRAP(int, eventfd, DESCRIPTOR, EMFILE, -1, (unsigned count, int flags), (count, flags))
WRAP(int, pipe2, DESCRIPTOR, EMFILE, -1, (int ends[2], int flags), (ends, flags))
WRAP(int, pthread_create, THREAD, EAGAIN, EAGAIN,
     (pthread_t * thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument),
     (thread, attributes, start, argument))
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
