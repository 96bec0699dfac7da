/* Finds one page of tasks among millions. It takes one pass over the tasks, and memory in
 * proportion to those up to the page's end.
 *
 * The caller holds the lock of script_stats from taking a list until it has done with it. */
#ifndef HOST_STATUS_TASK_LIST_H
#define HOST_STATUS_TASK_LIST_H

#include "core/pool/task_scan.h"
#include "host/command/status/search.h"
#include "host/metrics/script_stats.h"

enum { TASK_LIST_PAGE = 50, TASK_LIST_MAX_PAGE = 1000, TASK_LIST_MAX_SAMPLE = 256 };

/* Any number of these may hold of a task. A set of them has the bit `1 << condition` for each. */
enum task_condition { IS_RUNNING, IS_FAILING, IS_PAUSED, IS_OVERDUE, CONDITIONS };

/* Ties go by name, except in BY_STATE. */
enum task_order {
    BY_STATE, /* running, the longest first; then failing, paused and pending, each by deadline */
    BY_NAME,
    BY_NEXT_RUN,
    BY_DURATION, /* of the last run, the longest first */
    BY_RUNS,     /* the most first */
    BY_FAILURES, /* the most first */
};

struct task_query {
    size_t offset, limit;
    const struct search *search; /* optional: for part of the name */
    const char *name;            /* optional: the whole name */
    const char *key;             /* optional: the whole name, as history_encode_name has it */
    unsigned conditions;         /* that must all hold */
    enum task_order order;
    bool reverse;
};

/* A task, and its place in the order. It may have ended since. */
struct task_ref {
    uint64_t rank : 64 - CONDITIONS, conditions : CONDITIONS;
    lsched_id id;
    struct run_stats *run_stats;
    struct text *name; /* if the order needs it; the list holds a reference */
};

/* The first tasks of some kind that the pass came to. */
struct task_sample {
    struct task_ref first[TASK_LIST_MAX_SAMPLE];
    size_t count;
};

struct task_list {
    struct task_ref *page;
    size_t count;   /* on the page */
    size_t matches; /* on all pages */

    /* Of all tasks, whatever the query is. */
    size_t tasks, counts[CONDITIONS];
    struct task_sample on_thread; /* runs that have a thread at this moment */
    struct task_sample failing;   /* tasks whose last run failed */

    struct task_ref *storage; /* private: the page lies within it */
    size_t stored;
};

/* False if out of memory. Either way the list must be freed. */
bool task_list_take(struct task_list *list, const struct script_stats *script_stats,
                    const struct task_query *query);
void task_list_free(struct task_list *list);

/* A task as it is now. */
struct task_status {
    struct job *job; /* with a reference; NULL if the task has ended */
    struct task_view view;
    lsched_nanos began; /* or NOT_RUNNING */
    bool failing;
};

struct task_status task_list_look_up(const struct task_ref *entry);

/* A task's id for operators, which no other task in the process has had. */
enum { TASK_LIST_ID_SIZE = 32 };
void task_list_format_id(const struct task_ref *entry, char id[TASK_LIST_ID_SIZE]);

/* False if `id` cannot be that of a live task. */
bool task_list_parse_id(const struct script_stats *script_stats, const char *id,
                        struct task_ref *entry);

#endif
