#include "core/db/drivers/postgres_address.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *setting(const PQconninfoOption *options, const char *keyword) {
    while (strcmp(options->keyword, keyword) != 0) options++;
    return options->val ? options->val : "";
}

/* After a wrong separator, the settings that follow are part of a value, which errors quote. */
static bool has_stray_password(const PQconninfoOption *options) {
    for (; options->keyword; options++)
        if (options->val && *options->dispchar != '*' && strcasestr(options->val, "password="))
            return true;
    return false;
}

/* libpq takes the rest of a password after an @ or a / for the host, the port or the database. */
static bool is_sound(const PQconninfoOption *options) {
    static const char *const SHOWN[] = {"user", "host", "dbname", "hostaddr", "service"};
    for (size_t i = 0; i < sizeof SHOWN / sizeof *SHOWN; i++)
        if (strchr(setting(options, SHOWN[i]), ';')) return false;
    const char *host = setting(options, "host"), *port = setting(options, "port");
    return !has_stray_password(options) && !strchr(*host ? host + 1 : host, '@') &&
           !strchr(setting(options, "dbname"), '@') && !port[strspn(port, "0123456789, ")];
}

/* ---- Naming ---- */

static void add_parameter(char text[DB_TEXT_SIZE], const char *name, const char *value,
                          size_t length) {
    size_t used = strlen(text);
    if (length > 0)
        snprintf(text + used, DB_TEXT_SIZE - used, "%c%s=%.*s", strchr(text, '?') ? '&' : '?', name,
                 (int)length, value);
}

/* FNV-1a */
static uint32_t digest(uint32_t hash, const char *text) {
    do hash = (hash ^ (unsigned char)*text) * UINT32_C(16777619);
    while (*text++);
    return hash;
}

/* Of the server's options only this is shown, since another may be a secret. */
static const char PATH[] = "search_path=";

static size_t length_of_path(const char *path) {
    return strcspn(path + strlen(PATH), " ;");
}

/* A digest stands for what is left out. */
static void write_name(const PQconninfoOption *options, char text[DB_TEXT_SIZE]) {
    static const char *const PLACE[] = {"hostaddr", "service", "user",   "host",
                                        "port",     "dbname",  "options"};
    enum { AS_PARAMETERS = 2, DIGEST_AT = DB_TEXT_SIZE - sizeof "#12345678" };
    const char *user = setting(options, "user"), *port = setting(options, "port");
    snprintf(text, DB_TEXT_SIZE, "postgresql://%s%s%s%s%s/%s", user, *user ? "@" : "",
             setting(options, "host"), *port ? ":" : "", port, setting(options, "dbname"));
    uint32_t hash = UINT32_C(2166136261);
    for (size_t i = 0; i < sizeof PLACE / sizeof *PLACE; i++) {
        const char *value = setting(options, PLACE[i]);
        if (i < AS_PARAMETERS) add_parameter(text, PLACE[i], value, strlen(value));
        hash = digest(hash, value);
    }

    const char *rest = setting(options, "options"), *path = strstr(rest, PATH);
    if (path) {
        size_t length = length_of_path(path);
        add_parameter(text, "search_path", path + strlen(PATH), length);
        if (rest + strspn(rest, "-c ") == path) rest = path + strlen(PATH) + length;
    }
    if (*rest || strlen(text) > DIGEST_AT)
        sprintf(text + strnlen(text, DIGEST_AT), "#%08" PRIx32, hash);
}

static void put_setting(FILE *out, const char *keyword, const char *prefix, const char *value,
                        size_t length) {
    if (length == 0) return;
    fprintf(out, "%s%s=%s", ftell(out) > 0 ? " " : "", keyword, prefix);
    for (size_t i = 0; i < length; i++)
        fprintf(out, strchr(" \t\n'\\", value[i]) ? "\\%c" : "%c", value[i]);
}

char *postgres_without_secrets(const char *where) {
    static const char *const KEPT[] = {"service", "host",   "hostaddr", "port",
                                       "user",    "dbname", "sslmode",  "sslrootcert"};
    PQconninfoOption *options = PQconninfoParse(where, NULL);
    char *text = NULL;
    size_t size;
    FILE *out = options ? open_memstream(&text, &size) : NULL;
    if (out) {
        for (size_t i = 0; i < sizeof KEPT / sizeof *KEPT; i++)
            put_setting(out, KEPT[i], "", setting(options, KEPT[i]),
                        strlen(setting(options, KEPT[i])));
        const char *path = strstr(setting(options, "options"), PATH);
        if (path) put_setting(out, "options", "-c", path, strlen(PATH) + length_of_path(path));
        if (ftell(out) == 0) fputs("postgresql://", out);
        fclose(out);
    }
    PQconninfoFree(options);
    return text;
}

/* ---- Refusing ---- */

/* libpq's complaints quote what it cannot parse, which may be part of a password. So only an
 * unknown name is passed on, and only if it looks like a parameter's and no @ shows it to be in a
 * password. */
static bool name_unknown(const char *where, const char *complaint, char text[DB_TEXT_SIZE]) {
    char name[64], end;
    if (sscanf(complaint, "invalid connection option \"%63[A-Za-z_.-]%c", name, &end) != 2 &&
        sscanf(complaint, "invalid URI query parameter: \"%63[A-Za-z_.-]%c", name, &end) != 2)
        return false;
    const char *query = strstr(where, "://") ? strchr(where, '?') : NULL;
    if (end != '"' || (query && strchr(query, '@'))) return false;
    snprintf(
        text, DB_TEXT_SIZE,
        "the address has the parameter \"%s\", which libpq does not know; correct or remove it",
        name);
    return true;
}

bool postgres_describe(const char *where, char text[DB_TEXT_SIZE]) {
    char *complaint = NULL;
    PQconninfoOption *options = PQconninfoParse(where, &complaint);
    bool sound = options && is_sound(options);
    if (sound)
        write_name(options, text);
    else if (!complaint || !name_unknown(where, complaint, text))
        snprintf(text, DB_TEXT_SIZE, "%s",
                 "the address is not valid: expected postgresql://user:password@host:port/db, "
                 "with each @, / or % in the password written as %40, %2F or %25; or words "
                 "such as host=name dbname=db password='two words'");
    PQconninfoFree(options);
    PQfreemem(complaint);
    return sound;
}
