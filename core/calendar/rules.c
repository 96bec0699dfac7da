#include "rules.h"

#include <stdio.h>
#include <string.h>

#define LOCAL_ZONE_FILE "/etc/localtime"

/* Further out than any instant that is asked about, and safe to add to. */
#define FAR_AWAY (INT64_C(1) << 40)

/* ---- Zone files, as RFC 8536 describes them ---- */

enum { HEADER_SIZE = 44, COUNTS_AT = 20, LARGEST_FILE = 1 << 20 };
enum count { UT_FLAGS, STANDARD_FLAGS, LEAP_SECONDS, TRANSITIONS, TYPES, NAME_BYTES };

static uint64_t big_endian(const char *bytes, int size) {
    uint64_t number = 0;
    for (int i = 0; i < size; i++) number = number << 8 | (unsigned char)bytes[i];
    return number;
}

static uint64_t count_of(const char *header, enum count count) {
    return big_endian(header + COUNTS_AT + sizeof(uint32_t) * count, sizeof(uint32_t));
}

/* The file has its data twice: with times of four bytes, and then of eight. */
static epoch_seconds last_listed_transition(const char *file, size_t size) {
    uint64_t second = HEADER_SIZE + count_of(file, TRANSITIONS) * 5 + count_of(file, TYPES) * 6 +
                      count_of(file, NAME_BYTES) + count_of(file, LEAP_SECONDS) * 8 +
                      count_of(file, STANDARD_FLAGS) + count_of(file, UT_FLAGS);
    if (second + HEADER_SIZE > size) return -FAR_AWAY;
    uint64_t listed = count_of(file + second, TRANSITIONS), end = second + HEADER_SIZE + listed * 8;
    return listed && end <= size ? (epoch_seconds)big_endian(file + end - 8, 8) : -FAR_AWAY;
}

/* The last line is the rule for the years after those listed. Ireland's makes winter the exception,
 * with an offset of 0, which GLib takes for "not given". Turned round, it means the same. */
static void mend_final_rule(struct rules *rules, const char *file, size_t size) {
    const char *line = memrchr(file, '\n', size - 1);
    char usual[16], offset[16], exception[16], start[32], end[32], turned[128];
    if (!line || sscanf(line + 1, "%15[A-Z]%15[-+0-9:]%15[A-Z]0,%31[^,],%31s", usual, offset,
                        exception, start, end) != 5)
        return;
    snprintf(turned, sizeof turned, "%s0%s%s,%s,%s", exception, usual, offset, end, start);
    rules->sequel = g_time_zone_new_identifier(turned);
    rules->sequel_from = last_listed_transition(file, size);
}

/* GLib prints a warning for a file that is no zone, so that is looked at first. */
static bool open_file(struct rules *rules, const char *path) {
    FILE *stream = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
    if (!stream) return false;
    char *file = g_malloc(LARGEST_FILE + 1);
    size_t size = fread(file, 1, LARGEST_FILE, stream);
    file[size] = '\0';
    fclose(stream);
    if (size >= HEADER_SIZE && g_str_has_prefix(file, "TZif"))
        rules->zone = g_time_zone_new_identifier(path);
    if (rules->zone) mend_final_rule(rules, file, size);
    g_free(file);
    return rules->zone;
}

/* ---- Names ---- */

/* GLib would also take a POSIX rule, in which "UTC+2" is two hours west. */
static bool open_named(struct rules *rules, const char *name) {
    if (strcmp(name, "UTC") == 0 || *name == '+' || *name == '-')
        return (rules->zone = g_time_zone_new_identifier(name));
    if (*name == '/' || strchr(name, '.')) return false;
    const char *folder = g_getenv("TZDIR");
    char *relative = g_build_filename(folder ? folder : "/usr/share/zoneinfo", name, NULL);
    char *path = g_canonicalize_filename(relative, NULL);
    bool opened = open_file(rules, path);
    g_free(path);
    g_free(relative);
    return opened;
}

static char *name_of_file(const char *path) {
    static const char FOLDER[] = "zoneinfo/";
    char *target = g_file_read_link(path, NULL);
    const char *folder = strstr(target ? target : path, FOLDER);
    char *name = g_strdup(folder ? folder + strlen(FOLDER) : "localtime");
    g_free(target);
    return name;
}

/* As libc finds it, except that a TZ which names nothing is not taken for UTC. */
static bool open_local(struct rules *rules) {
    const char *setting = g_getenv("TZ");
    if (!setting) setting = g_file_test(LOCAL_ZONE_FILE, G_FILE_TEST_EXISTS) ? LOCAL_ZONE_FILE : "";
    if (*setting == ':') setting++;
    if (!*setting) setting = "UTC";
    bool is_path = *setting == '/';
    bool opened = is_path ? open_file(rules, setting) : open_named(rules, setting);
    if (!opened && !is_path && strpbrk(setting, "0123456789"))
        opened = (rules->zone = g_time_zone_new_identifier(setting));
    if (opened) rules->name = is_path ? name_of_file(setting) : g_strdup(setting);
    return opened;
}

bool rules_open(struct rules *rules, const char *name) {
    *rules = (struct rules){0};
    if (!name) return open_local(rules);
    if (!open_named(rules, name)) return false;
    rules->name = g_strdup(name);
    return true;
}

void rules_close(struct rules *rules) {
    g_time_zone_unref(rules->zone);
    if (rules->sequel) g_time_zone_unref(rules->sequel);
    g_free(rules->name);
}

/* ---- Spans ---- */

/* The first instant from `low` to `high` that is in that interval or a later one; or `high`. */
static epoch_seconds start_of(GTimeZone *zone, int interval, epoch_seconds low,
                              epoch_seconds high) {
    while (low < high) {
        epoch_seconds middle = low + (high - low) / 2;
        if (g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, middle) >= interval)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

struct span rules_span(const struct rules *rules, epoch_seconds instant) {
    bool in_sequel = rules->sequel && instant >= rules->sequel_from;
    GTimeZone *zone = in_sequel ? rules->sequel : rules->zone;
    epoch_seconds first = in_sequel ? rules->sequel_from : -FAR_AWAY;
    epoch_seconds last = rules->sequel && !in_sequel ? rules->sequel_from : FAR_AWAY;
    int interval = g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, instant);
    return (struct span){start_of(zone, interval, first, instant),
                         start_of(zone, interval + 1, instant, last),
                         g_time_zone_get_offset(zone, interval)};
}
