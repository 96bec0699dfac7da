#include "host/copy/known_libraries.h"

/* A row leaves out what does not apply to it. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define MAKES(class) .returns = RETURNS_OBJECT, .makes = (class)
#define NUMBERS .returns = RETURNS_NUMBERS
#define DATA .returns = RETURNS_DATA
#define SELF .returns = RETURNS_SELF
#define PATHS .uses = SETTING_DIRECTORY
#define SETS(setting) .uses = (setting), .sets = (setting)

/* Not the fork's encode_escape_forward_slash, which writes a static even to read it, nor its
 * encode_indent, which is not safe to read while unset. */
#define JSON_SETTERS                                                                               \
    "decode_allow_comment decode_array_with_array_mt decode_invalid_numbers decode_max_depth "     \
    "encode_empty_table_as_object encode_invalid_numbers encode_keep_buffer encode_max_depth "     \
    "encode_number_precision encode_skip_unsupported_value_types encode_sparse_array"

/* The first match counts. */
static const struct behaviour BEHAVIOURS[] = {
    /* Lua 5.4.4. warn depends on the state that calls it. */
    {"_G", "assert", BUILTIN_ASSERT},
    {"_G", "collectgarbage"},
    {"_G", "dofile", BUILTIN_REACHES_ANYTHING},
    {"_G", "error", BUILTIN_ERROR},
    {"_G", "getmetatable", BUILTIN_GETMETATABLE},
    {"_G", "ipairs", BUILTIN_IPAIRS},
    {"_G", "load loadfile", BUILTIN_LOAD},
    {"_G", "next", BUILTIN_NEXT},
    {"_G", "pairs", BUILTIN_PAIRS},
    {"_G", "pcall", BUILTIN_PCALL},
    {"_G", "print rawequal tonumber", BUILTIN_SHOWS, NUMBERS},
    {"_G", "rawget", BUILTIN_RAWGET},
    {"_G", "rawlen", BUILTIN_RAWLEN},
    {"_G", "rawset", BUILTIN_RAWSET},
    {"_G", "require", BUILTIN_REQUIRE},
    {"_G", "select", BUILTIN_PASSES, NUMBERS},
    {"_G", "setmetatable", BUILTIN_SETMETATABLE},
    {"_G", "tostring", BUILTIN_SHOWS},
    {"_G", "type", BUILTIN_TYPE},
    {"_G", "xpcall", BUILTIN_XPCALL},
    {"coroutine", "close resume", BUILTIN_RESUME},
    {"coroutine", "create", BUILTIN_CREATE, MAKES("<coroutine>")},
    {"coroutine", "isyieldable status"},
    {"coroutine", "running", MAKES("<coroutine>")},
    {"coroutine", "wrap", BUILTIN_CREATE, MAKES("<generator>")},
    {"coroutine", "yield", BUILTIN_YIELD},
    {"debug", "getinfo", BUILTIN_COPIES, RETURNS_ANYTHING}, /* for its field func */
    {"debug", "getmetatable", BUILTIN_GETMETATABLE},
    {"debug", "gethook sethook", BUILTIN_AT_HOME},
    {"debug", "traceback", BUILTIN_PASSES},
    {"debug",
     "debug getlocal getregistry getupvalue getuservalue setlocal setmetatable setupvalue "
     "setuservalue upvaluejoin",
     BUILTIN_REACHES_ANYTHING},
    {"io", "close flush read write", .uses = SETTING_STREAMS},
    {"io", "input output", MAKES("<file>"), SETS(SETTING_STREAMS)},
    {"io", "lines", MAKES("<iterator>"), .uses = SETTING_STREAMS | SETTING_DIRECTORY},
    {"io", "open popen tmpfile", MAKES("<file>"), PATHS},
    {"io", "type", BUILTIN_SHOWS},
    {"math",
     "abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp ldexp log log10 modf pow rad "
     "sin sinh sqrt tan tanh tointeger ult",
     NUMBERS},
    {"math", "max min", BUILTIN_EXTREME, NUMBERS},
    {"math", "random", NUMBERS, .uses = SETTING_RANDOM},
    {"math", "randomseed", NUMBERS, SETS(SETTING_RANDOM)},
    {"math", "type", BUILTIN_SHOWS},
    {"os", "clock difftime exit", NUMBERS},
    {"os", "date", DATA},
    {"os", "execute remove rename", PATHS},
    {"os", "getenv tmpname"},
    {"os", "time", BUILTIN_UPDATES, NUMBERS}, /* it normalises the fields of its table */
    {"package", "searchpath", PATHS},
    {"string", "byte len packsize", NUMBERS},
    {"string", "char find lower match pack rep reverse sub unpack upper"},
    {"string", "dump", BUILTIN_COPIES},
    {"string", "format", BUILTIN_SHOWS},
    {"string", "gmatch", MAKES("<iterator>")},
    {"string", "gsub", BUILTIN_GSUB},
    {"@strings", "__add __div __idiv __mod __mul __pow __sub __unm", BUILTIN_SHOWS, NUMBERS},
    {"table", "concat", BUILTIN_CONCAT},
    {"table", "insert", BUILTIN_INSERT},
    {"table", "move", BUILTIN_MOVE},
    {"table", "pack", BUILTIN_PACK},
    {"table", "remove", BUILTIN_REMOVE},
    {"table", "sort", BUILTIN_SORT},
    {"table", "unpack", BUILTIN_UNPACK},
    {"utf8", "char"},
    {"utf8", "codepoint len offset", NUMBERS},
    {"utf8", "codes", MAKES("<iterator>")},
    {"<file>", "write", SELF},
    {"<file>", "lines", MAKES("<iterator>")},
    {"<file>", "*"},
    {"<iterator>", "*"},
    {"<coroutine>", "*"},
    {"<generator>", "__call", BUILTIN_WRAPPED},
    {"<generator>", "*"},
    {"<ipairs>", "*", BUILTIN_NEXT_ITEM},

    /* lua-cjson 2.1.0, and OpenResty's fork */
    {"cjson", "decode", DATA, .uses = SETTING_JSON},
    {"cjson", "encode", .uses = SETTING_JSON},
    {"cjson", "new", MAKES("<JSON converter>")},
    {"cjson", JSON_SETTERS, SETS(SETTING_JSON)},
    {"cjson.safe", "decode", DATA, .uses = SETTING_JSON},
    {"cjson.safe", "encode", .uses = SETTING_JSON},
    {"cjson.safe", "new", MAKES("<JSON converter>")},
    {"cjson.safe", JSON_SETTERS, SETS(SETTING_JSON)},
    {"<JSON converter>", "encode_escape_forward_slash", BUILTIN_AT_HOME},
    {"<JSON converter>", "new", MAKES("<JSON converter>")},
    {"<JSON converter>", "*", DATA},

    /* LuaFileSystem 1.8.0 */
    {"lfs", "attributes symlinkattributes", BUILTIN_ATTRIBUTES, PATHS},
    {"lfs", "dir", MAKES("<iterator>"), PATHS},
    {"lfs", "chdir", SETS(SETTING_DIRECTORY)},
    {"lfs", "currentdir link mkdir rmdir touch", PATHS},
    {"lfs", "lock setmode unlock"},
    {"lfs", "lock_dir", MAKES("<directory lock>"), PATHS},
    {"<directory lock>", "*", PATHS},

    /* LPeg 1.0.2 and 1.1. A pattern keeps the tables and functions that it is made from, and has
     * the module's functions as its methods. */
    {"lpeg", "B C Carg Cb Cc Cf Cg Cmt Cp Cs Ct P R S V utfR", BUILTIN_ESCAPES, MAKES("<pattern>")},
    {"lpeg", "match", BUILTIN_ESCAPES, RETURNS_ANYTHING, .uses = SETTING_BACKTRACKING},
    {"lpeg", "setmaxstack", SETS(SETTING_BACKTRACKING)},
    {"lpeg", "type version"},
    {"<pattern>",
     "B C Cb Cc Cf Cg Cmt Cp Cs Ct P V __add __div __len __mod __mul __pow __sub __unm",
     BUILTIN_ESCAPES, MAKES("<pattern>")},
    {"<pattern>", "locale", BUILTIN_AT_HOME},
    {"<pattern>", "match", BUILTIN_ESCAPES, RETURNS_ANYTHING, .uses = SETTING_BACKTRACKING},
    {"<pattern>", "*"},

    /* LuaSocket 3.1.0, whose other modules are Lua. dns.toip and tohostname are not thread-safe,
     * and select returns tables of sockets. */
    {"socket.core", "connect tcp tcp4 tcp6 udp udp4 udp6", MAKES("<socket>")},
    {"socket.core", "dns:getaddrinfo dns:gethostname dns:getnameinfo", DATA},
    {"socket.core", "gettime sleep", NUMBERS},
    {"socket.core", "newtry", BUILTIN_NEWTRY, MAKES("<try function>")},
    {"socket.core", "protect", BUILTIN_PROTECT, MAKES("<protected function>")},
    {"socket.core", "skip", BUILTIN_PASSES, NUMBERS},
    {"mime.core", "b64 dot eol qp qpwrp unb64 unqp wrp"},
    {"<socket>", "accept", MAKES("<socket>")},
    {"<socket>", "*", DATA},
    {"<try function>", "__call", BUILTIN_TRY},
    {"<protected function>", "__call", BUILTIN_PROTECTED},
    {"<empty function>", "*", NUMBERS},

    /* LuaSec 1.2.0. Its Lua front adds methods to the C classes, so each worker loads it. A
     * context's password, alpn and dhparam can be functions. */
    {"ssl", "loadcertificate", MAKES("<TLS object>")},
    {"ssl", "newcontext wrap", BUILTIN_CALLS_BACK, MAKES("<TLS object>"), PATHS},
    {"<TLS object>", "getlocalcertificate getpeercertificate", MAKES("<TLS object>")},
    {"<TLS object>", "getlocalchain getpeerchain", BUILTIN_AT_HOME}, /* tables of certificates */
    {"<TLS object>", "*", DATA},

    /* LuaSQL 2.6.0. Not MySQL, where closing an environment ends the library for every thread. */
    {"luasql.odbc", "odbc", MAKES("<database object>")},
    {"luasql.postgres", "postgres", MAKES("<database object>")},
    {"luasql.sqlite3", "sqlite3", MAKES("<database object>")},
    {"<database object>", "connect execute prepare", MAKES("<database object>"), PATHS},
    {"<database object>", "fetch", BUILTIN_UPDATES, DATA},
    {"<database object>", "*", DATA},

    /* luaossl 20220711. Not keys, whose fields are objects. interpose can add methods. */
    {"_openssl.cipher", "new", MAKES("<cipher>")},
    {"_openssl.digest", "new", MAKES("<digest>")},
    {"_openssl.hmac", "new", MAKES("<digest>")},
    {"_openssl.kdf", "derive"},
    {"_openssl.rand", "bytes ready uniform"},
    {"<cipher>", "decrypt encrypt", SELF},
    {"<cipher>", "final getTag setTag update"},
    {"<cipher>", "*", BUILTIN_AT_HOME},
    {"<digest>", "final"},
    {"<digest>", "update", SELF},
    {"<digest>", "*", BUILTIN_AT_HOME},

    /* Our own handles */
    {"<task>", "get", BUILTIN_GET, NUMBERS},
    {"<task>", "on_done", BUILTIN_ON_DONE, SELF},
    {"<task>", "wait", NUMBERS, .waits = true},
    {"<task>", "*", DATA},
    {"<store>", "get", .returns = RETURNS_ANYTHING},
    {"<store>", "set", BUILTIN_COPIES, NUMBERS},
    {"<store>", "update", BUILTIN_STORE_UPDATE, NUMBERS},
    {"<store>", "*"},
    {"<channel>", "pop", .returns = RETURNS_ANYTHING, .waits = true},
    {"<channel>", "push", BUILTIN_COPIES, .waits = true},
    {"<channel>", "each", MAKES("<channel iterator>"), .waits = true},
    {"<channel>", "*"},
    {"<channel iterator>", "__call", .returns = RETURNS_ANYTHING, .waits = true},
    {"<per_worker function>", "__call", BUILTIN_RESOURCE, NUMBERS},
    {"<command>", "__call", BUILTIN_RUN_COMMAND, DATA, PATHS, .waits = true},
    {"<queue>", "batch", BUILTIN_BATCH, DATA, .waits = true},
    {"<queue>", "handle", BUILTIN_ESCAPES, DATA, .waits = true},
    {"<queue>", "__eq __tostring"},
    {"<queue>", "*", DATA, .waits = true},
};

static const struct behaviour CALL_TRAITS[] = {
    [CALL_PLAIN] = {DATA},
    [CALL_WAITS] = {DATA, PATHS, .waits = true},
    [CALL_AT_HOME] = {.builtin = BUILTIN_AT_HOME},
    [CALL_SCHEDULES] = {.builtin = BUILTIN_SCHEDULE, NUMBERS, .waits = true},
    [CALL_POLLS] = {.builtin = BUILTIN_POLL, NUMBERS, .waits = true},
    [CALL_ALL] = {.builtin = BUILTIN_ALL, NUMBERS, .waits = true},
    [CALL_ANY] = {.builtin = BUILTIN_ANY, NUMBERS, .waits = true},
    [CALL_CHANNEL] = {MAKES("<channel>")},
    [CALL_COMMAND] = {.builtin = BUILTIN_COMMAND, MAKES("<command>")},
    [CALL_CONFIGURE] = {.builtin = BUILTIN_CONFIGURE, DATA},
    [CALL_CONST] = {SELF},
    [CALL_EXEC] = {.builtin = BUILTIN_CALLS_BACK, DATA, PATHS, .waits = true},
    [CALL_PER_WORKER] = {.builtin = BUILTIN_PER_WORKER, MAKES("<per_worker function>")},
    [CALL_POPS] = {.returns = RETURNS_ANYTHING, .waits = true},
    [CALL_QUEUE] = {MAKES("<queue>"), PATHS, .waits = true},
    [CALL_RESOURCE] = {.builtin = BUILTIN_RESOURCE, NUMBERS},
    [CALL_RUN_COMMAND] = {.builtin = BUILTIN_RUN_COMMAND, DATA, PATHS, .waits = true},
    [CALL_SHARED] = {MAKES("<store>")},
    [CALL_TASKS] = {.builtin = BUILTIN_TASKS, NUMBERS},
};

/* By the __name of their metatables. */
static const struct {
    const char *type_name, *class;
} CLASSES[] = {
    {LUA_FILEHANDLE, "<file>"},  {"lpeg-pattern", "<pattern>"}, {"tcp{*", "<socket>"},
    {"udp{*", "<socket>"},       {"SSL:*", "<TLS object>"},     {"task", "<task>"},
    {"shared store", "<store>"}, {"queue", "<queue>"},          {"channel", "<channel>"},
};

/* The Lua parts of the libraries above, and the classes that Penlight loads on demand. */
static const char *const HARMLESS_MODULES[] = {
    "ltn12",        "mime",       "openssl.cipher", "openssl.digest", "openssl.hmac", "openssl.kdf",
    "openssl.rand", "socket.url", "socket.headers", "socket.http",    "socket",       "ssl.https",
    "pl.List",      "pl.Map",     "pl.Set",         "sched.socket",
};

/* The files whose __index and __newindex serve the globals of busted's specs, and of Penlight. */
static const char *const ENVIRONMENT_FILES[] = {"/busted/environment.lua", "/pl/import_into.lua"};

#define COUNT(array) (sizeof(array) / sizeof *(array))

static struct slice slice_of(const char *text) {
    return (struct slice){text, strlen(text)};
}

static bool matches(const char *pattern, struct slice text) {
    if (text.length == 0 || pattern[0] != text.bytes[0]) return false;
    size_t fixed = strcspn(pattern, "*");
    return (pattern[fixed] ? text.length >= fixed : text.length == fixed) &&
           memcmp(pattern, text.bytes, fixed) == 0;
}

static bool lists(const char *names, struct slice name) {
    for (size_t length; *names; names += length + (names[length] == ' ')) {
        length = strcspn(names, " ");
        if (*names == '*' || (length == name.length && memcmp(names, name.bytes, length) == 0))
            return true;
    }
    return false;
}

const struct behaviour *known_function(struct slice library, struct slice name) {
    for (const struct behaviour *each = BEHAVIOURS; each < BEHAVIOURS + COUNT(BEHAVIOURS); each++)
        if (matches(each->library, library) && lists(each->names, name)) return each;
    return NULL;
}

const struct behaviour *known_method(const char *class, struct slice name) {
    return known_function(slice_of(class), name);
}

const struct behaviour *known_call_trait(enum call_trait trait) {
    return &CALL_TRAITS[trait < COUNT(CALL_TRAITS) ? trait : CALL_AT_HOME];
}

bool is_known_module(const char *module) {
    for (size_t i = 0; i < COUNT(BEHAVIOURS); i++)
        if (matches(BEHAVIOURS[i].library, slice_of(module))) return true;
    return false;
}

bool is_harmless_module(const char *module) {
    for (size_t i = 0; i < COUNT(HARMLESS_MODULES); i++)
        if (strcmp(HARMLESS_MODULES[i], module) == 0) return true;
    return is_known_module(module);
}

bool is_known_environment(struct slice source) {
    for (size_t i = 0; i < COUNT(ENVIRONMENT_FILES); i++) {
        size_t length = strlen(ENVIRONMENT_FILES[i]);
        if (source.length >= length &&
            memcmp(source.bytes + source.length - length, ENVIRONMENT_FILES[i], length) == 0)
            return true;
    }
    return false;
}

const char *known_class(const char *type_name) {
    for (size_t i = 0; i < COUNT(CLASSES); i++)
        if (matches(CLASSES[i].type_name, slice_of(type_name))) return CLASSES[i].class;
    return NULL;
}

bool class_can_cross(const char *class) {
    return strstr("<task> <store> <channel> <channel iterator> <queue> <per_worker function>",
                  class);
}
