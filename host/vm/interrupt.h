/* Stopping Lua code from another thread, at no cost until it is used.
 *
 * A signal makes the code's own thread set a hook. The hook raises, and goes on raising after a
 * pcall, except while a <close> or xpcall handler has its time to clean up. Where a signal cannot
 * reach, code that has a time limit is watched instead: it has the hook from the start. */
#ifndef HOST_VM_INTERRUPT_H
#define HOST_VM_INTERRUPT_H

#include "host/vm/vm.h"

#include <signal.h>

/* Ignored unless handled, and hardly used by programs. */
#define DEFAULT_INTERRUPT_SIGNAL SIGURG

#define CLEAN_UP_TIME (2 * LSCHED_SECOND)

/* Call once for each state, before any other function here. */
void interrupt_open(struct vm *vm);

/* Makes sure that an interrupt will stop that code, in whichever coroutine it is by then. Call it
 * before the code starts, and clear `watched` after. Free in a state that the host owns and may
 * signal. */
void interrupt_watch(struct vm *vm, struct interruptible *code);

/* Undoes interrupt_watch for the running code, which then runs at full speed. */
void interrupt_stop_watching(struct vm *vm);

/* Call when the running code may go on in `thread`, or has changed the hook there. */
void interrupt_follow(struct vm *vm, lua_State *thread);

/* Makes the calling thread the one to signal for that state. A state that the host owns keeps its
 * claim; any other state has a claim only while it waits. Claims on one thread nest. */
void interrupt_claim_thread(struct vm *vm);

/* Ends the claim of interrupt_claim_thread. */
void interrupt_release_thread(struct vm *vm);

/* The state that last claimed this thread, and has not released it; or NULL. */
struct vm *interrupt_claimed_vm(void);

/* Signals the state's thread. Call it from any thread, after setting the `why` of code that may be
 * running there. */
void interrupt_signal(struct vm *vm);

/* Pushes the error that an interrupted run raises. */
void interrupt_push_error(lua_State *L, enum interruption why);

/* Any thread. Breaks off the script itself; jobs at home are not affected. */
void interrupt_script(struct vm *vm);

/* Takes interrupt_script back, and returns whether it had been called. */
static inline bool interrupt_forget_script(struct vm *vm) {
    return atomic_exchange(&vm->interrupts.script_why, INTERRUPTION_NONE);
}

/* Whether the code that is running in this state has been interrupted, and why. */
enum interruption interrupt_pending(struct vm *vm);

/* Holds back the interrupt of the script or run, for code that is called inside it but is no part
 * of it, such as a hook. Postponements nest. */
void interrupt_postpone(struct vm *vm);

/* Ends a postponement. */
void interrupt_allow(struct vm *vm);

/* Makes the code on `L` answer to `why` alone, even inside a postponement. What it answered to
 * before is saved in `outer`. Calls nest. */
void interrupt_begin_call(struct vm *vm, lua_State *L, _Atomic uint8_t *why,
                          struct interruptible *outer);

/* Restores what interrupt_begin_call saved. */
void interrupt_end_call(struct vm *vm, lua_State *L, const struct interruptible *outer);

/* Raises if the code running on `L` has been interrupted. For C functions that wait. */
void interrupt_check(lua_State *L, struct vm *vm);

/* ---- Telling the signal handler what is running, on the state's own thread ---- */

/* If an interrupt is pending, sets the hook and stops the child process. */
void interrupt_rearm(struct vm *vm);

/* Notes the coroutine that the running code is in, and returns the previous one. */
lua_State *interrupt_track_thread(struct vm *vm, lua_State *thread);

/* Notes the process that os.execute is waiting for, or 0. */
void interrupt_track_child(struct vm *vm, int child);

/* Makes `run` the current run. Returns the previous one, which is waiting below it on the C stack,
 * or NULL. Switch back to that when `run` stops. */
static inline struct interruptible *interrupt_switch(struct vm *vm, struct interruptible *run) {
    struct interruptible *before = atomic_load_explicit(&vm->interrupts.run, memory_order_relaxed);
    atomic_store_explicit(&vm->interrupts.run, run, memory_order_relaxed);
    atomic_store_explicit(&vm->interrupts.run_why, run ? run->why : NULL, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (run && vm->interrupts.ctrl_c) *run->why = INTERRUPTION_CANCEL;
    if (run ? *run->why : *vm->interrupts.script.why) interrupt_rearm(vm);
    return before;
}

#endif
