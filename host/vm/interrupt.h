/* Stopping Lua code from another thread, at no cost until it is used.
 *
 * A signal makes the code's own thread set a hook. The hook raises, and goes on raising after a
 * pcall, except while a <close> handler has its time to clean up. */
#ifndef HOST_VM_INTERRUPT_H
#define HOST_VM_INTERRUPT_H

#include "host/job/activation.h"

#include <signal.h>

/* Ignored unless handled, and hardly used by programs. */
#define DEFAULT_INTERRUPT_SIGNAL SIGURG

#define CLEAN_UP_TIME (2 * LSCHED_SECOND)

/* Between these, the calling thread is the one to signal for that state. A state that the host owns
 * keeps its thread; another has one only while it waits. Claims on one thread nest. */
void interrupt_claim_thread(struct state *state);
void interrupt_release_thread(struct state *state);

/* Any thread, after setting `job->interruption`. Breaks off the job's run, if it has one. */
void interrupt_deliver(struct job *job);

/* Any thread. Interrupts the run in progress, and leaves the job to go on. */
void interrupt_run(void *job);

/* Pushes the error that an interrupted run raises. */
void interrupt_push_error(lua_State *L, enum interruption why);

/* Any thread. Breaks off the script itself; jobs at home are not affected. */
void interrupt_script(struct state *root);

/* Whether the code that is running in this state has been interrupted, and why. */
enum interruption interrupt_pending(const struct state *state);

/* Raises if the code running on `L` has been interrupted. For C functions that wait. */
void interrupt_check(lua_State *L, struct state *state);

/* The rest tell the signal handler what is running, on the state's own thread. */
void interrupt_rearm(struct state *state);
/* Returns the coroutine that it was before. */
lua_State *interrupt_track_thread(struct state *state, lua_State *thread);
void interrupt_track_child(struct state *state, int child);

static inline void interrupt_enter(struct state *state, struct activation *activation) {
    atomic_store_explicit(&state->current, activation, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (activation->job->interruption) interrupt_rearm(state);
}

/* `outer` is the run that was waiting for this one on the C stack, or NULL. */
static inline void interrupt_leave(struct state *state, struct activation *outer) {
    atomic_store_explicit(&state->current, outer, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (outer || state->script_interrupted) interrupt_rearm(state);
}

#endif
