/* Finds one page of tasks among millions, in the order that an operator wants them: running, the
 * longest first; then failing, paused and pending, each by deadline. It takes one pass over the
 * tasks, and memory in proportion to those up to the page's end.
 *
 * The caller holds the monitor's lock from taking a listing until it has done with the entries. */
#ifndef HOST_STATUS_TASK_LIST_H
#define HOST_STATUS_TASK_LIST_H

#include "core/pool/task_scan.h"
#include "host/command/status/monitor.h"
#include "host/command/status/search.h"

enum { LISTING_PAGE = 50, LISTING_LARGEST_PAGE = 1000, LISTING_MOST_SEATED = 256 };

struct query {
    size_t offset, limit;
    const struct search *search; /* optional: for part of the name */
    const char *name;            /* optional: all of it */
};

struct entry {
    uint64_t rank;
    lsched_id id;
    struct ledger *ledger;
};

struct listing {
    struct entry *page;
    size_t count, matches;

    /* These take no notice of the query. */
    size_t tasks, running, failing, paused, overdue;
    struct entry seated[LISTING_MOST_SEATED]; /* runs that have a thread at this moment */
    size_t seated_count;

    struct entry *storage;
};

/* False if out of memory. Either way the listing must be freed. */
bool listing_take(struct listing *listing, struct monitor *monitor, const struct query *query);
void listing_free(struct listing *listing);

/* A task as it is now. */
struct portrait {
    struct job *job; /* with a reference; NULL if the task has ended */
    struct sighting sighting;
    lsched_nanos began; /* or NOT_RUNNING */
    bool failing;
};

struct portrait listing_look_up(const struct entry *entry);

/* A task's id for operators, which no other task in the process has had. */
enum { LISTING_ID_SIZE = 32 };
void listing_format_id(const struct entry *entry, char id[LISTING_ID_SIZE]);

/* False if `id` cannot be that of a live task. */
bool listing_parse_id(const struct monitor *monitor, const char *id, struct entry *entry);

#endif
