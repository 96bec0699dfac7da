#include "host/job/group_lock.h"

void group_lock_init(struct group_lock *groups) {
    *groups = (struct group_lock){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL};
}

static bool is_first(const struct group_lock *groups, const struct group_holder *holder) {
    const struct group_holder *first = groups->line;
    while (!text_equals(first->name, holder->name)) first = first->next;
    return first == holder;
}

/* The link that points to `holder`; or for NULL, the end of the line. */
static struct group_holder **link_to(struct group_lock *groups, const struct group_holder *holder) {
    struct group_holder **link = &groups->line;
    while (*link != holder) link = &(*link)->next;
    return link;
}

void group_lock_acquire(struct group_lock *groups, struct group_holder *holder,
                        const struct text *name) {
    *holder = (struct group_holder){name, NULL};
    pthread_mutex_lock(&groups->lock);
    *link_to(groups, NULL) = holder;
    while (!is_first(groups, holder)) pthread_cond_wait(&groups->released, &groups->lock);
    pthread_mutex_unlock(&groups->lock);
}

void group_lock_release(struct group_lock *groups, struct group_holder *holder) {
    pthread_mutex_lock(&groups->lock);
    *link_to(groups, holder) = holder->next;
    pthread_cond_broadcast(&groups->released);
    pthread_mutex_unlock(&groups->lock);
    holder->name = NULL;
}
