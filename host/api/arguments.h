/* Reading what the user passed. Each of these raises an error that names the call and the
 * argument, as in: sched.after: the delay "5 parsecs" is not a duration: ... */
#ifndef HOST_API_ARGUMENTS_H
#define HOST_API_ARGUMENTS_H

#include "host/base/fields.h"
#include "host/base/memory.h"

struct call {
    lua_State *L;
    const char *name;
};

_Noreturn void call_error(struct call call, const char *format, ...);

bool is_callable(lua_State *L, int index);
void check_callable(struct call call, int index, const char *what);

/* A number of seconds, or text. A positive one is at least a nanosecond. */
lsched_nanos check_duration(struct call call, int index, const char *what);
lsched_nanos check_positive_duration(struct call call, int index, const char *what);

/* LSCHED_NEVER if there is none. */
lsched_nanos optional_timeout(struct call call, int index);

/* The index of the value in a NULL-terminated list, in any case. */
int check_choice(struct call call, int index, const char *what, const char *const *choices);

enum field_type {
    FIELD_BOOLEAN,  /* bool */
    FIELD_COUNT,    /* lua_Integer, from `minimum` to `maximum` */
    FIELD_DURATION, /* lsched_nanos, at least `minimum` */
    FIELD_NUMBER,   /* double, at least `minimum` */
    FIELD_CHOICE,   /* int */
    FIELD_STRING,   /* int: the value is pushed, and this is its stack index */
    FIELD_FUNCTION, /* as FIELD_STRING; the value may be false, for none */
    FIELD_ANY,      /* as FIELD_STRING */
};

/* One entry of an options table, and where it goes in a C structure. Lists end with no name. */
struct field {
    const char *name;
    enum field_type type;
    size_t offset;
    lua_Integer minimum, maximum;
    const char *const *choices;
};

/* Reads the table at `index`, which may be absent. `noun` is what to call an entry. */
void read_fields(struct call call, int index, const char *noun, const struct field *fields,
                 void *into);

/* Copies into `onto` the fields that differ between `before` and `after`. */
void copy_changed_fields(const struct field *fields, const void *before, const void *after,
                         void *onto);

/* Pushes a table of the fields that have a value, apart from any FIELD_NUMBER. */
void push_fields(lua_State *L, const struct field *fields, const void *from);

extern const char *const ON_CHOICES[];       /* as enum on */
extern const char *const ON_ERROR_CHOICES[]; /* as stop_on_error: "continue", then "stop" */

#endif
