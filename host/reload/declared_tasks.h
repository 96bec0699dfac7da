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
    uint32_t first, count; /* the numbers of its tasks */
};

struct declared_tasks {
    /* All that each task has to itself, as there may be millions. */
    VECTOR(_Atomic uint32_t) schedules;
    VECTOR(struct series) series;

    /* The script got to its end or to sched.run. So what it scheduled after loading was part of its
     * start too, and no answer to some input. */
    _Atomic bool has_parked;
};

/* Makes room for one more task. False if out of memory. */
bool declared_tasks_reserve(lua_State *L, struct declared_tasks *tasks);

/* Cannot fail after declared_tasks_reserve. */
void declared_tasks_add(struct declared_tasks *tasks, const struct job *job, struct task_key key);

/* After the last addition. From then on any thread may find, note and list the tasks. */
void declared_tasks_seal(struct declared_tasks *tasks);

/* Finds the number of the job, or of the first in its chain. False if that is not one of them. */
bool declared_tasks_find(const struct declared_tasks *tasks, const struct job *job,
                         uint32_t *number);

/* Gives the job TRAIT_AWAITED, if it is one of them and was due at once. */
void declared_tasks_note_awaited(struct declared_tasks *tasks, const struct job *job);

/* Has the next script run the job's task, though the job will have ended. */
void declared_tasks_note_unfinished(struct declared_tasks *tasks, const struct job *job);

struct declared_task {
    struct task_key key;
    struct job *job; /* NULL if it has ended */
};

/* Returns every task by its number, for the caller to free. Its job is the latest in its chain that
 * is among `jobs`. NULL if out of memory. */
struct declared_task *declared_tasks_list(const struct declared_tasks *tasks,
                                          const struct job_list *jobs);

void declared_tasks_free(struct declared_tasks *tasks);

#endif
