/* The tasks that a script declared while it loaded, remembered even after they have ended, so that
 * the next version of the script can be compared with it. They are numbered in order, from 0.
 * Zeroed, it is empty. */
#ifndef HOST_RELOAD_DECLARED_TASKS_H
#define HOST_RELOAD_DECLARED_TASKS_H

#include "host/reload/task_key.h"

/* Tasks with one identity, scheduled one straight after another, as by a loop. */
struct series {
    const struct scheduler *scheduler; /* only compared, as it may have gone */
    uint64_t first_serial, identity;
    uint32_t first, count;
};

struct declared_tasks {
    /* All that each task has to itself, as there may be millions. */
    VECTOR(_Atomic uint32_t) schedules;
    VECTOR(struct series) series;
};

/* Makes room for one more, so that declared_tasks_add cannot fail. False if out of memory. */
bool declared_tasks_reserve(lua_State *L, struct declared_tasks *tasks);
void declared_tasks_add(struct declared_tasks *tasks, const struct job *job, struct task_key key);

/* After the last addition. From then on any thread may call the next three. */
void declared_tasks_seal(struct declared_tasks *tasks);

/* False if the job is not one of them. */
bool declared_tasks_find(const struct declared_tasks *tasks, const struct job *job,
                         uint32_t *number);

/* Gives the job TRAIT_AWAITED, if it is one of them and was due at once. */
void declared_tasks_note_awaited(struct declared_tasks *tasks, const struct job *job);

struct declared_task {
    struct task_key key;
    struct job *job; /* NULL if it has ended */
};

/* Returns every task by its number, with its job if that is among `jobs`, for the caller to free.
 * NULL if out of memory. */
struct declared_task *declared_tasks_list(const struct declared_tasks *tasks,
                                          const struct job_list *jobs);

void declared_tasks_free(struct declared_tasks *tasks);

#endif
