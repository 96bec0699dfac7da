#include "command/pairing.h"

#include <stdlib.h>

/* 0 if that likeness is not for such a task. */
static uint64_t key_of(enum likeness likeness, struct task_mark mark) {
    uint64_t self = mark.code ? mark.code : mark.name;
    switch (likeness) {
    case LIKE_SELF: return key_of_pair(self, mark.schedule);
    case LIKE_NAME: return key_of_pair(mark.name, mark.schedule);
    case LIKE_RETIMED: return self;
    default:
        return mark.code && !(mark.schedule & TRAIT_FINITE) ? key_of_pair(0, mark.schedule) : 0;
    }
}

void pairing_build(lua_State *L, struct pairing *pairing, enum likeness likeness,
                   const struct legacy *legacies, uint32_t count) {
    pairing->likeness = likeness;
    pairing->next = allocate(L, (count + 1) * sizeof *pairing->next);
    for (uint32_t index = count; index > 0; index--) {
        const struct legacy *legacy = &legacies[index - 1];
        uint64_t key = legacy->matched ? 0 : key_of(likeness, legacy->mark);
        if (!key) continue;
        uint32_t *first = map_slot(L, &pairing->first, key);
        pairing->next[index] = *first;
        *first = index;
    }
}

/* A delay is often computed, so a new one does not make a finished one-shot another task. That is
 * safe to assume only if nothing else goes by its name. */
static bool ends_heir(struct task_mark old, struct task_mark heir) {
    if (old.schedule == heir.schedule) return old.schedule & TRAIT_FINITE;
    return old.unique && heir.unique && old.schedule & heir.schedule & TRAIT_DELAYED;
}

/* The first of a chain stays in the map, and its link leads to the next that is free. */
static struct legacy *first_free(struct pairing *pairing, struct legacy *legacies, uint64_t key) {
    uint32_t first = key ? map_get(&pairing->first, key) : 0, index = first;
    while (index && legacies[index - 1].matched) index = pairing->next[index];
    if (index != first) pairing->next[first] = index;
    return index ? &legacies[index - 1] : NULL;
}

struct legacy *pairing_match(struct pairing *pairing, struct legacy *legacies,
                             struct task_mark mark, bool named) {
    struct legacy *legacy = first_free(pairing, legacies, key_of(pairing->likeness, mark));
    /* Tasks that one line of a job makes are different work, however alike they look. */
    if (!legacy || (legacy->state == LEGACY_LINGERING && !named)) return NULL;
    legacy->owed = legacy_is_owed(legacy);
    if (legacy->state == LEGACY_LINGERING) legacy->state = LEGACY_RUNNING;
    legacy->matched = true;
    legacy->new_timing |= legacy->mark.schedule != mark.schedule;
    legacy->final = !legacy->owed && ends_heir(legacy->mark, mark);
    return legacy;
}

void pairing_free(struct pairing *pairing) {
    map_free(&pairing->first);
    free(pairing->next);
    *pairing = (struct pairing){0};
}
