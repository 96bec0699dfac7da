#include "core/calendar/zone_rules.h"

#include <stdio.h>
#include <string.h>

#define LOCAL_ZONE_FILE "/etc/localtime"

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

/* The last line is the rule for the years after those listed. */
static void read_final_rule(struct zone_rules *rules, const char *file, size_t size) {
    const char *end = file + size - 1, *line = memrchr(file, '\n', size - 1);
    if (line && tz_rule_parse(line + 1, (size_t)(end - line - 1), &rules->rule))
        rules->rule_from = last_listed_transition(file, size);
}

/* GLib prints a warning for a file that is no zone, so that is looked at first. */
static bool open_file(struct zone_rules *rules, const char *path) {
    FILE *stream = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
    if (!stream) return false;
    char *file = g_malloc(LARGEST_FILE + 1);
    size_t size = fread(file, 1, LARGEST_FILE, stream);
    file[size] = '\0';
    fclose(stream);
    if (size >= HEADER_SIZE && g_str_has_prefix(file, "TZif"))
        rules->zone = g_time_zone_new_identifier(path);
    if (rules->zone) read_final_rule(rules, file, size);
    g_free(file);
    return rules->zone;
}

/* ---- Names ---- */

/* Replaces `name` with its spelling in the folder, if it is there in any letter case. */
static void respell(const char *folder, char *name) {
    GDir *entries = g_dir_open(folder, 0, NULL);
    if (!entries) return;
    const char *entry;
    while ((entry = g_dir_read_name(entries)) && g_ascii_strcasecmp(entry, name) != 0) continue;
    if (entry) g_strlcpy(name, entry, strlen(name) + 1);
    g_dir_close(entries);
}

/* Puts the name into its proper spelling. */
static bool open_in_tzdata(struct zone_rules *rules) {
    const char *folder = g_getenv("TZDIR");
    char *path = g_canonicalize_filename(folder && *folder ? folder : "/usr/share/zoneinfo", NULL);
    char **parts = g_strsplit(rules->name, "/", 0);
    for (char **part = parts; *part; part++) {
        respell(path, *part);
        char *longer = g_canonicalize_filename(*part, path);
        g_free(path);
        path = longer;
    }
    bool opened = open_file(rules, path);
    if (opened) {
        g_free(rules->name);
        rules->name = g_strjoinv("/", parts);
    }
    g_strfreev(parts);
    g_free(path);
    return opened;
}

static bool open_named(struct zone_rules *rules) {
    char *name = rules->name;
    if (g_ascii_strcasecmp(name, "UTC") == 0) g_strlcpy(name, "UTC", sizeof "UTC");
    if (strcmp(name, "UTC") == 0 || *name == '+' || *name == '-')
        return (rules->zone = g_time_zone_new_identifier(name));
    return open_in_tzdata(rules);
}

static bool open_rule(struct zone_rules *rules) {
    rules->rule_from = -FAR_AWAY;
    return tz_rule_parse(rules->name, strlen(rules->name), &rules->rule);
}

static char *name_of_file(const char *path) {
    static const char FOLDER[] = "zoneinfo/";
    char *target = g_file_read_link(path, NULL);
    const char *folder = strstr(target ? target : path, FOLDER);
    char *name = g_strdup(folder ? folder + strlen(FOLDER) : "localtime");
    g_free(target);
    return name;
}

static char *without_padding(const char *name) {
    while (g_ascii_isspace(*name)) name++;
    return g_strchomp(g_strdup(name + (*name == ':')));
}

/* As libc finds it, except that a TZ which names nothing is not taken for UTC. */
static bool open_local(struct zone_rules *rules) {
    const char *setting = g_getenv("TZ");
    if (!setting) setting = g_file_test(LOCAL_ZONE_FILE, G_FILE_TEST_EXISTS) ? LOCAL_ZONE_FILE : "";
    if (*setting == ':') setting++;
    bool is_path = *setting == '/';
    rules->name = is_path ? name_of_file(setting) : without_padding(*setting ? setting : "UTC");
    return is_path ? open_file(rules, setting) : open_named(rules) || open_rule(rules);
}

/* A name cannot lead out of tzdata. A rule needs its dates, since whoever writes "UTC+2" seldom
 * means two hours west. */
static bool open_given(struct zone_rules *rules, const char *given) {
    const char *name = rules->name = without_padding(given);
    if (strchr(name, ',')) return open_rule(rules);
    return *name != '/' && !strchr(name, '.') && open_named(rules);
}

bool zone_rules_open(struct zone_rules *rules, const char *name) {
    *rules = (struct zone_rules){.rule_from = FAR_AWAY};
    bool opened = name ? open_given(rules, name) : open_local(rules);
    if (!opened) zone_rules_close(rules);
    return opened;
}

void zone_rules_close(struct zone_rules *rules) {
    if (rules->zone) g_time_zone_unref(rules->zone);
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

struct span zone_rules_span(const struct zone_rules *rules, epoch_seconds instant) {
    GTimeZone *zone = rules->zone;
    int interval = g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, instant);
    return (struct span){start_of(zone, interval, -FAR_AWAY, instant),
                         start_of(zone, interval + 1, instant, rules->rule_from),
                         g_time_zone_get_offset(zone, interval)};
}
