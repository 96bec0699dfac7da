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

/* In the job's home: whether it may ask where it runs, or has settings that hold only on workers.
 * `seen` starts as NULL, and saves looking at one function's code twice in a row. */
bool budget_must_move(lua_State *L, const struct job *job, const struct text **seen);

/* In the job's home: whether it is worth planning at that time; and worth sending to a worker on a
 * copy that it has already. */
bool budget_allows(const struct job *job, lsched_nanos now);
bool budget_allows_hand_over(const struct job *job, lsched_nanos now);

/* As budget_allows, for a one-shot that is yet to be made with that default name. */
bool budget_allows_site(struct state *home, const struct scheduler *scheduler,
                        const struct text *name);

/* The steps that planning may take: for any batch of that job's home; for each function in it; and
 * for each of its `count` jobs, if that one's code has been slow. */
int64_t budget_base_steps(const struct job *job, lsched_nanos now);
enum { BUDGET_STEPS_PER_JOB = 200 };
int64_t budget_earned_steps(const struct job *job, uint32_t count);

/* In its home: the job is to run there, for want of budget. */
void budget_note_stay(const struct job *job);

/* How many jobs to plan along with it. */
uint32_t budget_batch_size(const struct job *job);

/* What it costs to move that many jobs, whose planning began at `start` and has just ended. */
lsched_nanos budget_cost(uint32_t count, lsched_nanos start);

/* In the jobs' home, with that cost: note the move for each job, and charge it to only one. */
void budget_note_move(const struct job *job, lsched_nanos cost);
void budget_charge(const struct job *job, lsched_nanos cost);

/* Notes and charges the move of a job that has left with no planning. */
void budget_charge_hand_over(const struct job *job);

/* As budget_note_move and budget_charge, if planning `count` jobs was given up after that many
 * steps. Only a larger allowance is worth paying for next. */
void budget_note_failure(const struct job *job, uint32_t count, int64_t steps);
void budget_charge_time(const struct job *job, lsched_nanos cost);

/* On any thread, when the job has been running there since `start`. True if that was slow. */
bool budget_note_run(const struct job *job, lsched_nanos start);

/* On any thread: the job can tell where it runs, so cost must not decide that. */
void budget_exempt(const struct job *job);

#endif
