/* What the application or the command asks of a host, and of each of its Lua states. */
#ifndef HOST_VM_HOST_SETUP_H
#define HOST_VM_HOST_SETUP_H

#include "host/lsched_lua.h"

struct job;
struct log_record;
struct vm;

struct host_setup {
    void (*take_record)(const struct log_record *record); /* optional: in place of `config.log` */
    bool logs_successes;
    struct stores *stores; /* optional: those of sched.shared, which then outlive the host */
    struct lsched_lua_config config;
    bool owned;    /* the host made the script's state, and may replace its unsafe functions */
    bool embedded; /* the process is not the script's to end */
    _Atomic bool *stuck;       /* optional: set if closing has to leave a worker behind */
    struct observer *observer; /* optional; it must outlive the host */

    /* A history sets all the fields from here on. Without one, they are NULL. */

    /* Hears of every scheduler's runs, after the scheduler's own listeners. */
    struct run_listener *listener;
    /* Remembers tasks from one process to the next. */
    const struct task_store *task_store;
    /* Called by job_note_change. */
    void (*note_change)(struct job *job);
    /* Gets what a state writes to stdout and stderr, on that state's thread. */
    void (*copy_output)(const struct vm *vm, const char *bytes, size_t size);
};

/* The `memory_limit` that a script wants, or the application's limit if that is lower. */
static inline size_t host_setup_cap_memory(const struct host_setup *setup, lua_Integer wanted) {
    uint64_t most = setup->config.memory_limit;
    return (size_t)(most && most < (uint64_t)wanted ? most : (uint64_t)wanted);
}

#endif
