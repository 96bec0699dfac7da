/* The named one-shots that a script schedules soon after it has loaded, as after a first sleep. Its
 * next version will probably schedule them again. One whose name comes twice belongs to a loop, and
 * one whose result the script fetches must run to give it; those are struck off. */
#ifndef COMMAND_LATECOMERS_H
#define COMMAND_LATECOMERS_H

#include "command/manifest.h"

/* Only this many of a script's calls after loading are looked at. */
enum { MOST_LATECOMERS = 1000 };

struct latecomers {
    struct latecomer {
        struct task_mark mark;
        struct job *job; /* with a reference; NULL if its host has closed, or it is struck off */
        bool struck_off;
    } items[MOST_LATECOMERS];
    uint32_t count;
};

/* There must be room. */
void latecomers_add(struct latecomers *latecomers, struct task_mark mark, struct job *job);

/* False if none has that mark's name. */
bool latecomers_strike_off(struct latecomers *latecomers, struct task_mark mark);

/* Gives up the references to that host's jobs, or with NULL to all. */
void latecomers_forget(struct latecomers *latecomers, const struct host *host);

#endif
