/* What library functions written in C do with their arguments. */
#ifndef HOST_ANALYSIS_BUILTINS_H
#define HOST_ANALYSIS_BUILTINS_H

enum builtin {
    BUILTIN_UNKNOWN, /* its arguments escape */
    BUILTIN_READS,
    BUILTIN_TYPE,
    BUILTIN_ASSERT,
    BUILTIN_PAIRS,
    BUILTIN_IPAIRS,
    BUILTIN_NEXT,
    BUILTIN_NEXT_ITEM, /* what ipairs returns */
    BUILTIN_RAWGET,
    BUILTIN_SELECT,
    BUILTIN_UNPACK,
    BUILTIN_STORES, /* its other arguments, into its first */
    BUILTIN_REMOVE,
    BUILTIN_SORT,
    BUILTIN_MOVE,
    BUILTIN_SETMETATABLE,
    BUILTIN_PCALL,
    BUILTIN_XPCALL,
    BUILTIN_REQUIRE,
    BUILTIN_REDIRECTS, /* io's default files, when given an argument */
    BUILTIN_GET,       /* task:get */
    BUILTIN_WAITS,
    BUILTIN_AT_HOME,
    BUILTIN_REACHES_ANYTHING,
};

/* `name` is as library.h gives it. */
enum builtin builtin_named(const char *name);

#endif
