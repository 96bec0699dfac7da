#include "core/queue/claim.h"

#include <stdlib.h>

void claims_add(struct claims *claims, struct claim *claim) {
    claim->next = NULL;
    claims_move(claims, &(struct claims){claim, claim, 1});
}

void claims_move(struct claims *to, struct claims *from) {
    if (!from->first) return;
    *(to->first ? &to->last->next : &to->first) = from->first;
    to->last = from->last;
    to->count += from->count;
    *from = (struct claims){0};
}

struct claim *claims_pop(struct claims *claims) {
    struct claim *claim = claims->first;
    if (!claim) return NULL;
    claims->first = claim->next;
    claims->count--;
    return claim;
}

void claims_free(struct claims *claims) {
    for (struct claim *claim; (claim = claims_pop(claims));) {
        free(claim->error);
        free(claim);
    }
}
