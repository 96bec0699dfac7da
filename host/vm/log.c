#include "host/vm/log.h"

#include "core/base/utf8.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FIELDS = 100 };

/* ---- Text ---- */

const char *log_level_name(enum lsched_log_level level) {
    static const char *const LEVELS[] = {"debug", "info", "warning", "error"};
    return LEVELS[level];
}

/* How many of the first bytes need no escape. */
static size_t plain_length(const char *bytes, size_t length) {
    size_t plain = 0;
    for (size_t size; plain < length; plain += size) {
        size = utf8_character_size(bytes + plain, length - plain);
        if (!size || (bytes[plain] != '\t' && utf8_is_control(bytes + plain))) break;
    }
    return plain;
}

void log_put_escaped(FILE *line, const char *bytes, size_t length, const char *newline) {
    for (size_t i = 0; i < length; i++) {
        size_t plain = plain_length(bytes + i, length - i);
        fwrite(bytes + i, 1, plain, line);
        if ((i += plain) == length) return;
        if (bytes[i] == '\n')
            fputs(newline, line);
        else
            fprintf(line, "\\x%02x", (unsigned char)bytes[i]);
    }
}

void log_put_subject(FILE *line, const struct log_record *record) {
    if (!record->task) return;
    const char *rest = record->task->bytes, *end = rest + record->task->length;
    fputs("task \"", line);
    for (const char *quote; (quote = memchr(rest, '"', (size_t)(end - rest))); rest = quote + 1) {
        log_put_escaped(line, rest, (size_t)(quote - rest), "\\n");
        fputs("\\\"", line);
    }
    log_put_escaped(line, rest, (size_t)(end - rest), "\\n");
    fputs("\" ", line);
}

struct log_record log_flatten(const struct log_record *record) {
    struct log_record flat = *record;
    lua_State *L = record->L;
    if (!L) return flat;
    int top = lua_gettop(L);
    lua_pushstring(L, record->task ? "says: " : "");
    lua_pushlstring(L, record->message, record->length);
    if (lua_istable(L, top)) log_push_fields(L, top);
    lua_concat(L, lua_gettop(L) - top);
    flat.message = lua_tolstring(L, -1, &flat.length);
    flat.L = NULL;
    return flat;
}

static void put_line(FILE *line, const struct log_record *record) {
    fprintf(line, "sched: %s: ", log_level_name(record->level));
    log_put_subject(line, record);
    log_put_escaped(line, record->message, record->length, "\n    ");
    putc('\n', line);
}

/* ---- Logging ---- */

void log_submit(const struct host_setup *setup, const struct log_record *record) {
    if (setup->take_record) {
        setup->take_record(record);
        return;
    }
    struct log_record flat = log_flatten(record);
    if (setup->config.log) {
        setup->config.log(setup->config.context, flat.level, flat.task ? flat.task->bytes : NULL,
                          flat.message);
        return;
    }
    char *bytes = NULL;
    size_t size = 0;
    FILE *line = open_memstream(&bytes, &size);
    put_line(line ? line : stderr, &flat);
    if (line && fclose(line) == 0) fwrite(bytes, 1, size, stderr);
    free(bytes);
}

void log_write(const struct host_setup *setup, enum lsched_log_level level, const struct text *task,
               const char *message, size_t length) {
    struct log_record record = {.level = level, .task = task, .message = message, .length = length};
    log_submit(setup, &record);
}

void log_printf(const struct host_setup *setup, enum lsched_log_level level,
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

/* ---- Fields ---- */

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
