#include "core/http/admission.h"

#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>

enum {
    ALWAYS_SPARE = 8,
    HELD_FOR_EACH_SPARE = 8,
    FOR_A_LOOKUP = 4,                          /* libcurl's pair, and those of getaddrinfo */
    LEFT_FOR_OTHER_ORIGINS = 4 * FOR_A_LOOKUP, /* of which this request may take nearly half */
};

struct origin {
    const char *name; /* first, so that a pointer to a name can serve as a key */
    size_t running;
    TAILQ_HEAD(, ticket) waiting;
    TAILQ_ENTRY(origin) link;
    char text[];
};

/* ---- Descriptors ---- */

size_t descriptor_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur > INT_MAX ? INT_MAX : limit.rlim_cur;
}

/* Descriptors are given out lowest first, so those above a free one are very likely free too. */
static bool has_free(size_t limit, size_t count) {
    return count < limit && fcntl((int)(limit - count), F_GETFD) < 0;
}

bool descriptors_are_exhausted(void) {
    return !has_free(descriptor_limit(), FOR_A_LOOKUP);
}

static bool has_room(const struct admission *admission, const struct origin *origin, size_t limit,
                     bool *needs_idle) {
    size_t least = ALWAYS_SPARE + admission->lookups * FOR_A_LOOKUP;
    size_t spare = (admission->sockets + origin->running) / HELD_FOR_EACH_SPARE;
    if (origin->running) spare += LEFT_FOR_OTHER_ORIGINS;
    *needs_idle = false;
    if (has_free(limit, least + spare)) return true;
    size_t idle = admission->sockets - admission->busy;
    *needs_idle = idle > 0;
    if (!admission->running) return true;
    return *needs_idle && has_free(limit, least + (spare > idle ? spare - idle : 0));
}

/* ---- Queues ---- */

static int compare_names(const void *a, const void *b) {
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

static struct origin *find_or_add(struct admission *admission, const char *name) {
    struct origin **found = tfind(&name, &admission->origins, compare_names);
    if (found) return *found;
    size_t size = strlen(name) + 1;
    struct origin *origin = calloc(1, sizeof *origin + size);
    if (!origin) return NULL;
    origin->name = memcpy(origin->text, name, size);
    TAILQ_INIT(&origin->waiting);
    if (tsearch(origin, &admission->origins, compare_names)) return origin;
    free(origin);
    return NULL;
}

static void set_running(struct admission *admission, struct ticket *ticket, bool is_running) {
    ticket->is_running = is_running;
    ticket->origin->running += is_running ? 1 : -1;
    admission->running += is_running ? 1 : -1;
}

bool admission_join(struct admission *admission, struct ticket *ticket, const char *name) {
    struct origin *origin = ticket->origin = find_or_add(admission, name);
    if (!origin) return false;
    if (TAILQ_EMPTY(&origin->waiting)) TAILQ_INSERT_TAIL(&admission->turns, origin, link);
    TAILQ_INSERT_TAIL(&origin->waiting, ticket, link);
    return true;
}

void admission_put_back(struct admission *admission, struct ticket *ticket) {
    struct origin *origin = ticket->origin;
    set_running(admission, ticket, false);
    if (TAILQ_EMPTY(&origin->waiting)) TAILQ_INSERT_HEAD(&admission->turns, origin, link);
    TAILQ_INSERT_HEAD(&origin->waiting, ticket, link);
}

void admission_leave(struct admission *admission, struct ticket *ticket) {
    struct origin *origin = ticket->origin;
    if (!origin) return;
    if (ticket->is_running) {
        set_running(admission, ticket, false);
    } else {
        TAILQ_REMOVE(&origin->waiting, ticket, link);
        if (TAILQ_EMPTY(&origin->waiting)) TAILQ_REMOVE(&admission->turns, origin, link);
    }
    ticket->origin = NULL;
    if (origin->running || !TAILQ_EMPTY(&origin->waiting)) return;
    tdelete(origin, &admission->origins, compare_names);
    free(origin);
}

struct ticket *admission_next(struct admission *admission, bool *needs_idle) {
    struct origin *origin = TAILQ_FIRST(&admission->turns);
    if (!origin) return NULL;
    for (size_t limit = descriptor_limit(); !has_room(admission, origin, limit, needs_idle);)
        /* If there is no room for an origin that runs nothing, there is none for any other. */
        if (!origin->running || !(origin = TAILQ_NEXT(origin, link))) return NULL;
    struct ticket *ticket = TAILQ_FIRST(&origin->waiting);
    TAILQ_REMOVE(&origin->waiting, ticket, link);
    TAILQ_REMOVE(&admission->turns, origin, link);
    if (!TAILQ_EMPTY(&origin->waiting)) TAILQ_INSERT_TAIL(&admission->turns, origin, link);
    set_running(admission, ticket, true);
    return ticket;
}
