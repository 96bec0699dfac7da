#include "host/analysis/builtins.h"

#include <string.h>

/* The first match counts. A name that ends in a colon stands for the whole module. */
static const struct {
    const char *name;
    enum builtin builtin;
} BUILTINS[] = {
    {"_G:assert", BUILTIN_ASSERT},
    {"_G:dofile", BUILTIN_REACHES_ANYTHING},
    {"_G:ipairs", BUILTIN_IPAIRS},
    {"_G:load", BUILTIN_REACHES_ANYTHING},
    {"_G:loadfile", BUILTIN_REACHES_ANYTHING},
    {"_G:next", BUILTIN_NEXT},
    {"_G:pairs", BUILTIN_PAIRS},
    {"_G:pcall", BUILTIN_PCALL},
    {"_G:print", BUILTIN_READS},
    {"_G:rawequal", BUILTIN_READS},
    {"_G:rawget", BUILTIN_RAWGET},
    {"_G:rawlen", BUILTIN_READS},
    {"_G:rawset", BUILTIN_STORES},
    {"_G:require", BUILTIN_REQUIRE},
    {"_G:select", BUILTIN_SELECT},
    {"_G:setmetatable", BUILTIN_SETMETATABLE},
    {"_G:tonumber", BUILTIN_READS},
    {"_G:tostring", BUILTIN_READS},
    {"_G:type", BUILTIN_TYPE},
    {"_G:xpcall", BUILTIN_XPCALL},
    {"cjson:encode", BUILTIN_READS},
    {"cjson.safe:encode", BUILTIN_READS},
    {"debug:getinfo", BUILTIN_UNKNOWN},
    {"debug:traceback", BUILTIN_UNKNOWN},
    {"debug:", BUILTIN_REACHES_ANYTHING},
    {"io:input", BUILTIN_REDIRECTS},
    {"io:output", BUILTIN_REDIRECTS},
    {"io:", BUILTIN_READS},
    {"math:max", BUILTIN_UNKNOWN},
    {"math:min", BUILTIN_UNKNOWN},
    {"math:", BUILTIN_READS},
    {"os:setlocale", BUILTIN_AT_HOME},
    {"os:time", BUILTIN_STORES}, /* it normalises the fields of its table */
    {"os:", BUILTIN_READS},
    {"string:gsub", BUILTIN_UNKNOWN},
    {"string:", BUILTIN_READS},
    {"table:concat", BUILTIN_READS},
    {"table:insert", BUILTIN_STORES},
    {"table:move", BUILTIN_MOVE},
    {"table:remove", BUILTIN_REMOVE},
    {"table:sort", BUILTIN_SORT},
    {"table:unpack", BUILTIN_UNPACK},
    {"utf8:", BUILTIN_READS},
};

enum builtin builtin_named(const char *name) {
    for (size_t i = 0; i < sizeof BUILTINS / sizeof *BUILTINS; i++) {
        const char *known = BUILTINS[i].name;
        if (known[0] != name[0]) continue;
        size_t length = strlen(known);
        if (strncmp(known, name, known[length - 1] == ':' ? length : length + 1) == 0)
            return BUILTINS[i].builtin;
    }
    return BUILTIN_UNKNOWN;
}
