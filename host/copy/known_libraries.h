/* What the functions of well-known libraries do, where their code cannot be read: those written in
 * C, and our own. A function that is not listed keeps its job at home. */
#ifndef HOST_COPY_KNOWN_LIBRARIES_H
#define HOST_COPY_KNOWN_LIBRARIES_H

#include "host/base/shareable.h"
#include "host/bytecode/bytecode.h"

/* What a call does with its arguments. */
enum builtin {
    BUILTIN_READS,      /* reads them, and all that they hold */
    BUILTIN_CALLS_BACK, /* reads them, and calls the functions among their fields */
    BUILTIN_SHOWS,      /* passes them to tostring */
    BUILTIN_COPIES,     /* copies them, with all that they hold, out of the Lua state */
    BUILTIN_ESCAPES,    /* may keep, change or call them */
    BUILTIN_UPDATES,    /* stores plain values in them, and may return any but the first */
    BUILTIN_AT_HOME,    /* as BUILTIN_ESCAPES, and is not safe on a worker */
    BUILTIN_REACHES_ANYTHING,

    /* Followed one by one, from analysis/builtins.c. */
    BUILTIN_ASSERT,
    BUILTIN_ATTRIBUTES,
    BUILTIN_CONCAT,
    BUILTIN_CREATE,
    BUILTIN_ERROR,
    BUILTIN_EXTREME,
    BUILTIN_GETMETATABLE,
    BUILTIN_GSUB,
    BUILTIN_INSERT,
    BUILTIN_IPAIRS,
    BUILTIN_LOAD,
    BUILTIN_MOVE,
    BUILTIN_NEWTRY,
    BUILTIN_NEXT,
    BUILTIN_NEXT_ITEM,
    BUILTIN_PACK,
    BUILTIN_PAIRS,
    BUILTIN_PASSES, /* returns some of its arguments */
    BUILTIN_PCALL,
    BUILTIN_PROTECT,
    BUILTIN_PROTECTED,
    BUILTIN_RAWGET,
    BUILTIN_RAWLEN,
    BUILTIN_RAWSET,
    BUILTIN_REMOVE,
    BUILTIN_REQUIRE,
    BUILTIN_RESUME,
    BUILTIN_SETMETATABLE,
    BUILTIN_SORT,
    BUILTIN_TRY,
    BUILTIN_TYPE,
    BUILTIN_UNPACK,
    BUILTIN_WRAPPED,
    BUILTIN_XPCALL,
    BUILTIN_YIELD,

    /* Followed one by one, in analysis/tasks.c. */
    BUILTIN_ALL,
    BUILTIN_ANY,
    BUILTIN_BATCH,
    BUILTIN_COMMAND,
    BUILTIN_CONFIGURE,
    BUILTIN_GET,
    BUILTIN_ON_DONE,
    BUILTIN_PER_WORKER,
    BUILTIN_POLL,
    BUILTIN_RESOURCE,
    BUILTIN_RUN_COMMAND,
    BUILTIN_SCHEDULE,
    BUILTIN_STORE_UPDATE,
    BUILTIN_TASKS,
};

/* What it returns, besides nil, booleans and numbers. */
enum returns {
    RETURNS_STRINGS,
    RETURNS_NUMBERS,  /* nothing besides */
    RETURNS_DATA,     /* strings, and new tables of such data */
    RETURNS_SELF,     /* its first argument, then strings */
    RETURNS_OBJECT,   /* a new object of the class `makes`, then strings */
    RETURNS_ANYTHING, /* data, or what has escaped */
};

/* State that a library keeps for each Lua state, or for the process. */
enum setting {
    SETTING_STREAMS = 1 << 0,
    SETTING_RANDOM = 1 << 1,
    SETTING_JSON = 1 << 2,
    SETTING_BACKTRACKING = 1 << 3,
    SETTING_DIRECTORY = 1 << 4,
    SETTING_PERMISSIONS = 1 << 5,
};

struct behaviour {
    const char *library; /* a module, or a <class> of objects; a final * matches any ending */
    const char *names;   /* between spaces; or *, for a class's other methods */
    enum builtin builtin;
    enum returns returns;
    const char *makes;
    unsigned uses; /* the settings that it depends on */
    unsigned sets; /* the settings that it changes, when it is given an argument */
    bool waits;
};

/* NULL if it is not listed. A name in a nested table has a colon, as in dns:toip. */
const struct behaviour *known_function(struct slice library, struct slice name);
const struct behaviour *known_method(const char *class, struct slice name);
const struct behaviour *known_call_trait(enum call_trait trait);

/* Whether some of the module's functions are listed. */
bool is_known_module(const char *module);

/* Whether loading the module has no effect that a program could notice. */
bool is_harmless_module(const char *module);

/* Whether the metamethods that come from that chunk only find and keep globals. */
bool is_known_environment(struct slice source);

/* The class of a userdata whose metatable has that __name, or NULL. */
const char *known_class(const char *type_name);

/* Whether a class's objects can pass from one Lua state to another. */
bool class_can_cross(const char *class);

#endif
