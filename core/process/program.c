#include "core/process/program.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

/* ---- Copying ---- */

static size_t count_of(const char *const *list) {
    size_t count = 0;
    while (list && list[count]) count++;
    return count;
}

/* The list and its strings, in one block. */
static char **copy_list(const char *const *list) {
    size_t count = count_of(list), size = (count + 1) * sizeof *list;
    for (size_t i = 0; i < count; i++) size += strlen(list[i]) + 1;
    char **copy = malloc(size);
    if (!copy) return NULL;
    char *next = (char *)(copy + count + 1);
    for (size_t i = 0; i < count; i++) {
        copy[i] = next;
        next = stpcpy(next, list[i]) + 1;
    }
    copy[count] = NULL;
    return copy;
}

static bool is_named_in(const char *entry, const char *const *changes) {
    size_t length = strcspn(entry, "=");
    for (; *changes; changes++)
        if (strcspn(*changes, "=") == length && memcmp(*changes, entry, length) == 0) return true;
    return false;
}

static char **changed_environment(char *const *environment, const char *const *changes) {
    const char *const *inherited = (const char *const *)environment;
    size_t inherited_count = count_of(inherited), count = 0;
    const char **entries = calloc(inherited_count + count_of(changes) + 1, sizeof *entries);
    if (!entries) return NULL;
    for (size_t i = 0; i < inherited_count; i++)
        if (!is_named_in(inherited[i], changes)) entries[count++] = inherited[i];
    for (; *changes; changes++)
        if (strchr(*changes, '=')) entries[count++] = *changes;
    char **copy = copy_list(entries);
    free(entries);
    return copy;
}

/* False if out of memory. */
static bool change_environment(struct program *program, const char *const *changes) {
    char **changed = changed_environment(program_environment(program), changes);
    free(program->env);
    return (program->env = changed);
}

/* Any other variable may be a secret of ours. */
static bool is_for_any_user(const char *entry) {
    static const char *const NAMES[] = {"PATH", "TZ", "LANG", "LANGUAGE", NULL};
    return is_named_in(entry, NAMES) || strncmp(entry, "LC_", strlen("LC_")) == 0;
}

static bool hide_environment(struct program *program) {
    if (!(program->env = copy_list((const char *const *)environ))) return false;
    char **kept = program->env;
    for (char **each = program->env; *each; each++)
        if (is_for_any_user(*each)) *kept++ = *each;
    *kept = NULL;
    return true;
}

static bool set_user(struct program *program, const char *name) {
    if ((program->account_error = account_find(name, &program->account))) return true;
    char home[sizeof "HOME=" + PATH_MAX], user[sizeof "USER=" + LOGIN_NAME_MAX],
        logname[sizeof "LOGNAME=" + LOGIN_NAME_MAX];
    snprintf(home, sizeof home, "HOME=%s", program->account->entry.pw_dir);
    snprintf(user, sizeof user, "USER=%s", name);
    snprintf(logname, sizeof logname, "LOGNAME=%s", name);
    if (account_is_ours(program->account)) {
        account_free(program->account);
        program->account = NULL;
    } else if (!hide_environment(program)) {
        return false;
    }
    return change_environment(program, (const char *[]){home, user, logname, NULL});
}

bool program_init(struct program *program, const struct process_request *request) {
    *program = (struct program){
        .argv = copy_list(request->argv),
        .cwd = request->cwd ? strdup(request->cwd) : NULL,
    };
    return program->argv && (program->cwd || !request->cwd) &&
           (!request->user || set_user(program, request->user)) &&
           (!request->env || change_environment(program, request->env));
}

void program_free(struct program *program) {
    free(program->argv);
    free(program->env);
    free(program->cwd);
    account_free(program->account);
}

char **program_environment(const struct program *program) {
    return program->env ? program->env : environ;
}

/* ---- Searching ---- */

static const char *search_path(const struct program *program) {
    for (char **entry = program_environment(program); entry && *entry; entry++)
        if (strncmp(*entry, "PATH=", strlen("PATH=")) == 0) return *entry + strlen("PATH=");
    return DEFAULT_PATH;
}

/* A relative path will be resolved in the child, after it has changed directory. */
int program_check_file(const struct program *program, const char *path) {
    char joined[PATH_MAX];
    if (program->cwd && path[0] != '/') {
        if (snprintf(joined, sizeof joined, "%s/%s", program->cwd, path) >= PATH_MAX) return ENOENT;
        path = joined;
    }
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return ENOENT;
    return access(path, X_OK) == 0 ? 0 : EACCES;
}

int program_locate(const struct program *program, char path[static PATH_MAX]) {
    const char *name = program->argv[0];
    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX ? 0 : ENAMETOOLONG;
    int error = ENOENT;
    for (const char *folder = search_path(program);; folder++) {
        int length = (int)strcspn(folder, ":");
        if (snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "./", name) <
            PATH_MAX) {
            int verdict = program_check_file(program, path);
            if (verdict == 0) return 0;
            if (verdict == EACCES) error = EACCES;
        }
        folder += length;
        if (!*folder) return error;
    }
}

int program_check_cwd(const struct program *program) {
    if (!program->cwd) return 0;
    struct stat status;
    if (stat(program->cwd, &status) != 0) return errno;
    if (!S_ISDIR(status.st_mode)) return ENOTDIR;
    return access(program->cwd, X_OK) == 0 ? 0 : errno;
}
