/* Waiting for the wall clock to be set. Linux says when; elsewhere this looks once a second. */
#ifndef HOST_STEPS_H
#define HOST_STEPS_H

#include "platform.h"

struct steps {
#ifdef PLATFORM_LINUX
    int timer;
#else
    struct doorbell doorbell;
#endif
};

/* These two set errno if they fail. */
bool steps_open(struct steps *steps);

/* Blocks until the clock may have been set, the machine has woken, or steps_interrupt is called. */
bool steps_await(const struct steps *steps);

void steps_interrupt(const struct steps *steps);
void steps_close(const struct steps *steps);

#endif
