/* A run in progress, with its coroutine. Finished ones are kept for the next run. */
#ifndef HOST_JOB_ACTIVATION_H
#define HOST_JOB_ACTIVATION_H

#include "host/job/job.h"

struct activation {
    struct interruptible interruptible;
    struct state *state;
    lua_State *thread;
    int reference; /* in the registry, of the userdata that this is */
    struct activation *next_spare;

    struct job *job;
    bool on_copy, has_strings;
    bool raised;
    bool suspending; /* its yield is ours, and not a stray coroutine.yield */
    lsched_nanos resume_at;
    const struct wait *wait; /* while it is suspended */
    struct run_event event;

    /* Jobs that this run has scheduled, which may leave when it ends. Once the run has waited, they
     * are placed as under a live script instead. */
    VECTOR(struct job *) children;
    bool children_stay;
};

/* What a state keeps so that its next run starts quickly. */
struct activations {
    struct activation *spares;
    int spare_count;
    struct snapshot *hot;   /* a weak reference to the last one that a job ran from */
    lua_State *hot_objects; /* holds its copy's objects, and never runs */
    bool hot_has_strings;
};

/* Takes over the reference. `traceback` may be NULL. */
static inline void activation_set_traceback(struct activation *activation, struct text *traceback) {
    text_release(activation->event.traceback);
    activation->event.traceback = traceback;
}

/* Adds one to the state's spares. */
void activation_create(lua_State *L, struct state *state);

/* Makes room for one more child, forgetting those that have been cancelled when it is short. */
void activation_reserve_child(lua_State *L, struct activation *activation);

/* After its run. A coroutine that did not return normally is not `reusable`. Cannot raise. */
void activation_recycle(struct activation *activation, bool reusable);

/* Cannot raise. */
void activation_push_thread(lua_State *L, const struct activation *activation);

/* As the run waits: its children will not leave when it ends. Cannot raise. */
void activation_keep_children(struct activation *activation);

/* The captures that the run uses, and that its children share. Takes no reference. */
struct parent_captures activation_parent_captures(const struct activation *activation);

/* Pushes this state's copy of those captures, and returns its stack index; or 0 if there is none.
 */
int parent_captures_push_copy(lua_State *L, struct parent_captures parent_captures);

/* Swaps in or out the methods that the script has given to strings. Cannot raise. */
void activation_swap_strings(struct activation *activation, bool applying);

#endif
