/* Finding which task of a new script is which of the old one. Tasks that are alike pair in the
 * order that they were declared. */
#ifndef COMMAND_PAIRING_H
#define COMMAND_PAIRING_H

#include "command/legacy.h"

/* From the surest to the least sure. */
enum likeness {
    LIKE_SELF,      /* the same schedule, and the same given name or else the same code */
    LIKE_NAME,      /* the same schedule and name, which may be just the line */
    LIKE_RETIMED,   /* as LIKE_SELF, with another schedule */
    LIKE_BY_TIMING, /* endless and nameless, with the same schedule: moved and edited at once */
    LIKENESS_COUNT,
};

/* The unmatched legacies, by one likeness. Zeroed, it is empty. */
struct pairing {
    enum likeness likeness;
    struct map first; /* these hold indexes from 1 */
    uint32_t *next;
};

/* The pairing must be freed even if this raises. */
void pairing_build(lua_State *L, struct pairing *pairing, enum likeness likeness,
                   const struct legacy *legacies, uint32_t count);

/* Marks the first legacy that is like `mark` as matched, on the terms that follow from the
 * likeness, and returns it. NULL if there is none. `named` is false if the name is the default one.
 */
struct legacy *pairing_match(struct pairing *pairing, struct legacy *legacies,
                             struct task_mark mark, bool named);

void pairing_free(struct pairing *pairing);

#endif
