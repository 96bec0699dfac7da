#include "core/db/address.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const struct plugin SQLITE = {"sched_sqlite", DB_SYMBOL, "SQLite", "SQLite",
                                     "libsqlite3-dev"},
                           POSTGRES = {"sched_postgres", DB_SYMBOL, "PostgreSQL", "libpq",
                                       "libpq-dev"};

static const char SPACE[] = " \t\r\n", SCHEME[] = "postgresql://", SHORT_SCHEME[] = "postgres://";

static size_t scheme_length(const char *text) {
    if (strncasecmp(text, SCHEME, strlen(SCHEME)) == 0) return strlen(SCHEME);
    return strncasecmp(text, SHORT_SCHEME, strlen(SHORT_SCHEME)) == 0 ? strlen(SHORT_SCHEME) : 0;
}

/* As in "host=db dbname=app". */
static bool is_list_of_settings(const char *text) {
    const char *rest = text + strspn(text, "abcdefghijklmnopqrstuvwxyz_");
    return rest > text && rest[strspn(rest, " ")] == '=';
}

/* Text such as file:jobs.db, user:secret@db/app or Host=db. Taken for a path, it would make a file
 * where nobody looks, or show a password. A user who means a path writes ./ before it. */
static bool is_like_an_address(const char *text) {
    char first = text[strcspn(text, ":=/")];
    return first == ':' || first == '=' || strstr(text, "://") || strcasestr(text, "password=");
}

struct db_address *db_address_parse(const char *text, const char **problem) {
    text += strspn(text, SPACE);
    size_t length = strlen(text), scheme = scheme_length(text);
    while (length > 0 && strchr(SPACE, text[length - 1])) length--;
    bool is_server = scheme || is_list_of_settings(text);
    bool is_memory = length == strlen(DB_IN_MEMORY) && strncmp(text, DB_IN_MEMORY, length) == 0;
    *problem = length == 0 ? "the path is empty" : NULL;
    if (!is_server && !is_memory && is_like_an_address(text))
        *problem = "an address must begin with postgresql://; for SQLite, give just a path, with "
                   "./ before a name that has : or = in it";
    if (*problem) return NULL;

    char folder[PATH_MAX];
    bool is_relative = !is_server && !is_memory && *text != '/' && getcwd(folder, sizeof folder);
    const char *prefix = scheme ? SCHEME : is_relative ? folder : "";
    struct db_address *address = malloc(sizeof *address + strlen(prefix) + length + sizeof "/");
    *problem = lsched_strerror(LSCHED_NO_MEMORY);
    if (!address) return NULL;
    address->plugin = is_server ? &POSTGRES : &SQLITE;
    address->kind = is_server ? DB_SERVER : is_memory ? DB_MEMORY : DB_FILE;
    char *rest = stpcpy(stpcpy(address->where, prefix), is_relative ? "/" : "");
    *(char *)mempcpy(rest, text + scheme, length - scheme) = '\0';
    address->shown = is_relative ? rest : address->where;
    return address;
}
