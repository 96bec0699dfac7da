/* Finding which task of a new script is which of the old one. Tasks that are alike pair in the
 * order that they were declared. */
#ifndef HOST_RELOAD_TASK_MATCH_H
#define HOST_RELOAD_TASK_MATCH_H

#include "host/reload/task_transfer.h"

/* From the surest to the least sure. */
enum match_kind {
    MATCH_KEY,  /* the same identity and schedule */
    MATCH_NAME, /* the same name */
    MATCH_CRON, /* no name and the same cron times: another task, but a time must not run twice */
    MATCH_KINDS,
};

/* A hash table of transfers, each in a chain for every kind of match. Zeroed, it is empty. */
struct task_index {
    uint32_t *links; /* each bucket's head, followed by each entry's next link */
    size_t buckets;
};

/* Makes room for that many transfers, and empties the index. False if there is not enough memory,
 * which cannot happen if it had the room. */
bool task_index_reserve(struct task_index *index, uint32_t count);

/* Adds the unmatched transfers to an empty index. */
void task_index_fill(struct task_index *index, struct transfer *transfers, uint32_t count);

/* Gives `successor`, which may be NULL, to the transfer, on the terms of that kind of match. */
void task_pair(struct transfer *transfer, enum match_kind kind, struct task_key key,
               struct job *successor);

/* Calls task_pair for the first unmatched transfer that is like `key`. Returns it, or NULL. */
struct transfer *task_match(struct task_index *index, struct transfer *transfers,
                            enum match_kind kind, struct task_key key, struct job *successor);

#endif
