#include "host/command/log/log_format.h"

#include "core/base/nanos.h"
#include "host/json/convert.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* ---- The time: RFC 3339, in the local zone ---- */

enum { TIME_SIZE = 64 };

static void format_time(char text[TIME_SIZE]) {
    struct timespec now = nanos_to_timespec(nanos_read(CLOCK_REALTIME));
    struct tm local = {0};
    localtime_r(&now.tv_sec, &local);
    size_t length = strftime(text, TIME_SIZE, "%Y-%m-%dT%H:%M:%S", &local);
    int minutes = (int)labs(local.tm_gmtoff / 60), milli = (int)(now.tv_nsec / LSCHED_MILLISECOND);
    if (minutes == 0)
        snprintf(text + length, TIME_SIZE - length, ".%03dZ", milli);
    else
        snprintf(text + length, TIME_SIZE - length, ".%03d%c%02d:%02d", milli,
                 local.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

/* ---- Text ---- */

static void put_duration(FILE *line, lsched_nanos duration) {
    double seconds = nanos_to_seconds(duration);
    if (duration < LSCHED_MILLISECOND)
        fprintf(line, "%.0fus", seconds * 1e6);
    else if (duration < LSCHED_SECOND)
        fprintf(line, "%.1fms", seconds * 1e3);
    else
        fprintf(line, "%.2fs", seconds);
}

static void put_text(FILE *line, const struct log_record *record, bool colour) {
    static const char *const COLOURS[] = {"\33[2m", "\33[32m", "\33[1;33m", "\33[1;31m"};
    const char *faint = colour ? "\33[2m" : "", *plain = colour ? "\33[0m" : "";
    char time[TIME_SIZE];
    format_time(time);
    fprintf(line, "%s%s%s %s%s:%s ", faint, time, plain, colour ? COLOURS[record->level] : "",
            log_level_name(record->level), plain);
    log_put_subject(line, record);

    const char *newline = memchr(record->message, '\n', record->length);
    size_t first = newline ? (size_t)(newline - record->message) : record->length;
    log_put_escaped(line, record->message, first, "");
    /* A failure's message has its attempt already. */
    bool retried = record->attempt > 1 && !record->failure;
    if (retried) fprintf(line, " %s(attempt %u)%s", faint, (unsigned)record->attempt, plain);
    if (record->duration) {
        fprintf(line, " %s(after ", faint);
        put_duration(line, record->duration);
        fprintf(line, ")%s", plain);
    }
    log_put_escaped(line, record->message + first, record->length - first, "\n    ");
}

static void put_fatal(FILE *line, const struct log_record *record) {
    fputs("sched: ", line);
    log_put_escaped(line, record->message, record->length, "\n");
}

/* ---- JSON ---- */

static json_t *json_of_text(const char *bytes, size_t length) {
    return convert_excerpt(bytes, length, length);
}

/* NULL if there are none. */
static json_t *convert_fields(lua_State *L) {
    if (!L || !lua_istable(L, -1)) return NULL;
    json_t *fields = convert_to_json(L, -1, CONVERT_LENIENT);
    if (!fields) lua_error(L);
    return fields;
}

/* A field cannot pass for one of the entry's own members. */
static void add_fields(json_t *object, json_t *fields) {
    static const char *const OWN[] = {"time",    "level",   "task",     "attempt",
                                      "message", "dropped", "duration", "failures"};
    for (size_t i = 0; i < sizeof OWN / sizeof *OWN; i++) {
        char name[sizeof "fields.duration"];
        snprintf(name, sizeof name, "fields.%s", OWN[i]);
        if (json_object_set(fields, name, json_object_get(fields, OWN[i])) == 0)
            json_object_del(fields, OWN[i]);
    }
    json_object_update(object, fields);
}

static bool put_json(FILE *line, const struct log_entry *entry, json_t *fields) {
    const struct log_record *record = &entry->record;
    char time[TIME_SIZE];
    format_time(time);
    json_t *object = json_pack(
        "{ss ss so* so* so* so}", "time", time, "level", log_level_name(record->level), "task",
        record->task ? json_of_text(record->task->bytes, record->task->length) : NULL, "attempt",
        record->attempt ? json_integer(record->attempt) : NULL, "duration",
        record->duration ? json_real(nanos_to_seconds(record->duration)) : NULL, "message",
        json_of_text(record->message, record->length));
    if (entry->count_name)
        json_object_set_new(object, entry->count_name, json_integer((json_int_t)entry->count));
    if (fields) add_fields(object, fields);
    /* In ASCII, since a terminal acts on some characters that JSON need not escape. */
    int failed =
        json_dumpf(object, line, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(16));
    json_decref(object);
    return !failed;
}

char *log_render(const struct log_entry *entry, enum log_style style, size_t *size) {
    json_t *fields = style == STYLE_JSON ? convert_fields(entry->record.L) : NULL;
    struct log_record flat = style == STYLE_JSON ? entry->record : log_flatten(&entry->record);
    char *bytes = NULL;
    FILE *line = open_memstream(&bytes, size);
    if (!line) {
        json_decref(fields);
        return NULL;
    }
    bool whole = true;
    if (style == STYLE_JSON)
        whole = put_json(line, entry, fields);
    else if (entry->is_fatal)
        put_fatal(line, &flat);
    else
        put_text(line, &flat, style == STYLE_COLOUR);
    json_decref(fields);
    putc('\n', line);
    if (fclose(line) == 0 && whole) return bytes;
    free(bytes);
    return NULL;
}
