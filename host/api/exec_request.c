#include "host/api/exec_request.h"

#include "host/api/api.h"

#include <string.h>
#include <strings.h>

#define DEFAULT_KILL_AFTER (5 * LSCHED_SECOND)

enum { DEFAULT_MAX_OUTPUT = 16 * 1024 * 1024 };
enum { ARGV = EXEC_ARGV, STRINGS = EXEC_OPTIONS + 1 /* keeps alive what the request points to */ };

struct exec_options {
    int input, env, cwd, user, output;
    bool check;
    lsched_nanos timeout, kill_after;
    lua_Integer max_output;
};

#define AT(member) offsetof(struct exec_options, member)
static const struct field FIELDS[] = {
    {.name = "stdin", .type = FIELD_STRING, .offset = AT(input)},
    {.name = "env", .type = FIELD_ANY, .offset = AT(env)},
    {.name = "cwd", .type = FIELD_STRING, .offset = AT(cwd)},
    {.name = "timeout", .type = FIELD_DURATION, .offset = AT(timeout), .minimum = 1},
    {.name = "kill_after", .type = FIELD_DURATION, .offset = AT(kill_after)},
    {.name = "max_output",
     .type = FIELD_COUNT,
     .offset = AT(max_output),
     .maximum = LUA_MAXINTEGER},
    {.name = "check", .type = FIELD_BOOLEAN, .offset = AT(check)},
    {.name = "output", .type = FIELD_ANY, .offset = AT(output)},
    {.name = "user", .type = FIELD_STRING, .offset = AT(user)},
    {0},
};

static void anchor(lua_State *L) {
    lua_rawseti(L, STRINGS, (lua_Integer)lua_rawlen(L, STRINGS) + 1);
}

static bool has_nul(lua_State *L, int index) {
    size_t length;
    const char *text = lua_tolstring(L, index, &length);
    return strlen(text) != length;
}

static size_t count_entries(lua_State *L, int table) {
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) count++;
    return count;
}

static const char **new_list(lua_State *L, size_t count) {
    size_t size = (count + 1) * sizeof(char *);
    const char **list = memset(lua_newuserdatauv(L, size, 0), 0, size);
    anchor(L);
    return list;
}

static const char **check_argv(struct call call) {
    lua_State *L = call.L;
    if (lua_type(L, ARGV) == LUA_TSTRING)
        call_error(call, "the command must be a list such as { \"ls\", \"-l\" }, not a string; "
                         "for a shell, use { \"sh\", \"-c\", command }");
    if (!lua_istable(L, ARGV))
        call_error(call, "the command must be a list of strings, not %s", luaL_typename(L, ARGV));
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, ARGV); lua_pop(L, 1), count++)
        if (lua_type(L, -2) == LUA_TSTRING)
            call_error(call, "the command has the key \"%s\"; options go in a second table",
                       lua_tostring(L, -2));
    if (count == 0) call_error(call, "the command is empty");

    const char **argv = new_list(L, count);
    for (lua_Integer i = 1; i <= (lua_Integer)count; i++) {
        lua_rawgeti(L, ARGV, i);
        if (!lua_isstring(L, -1))
            call_error(call, "entry %I of the command must be a string or a number, not %s", i,
                       luaL_typename(L, -1));
        if (has_nul(L, -1)) call_error(call, "entry %I of the command contains a NUL byte", i);
        argv[i - 1] = lua_tostring(L, -1);
        anchor(L);
    }
    return argv;
}

/* Replaces the value on top, whose name is below it, with the change that the two ask for. */
static const char *check_variable(struct call call) {
    lua_State *L = call.L;
    if (lua_type(L, -2) != LUA_TSTRING)
        call_error(call, "env must map names to values, as in { LANG = \"C\" }");
    const char *name = lua_tostring(L, -2);
    if (has_nul(L, -2)) call_error(call, "a name in env contains a NUL byte");
    if (!*name || strchr(name, '=')) call_error(call, "\"%s\" cannot be a name in env", name);
    if (!lua_toboolean(L, -1)) {
        lua_copy(L, -2, -1);
        return name;
    }
    if (!lua_isstring(L, -1))
        call_error(call, "env.%s must be a string, a number or false, not %s", name,
                   lua_isboolean(L, -1) ? "true" : luaL_typename(L, -1));
    if (has_nul(L, -1)) call_error(call, "env.%s contains a NUL byte", name);
    const char *change = lua_pushfstring(L, "%s=%s", name, lua_tostring(L, -1));
    lua_remove(L, -2);
    return change;
}

static const char **check_env(struct call call, int env) {
    lua_State *L = call.L;
    if (!lua_istable(L, env))
        call_error(call, "env must be a table, not %s", luaL_typename(L, env));
    size_t count = count_entries(L, env);
    const char **changes = new_list(L, count);
    lua_pushnil(L);
    /* Bounded, since a finaliser could add to the table meanwhile. */
    for (size_t i = 0; i < count && lua_next(L, env); i++) {
        changes[i] = check_variable(call);
        anchor(L);
    }
    return changes;
}

static const char *optional_text(struct call call, int index, const char *name) {
    if (index && has_nul(call.L, index)) call_error(call, "%s contains a NUL byte", name);
    return index ? lua_tostring(call.L, index) : NULL;
}

/* What `output = "log"` does with a line and the name of its stream. */
static int log_line(lua_State *L) {
    bool is_stderr = strcmp(lua_tostring(L, 2), "stderr") == 0;
    lua_settop(L, 1);
    lua_pushliteral(L, "info");
    lua_insert(L, 1);
    if (is_stderr) {
        lua_createtable(L, 0, 1);
        set_text(L, "stream", "stderr");
    }
    return api_log(L);
}

static int check_output(struct call call, int index) {
    lua_State *L = call.L;
    if (!index || !lua_toboolean(L, index)) return 0;
    if (lua_isfunction(L, index)) return index;
    if (lua_type(L, index) != LUA_TSTRING || strcasecmp(lua_tostring(L, index), "log") != 0)
        call_error(call, "output must be \"log\", or a function that takes each line");
    lua_pushcfunction(L, log_line);
    return lua_gettop(L);
}

struct exec_request exec_request_check(struct call call) {
    lua_State *L = call.L;
    lua_settop(L, EXEC_OPTIONS);
    lua_newtable(L);
    struct process_request request = {.argv = check_argv(call)};
    struct exec_options options = {.timeout = LSCHED_NEVER,
                                   .kill_after = DEFAULT_KILL_AFTER,
                                   .max_output = DEFAULT_MAX_OUTPUT};
    read_fields(call, EXEC_OPTIONS, "option", FIELDS, &options);
    if (options.input) request.input = lua_tolstring(L, options.input, &request.input_size);
    if (options.env) request.env = check_env(call, options.env);
    request.cwd = optional_text(call, options.cwd, "cwd");
    request.user = optional_text(call, options.user, "user");
    request.timeout = options.timeout;
    request.kill_after = options.kill_after;
    request.max_output = (size_t)options.max_output;
    return (struct exec_request){request, options.check, check_output(call, options.output)};
}
