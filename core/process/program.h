/* What to run, in what environment and where. */
#ifndef CORE_PROCESS_PROGRAM_H
#define CORE_PROCESS_PROGRAM_H

#include "core/process/account.h"
#include "core/process/request.h"

#include <limits.h>

struct program {
    char **argv;
    char **env; /* the whole environment, or NULL for this process's own */
    char *cwd;
    struct account *account; /* NULL unless it is to run as another user */
    int account_error;       /* from looking for its user, in which case it must not be run */
};

/* False if out of memory. Call program_free either way. */
bool program_init(struct program *program, const struct process_request *request);
void program_free(struct program *program);

char **program_environment(const struct program *program);

/* Finds the file to execute, on the program's own PATH. Returns 0 or an errno. */
int program_locate(const struct program *program, char path[static PATH_MAX]);

/* Returns 0 if `path` is a file that may be executed; or else ENOENT or EACCES. */
int program_check_file(const struct program *program, const char *path);

/* Returns 0, or the errno that entering the working directory would give. */
int program_check_cwd(const struct program *program);

#endif
