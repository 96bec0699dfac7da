/* A user that a program can be run as. */
#ifndef CORE_PROCESS_ACCOUNT_H
#define CORE_PROCESS_ACCOUNT_H

#include <pwd.h>
#include <stdbool.h>
#include <sys/types.h>

struct account {
    struct passwd entry;
    gid_t *groups;
    int group_count;
    char strings[]; /* of the entry */
};

/* Looks a user up by name or, if that is NULL, this process's own. It may wait for a directory
 * service. Returns 0; ENOENT if there is none; or another errno. */
int account_find(const char *name, struct account **found);

/* Accepts NULL. */
void account_free(struct account *account);

/* Whether this process is that user already. */
bool account_is_ours(const struct account *account);

#endif
