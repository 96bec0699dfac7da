/* Moving a job is work, and can cost far more than the job. So each home pays for it from a budget:
 * a small share of the time that passes, and a share of the time that slow runs take, which moving
 * can save. Past it, jobs whose code has been quick run where they are, unplanned. */
#ifndef HOST_DISPATCH_BUDGET_H
#define HOST_DISPATCH_BUDGET_H

#include "host/job/job.h"

enum { BUDGET_SITES = 256 };

/* Zeroed, it is full. Other threads only add to `earned`, and set the flags. */
struct budget {
    lsched_nanos spent_until; /* when the passing of time will have paid for all moves so far */
    struct site_costs {
        _Atomic lsched_nanos earned;
        lsched_nanos last_cost; /* 0 until it has moved, since its code may be slow */
        uint32_t last_count;    /* the jobs that planning was given up on; 0 after a move */
        uint32_t stays;         /* runs at home since then, up to that number */
        _Atomic bool must_move;
    } sites[BUDGET_SITES];       /* one for each call site, though a few share */
    _Atomic lsched_nanos earned; /* for any job */
};

/* ---- Whether to move. In the job's home ---- */

/* Whether cost must not keep the job home: it may ask where it runs, or has settings that hold only
 * on workers. `seen` starts as NULL, and saves looking at one function's code twice in a row. */
bool budget_must_move(lua_State *L, const struct job *job, const struct text **seen);

/* Whether the job is worth planning. */
bool budget_allows(const struct job *job, lsched_nanos now);

/* As budget_allows, for a one-shot that is yet to be made with that default name. */
bool budget_allows_site(struct state *home, const struct scheduler *scheduler,
                        const struct text *name);

/* Whether the job is worth sending to a worker, on a copy that it has already. */
bool budget_allows_hand_over(const struct job *job, lsched_nanos now);

/* ---- How much to plan. In the job's home ---- */

/* How many jobs to plan along with this one. */
uint32_t budget_batch_size(const struct job *job);

/* Planning a batch may take the base steps, and more for each of its `count` jobs: a fixed number
 * if the job has a function of its own, and what its code has earned by being slow. */
int64_t budget_base_steps(const struct job *job, lsched_nanos now);
enum { BUDGET_STEPS_PER_JOB = 200 };
int64_t budget_earned_steps(const struct job *job, uint32_t count);

/* ---- Paying. In the job's home ---- */

/* What it costs to move `count` jobs, whose planning began at `start` and has just ended. */
lsched_nanos budget_cost(uint32_t count, lsched_nanos start);

/* After a batch has moved: note its cost for each job, and charge it to only one. */
void budget_note_move(const struct job *job, lsched_nanos cost);
void budget_charge(const struct job *job, lsched_nanos cost);

/* Notes and charges the move of a job that has left with no planning. */
void budget_charge_hand_over(const struct job *job);

/* After planning `count` jobs was given up at that many steps: note that for each job, so that the
 * next attempt waits for a larger allowance, and charge the time to only one. */
void budget_note_failure(const struct job *job, uint32_t count, int64_t steps);
void budget_charge_time(const struct job *job, lsched_nanos cost);

/* The job is to run at home, for want of budget. */
void budget_note_stay(const struct job *job);

/* ---- Learning from runs. On the run's thread ---- */

/* The job has been running since `start`. True if that was slow, which earns budget. */
bool budget_note_run(const struct job *job, lsched_nanos start);

/* The job has asked where it runs, so cost must not decide that for its call site. */
void budget_exempt(const struct job *job);

#endif
