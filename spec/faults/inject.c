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

/* ---- Blocks that a trial may lose. LeakSanitizer passes over what it can reach from here. ---- */

static struct blocks {
    _Atomic size_t count;
    _Atomic bool excused;
    void *addresses[1 << 14];
    struct blocks *earlier;
} blocks;

static void *note(void *block) {
    size_t at = atomic_fetch_add_explicit(&blocks.count, 1, memory_order_relaxed);
    if (at < sizeof blocks.addresses / sizeof(void *)) blocks.addresses[at] = block;
    return block;
}

void inject_excuse_leaks(void) {
    blocks.excused = true;
}

void *__real_malloc(size_t size); // NOLINT(bugprone-reserved-identifier)

static void forget_blocks(void) {
    struct blocks *kept = blocks.excused ? __real_malloc(sizeof blocks) : NULL;
    if (kept) memcpy(kept, &blocks, sizeof blocks);
    blocks = (struct blocks){.earlier = kept ? kept : blocks.earlier};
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
        forget_blocks();
    } while (inject_has_struck());
    return trials;
}

/* The linker chooses these names. */
// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
#define WRAP(type, filter, name, resource, error, failure, parameters, arguments)                  \
    type __real_##name parameters;                                                                 \
    __attribute__((used)) type __wrap_##name parameters {                                          \
        if (!inject_strikes(resource)) return filter(__real_##name arguments);                     \
        errno = error;                                                                             \
        return failure;                                                                            \
    }

WRAP(void *, note, malloc, MEMORY, ENOMEM, NULL, (size_t size), (size))
WRAP(void *, note, calloc, MEMORY, ENOMEM, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, note, realloc, MEMORY, ENOMEM, NULL, (void *block, size_t size), (block, size))
WRAP(void *, note, aligned_alloc, MEMORY, ENOMEM, NULL, (size_t unit, size_t size), (unit, size))
WRAP(char *, note, strdup, MEMORY, ENOMEM, NULL, (const char *text), (text))
WRAP(int, +, eventfd, DESCRIPTOR, EMFILE, -1, (unsigned count, int flags), (count, flags))
WRAP(int, +, pipe2, DESCRIPTOR, EMFILE, -1, (int ends[2], int flags), (ends, flags))
WRAP(int, +, pthread_create, THREAD, EAGAIN, EAGAIN,
     (pthread_t * thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument),
     (thread, attributes, start, argument))
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
