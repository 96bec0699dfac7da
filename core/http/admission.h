/* Decides which waiting request may start, so that descriptors never run out. For the I/O thread.
 *
 * A request may start only if that leaves some descriptors free: the more we hold, and the more
 * its origin holds, the more it must leave. So the rest of the program can still open files, and an
 * origin that hangs leaves room for the others. Origins take turns; each one's requests go in
 * order. */
#ifndef CORE_HTTP_ADMISSION_H
#define CORE_HTTP_ADMISSION_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

/* A request's place. Zeroed, it has none. */
struct ticket {
    struct origin *origin;
    bool is_running;
    TAILQ_ENTRY(ticket) link;
};

struct admission {
    /* The client keeps these up to date. */
    size_t sockets; /* open */
    size_t busy;    /* those of them that requests are using; the rest are idle connections */
    size_t lookups; /* of names, under way */

    size_t running;
    void *origins;              /* a tsearch tree of those with a ticket */
    TAILQ_HEAD(, origin) turns; /* those with a ticket that waits */
};

/* Joins the back of that origin's queue. False if out of memory. */
bool admission_join(struct admission *admission, struct ticket *ticket, const char *origin);

/* A running ticket goes back to the front of its queue. */
void admission_put_back(struct admission *admission, struct ticket *ticket);

/* Does nothing if it has no place. */
void admission_leave(struct admission *admission, struct ticket *ticket);

/* Returns a ticket that is now running, or NULL. With `needs_idle`, it must either use an idle
 * connection or close one. If none is running, there is always room for one. */
struct ticket *admission_next(struct admission *admission, bool *needs_idle);

/* Whether a lookup, or reading certificates, may just have failed for want of a descriptor. */
bool descriptors_are_exhausted(void);

size_t descriptor_limit(void);

#endif
