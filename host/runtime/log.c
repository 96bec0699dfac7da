#include "runtime/log.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FIELDS = 100 };

static void put_escaped(FILE *line, const char *bytes, size_t length, bool quoted) {
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)bytes[i];
        if (c == '\n')
            fputs(quoted ? "\\n" : "\n    ", line);
        else if ((c < ' ' && c != '\t') || c == 0x7f)
            fprintf(line, "\\x%02x", c);
        else if (c == '"' && quoted)
            fputs("\\\"", line);
        else
            putc(c, line);
    }
}

static void put_message(FILE *line, enum lsched_log_level level, const struct text *task,
                        const char *message, size_t length) {
    static const char *const LEVELS[] = {"debug", "info", "warning", "error"};
    fprintf(line, "sched: %s: ", LEVELS[level]);
    if (task) {
        fputs("task \"", line);
        put_escaped(line, task->bytes, task->length, true);
        fputs("\" ", line);
    }
    put_escaped(line, message, length, false);
    putc('\n', line);
}

void log_write(const struct host_setup *setup, enum lsched_log_level level, const struct text *task,
               const char *message, size_t length) {
    if (setup->config.log) {
        setup->config.log(setup->config.context, level, task ? task->bytes : NULL, message);
        return;
    }
    char *bytes = NULL;
    size_t size = 0;
    FILE *line = open_memstream(&bytes, &size);
    put_message(line ? line : stderr, level, task, message, length);
    if (line && fclose(line) == 0) fwrite(bytes, 1, size, stderr);
    free(bytes);
}

void log_format(const struct host_setup *setup, enum lsched_log_level level,
                const struct text *task, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message;
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (length < 0) {
        log_write(setup, level, task, "(no memory for this message)",
                  sizeof "(no memory for this message)" - 1);
        return;
    }
    log_write(setup, level, task, message, (size_t)length);
    free(message);
}

static int by_bytes(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void log_push_fields(lua_State *L, int table) {
    const char *fields[MAX_FIELDS];
    int result = lua_gettop(L) + 1, count = 0;
    luaL_checkstack(L, MAX_FIELDS + LUA_MINSTACK, NULL);
    for (lua_pushnil(L); count < MAX_FIELDS && lua_next(L, table);) {
        int key = lua_gettop(L) - 1;
        const char *name = luaL_tolstring(L, key, NULL), *value = luaL_tolstring(L, key + 1, NULL);
        fields[count++] =
            *value && !strpbrk(value, " \t\n\"=")
                ? lua_pushfstring(L, " %s=%s", name, value)
                : lua_pushfstring(L, " %s=\"%s\"", name, luaL_gsub(L, value, "\"", "\\\""));
        lua_insert(L, key);
        lua_settop(L, key + 1);
    }
    bool more = count == MAX_FIELDS && lua_next(L, table);
    qsort((void *)fields, (size_t)count, sizeof *fields, by_bytes);
    luaL_Buffer line;
    luaL_buffinit(L, &line);
    for (int i = 0; i < count; i++) luaL_addstring(&line, fields[i]);
    if (more) luaL_addstring(&line, " ...");
    luaL_pushresult(&line);
    lua_rotate(L, result, 1);
    lua_settop(L, result);
}
