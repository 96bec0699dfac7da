#include "core/process/account.h"

#include <errno.h>
#include <grp.h>
#include <stdlib.h>
#include <unistd.h>

enum { STRINGS_SIZE = 16 * 1024, USUAL_GROUPS = 32 };

static int find_groups(struct account *account) {
    for (int room = 0, needed = USUAL_GROUPS; needed > room;) {
        gid_t *groups = realloc(account->groups, (size_t)(room = needed) * sizeof *groups);
        if (!groups) break;
        account->groups = groups;
        account->group_count =
            getgrouplist(account->entry.pw_name, account->entry.pw_gid, groups, &needed);
        if (account->group_count >= 0) return 0;
    }
    return ENOMEM;
}

int account_find(const char *name, struct account **found) {
    struct account *account = malloc(sizeof *account + STRINGS_SIZE);
    if (!account) return ENOMEM;
    account->groups = NULL;
    struct passwd *entry = &account->entry;
    int error = name ? getpwnam_r(name, entry, account->strings, STRINGS_SIZE, &entry)
                     : getpwuid_r(geteuid(), entry, account->strings, STRINGS_SIZE, &entry);
    if (!error) error = entry ? find_groups(account) : ENOENT;
    if (error)
        account_free(account);
    else
        *found = account;
    return error;
}

void account_free(struct account *account) {
    if (account) free(account->groups);
    free(account);
}

bool account_is_ours(const struct account *account) {
    return account->entry.pw_uid == getuid() && account->entry.pw_uid == geteuid();
}
