#include "core/queue/claim.h"

#include <stdlib.h>

void claim_free(struct claim *claim) {
    free(claim->former_key);
    free(claim->former_serial);
    free(claim->cause_of_death);
    free(claim->error);
    free(claim->result);
    free(claim);
}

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
    for (struct claim *claim; (claim = claims_pop(claims));) claim_free(claim);
}

/* ---- Running a statement for many ---- */

struct selection {
    const struct claim_query *query;
    struct claim **claims;
};

static void bind_claim(void *context, size_t index, struct datum *arguments) {
    const struct selection *selection = context;
    selection->query->bind(selection->query, selection->claims[index], arguments);
}

static void pass_row(void *context, size_t index, const struct datum *columns) {
    const struct selection *selection = context;
    selection->query->on_row(selection->claims[index], columns);
}

bool claim_query_run(struct claim_query *query, struct claim_array claims) {
    struct selection selection = {query, NULL};
    query->needed = query->changed = 0;
    for (size_t i = 0; i < claims.count; i++) {
        if (query->needs && !query->needs(claims.items[i], query->statement)) continue;
        if (!selection.claims && !(selection.claims = malloc(claims.count * sizeof *claims.items)))
            return queue_db_fail_for_memory(query->db);
        selection.claims[query->needed++] = claims.items[i];
    }
    if (!selection.claims) return true;
    struct query whole = {.bind = bind_claim,
                          .times = query->needed,
                          .on_row = query->on_row ? pass_row : NULL,
                          .context = &selection};
    bool done = queue_db_run(query->db, query->statement, &whole);
    query->changed = (size_t)whole.changed;
    free((void *)selection.claims);
    return done;
}
