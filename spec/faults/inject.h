/* Makes allocations, descriptors and thread creations fail on demand, through the linker's --wrap.
 *
 * That reaches only the program's own calls. libev's allocations cannot be covered: it aborts the
 * process when one fails, by design. Nor are those that libc makes for itself. */
#ifndef SPEC_INJECT_H
#define SPEC_INJECT_H

#include <stdbool.h>

enum resource { MEMORY, DESCRIPTOR, THREAD };

/* TWICE is for Lua, which collects garbage and tries again after one failure. */
enum extent { ONCE, TWICE, FROM_THEN_ON };

/* Calls `trial` with its first request for `resource` failing, then its second, and so on until
 * it makes no more; or only every `stride`th. Names the trial and aborts if one hangs. Returns
 * how many there were. */
long inject_each(enum resource resource, enum extent extent, long stride, void (*trial)(void));

/* In a trial, requests count only between these. */
void inject_begin(void);
void inject_end(void);

/* Whether a request has failed in this trial. */
bool inject_has_struck(void);

/* Counts one request, and says whether it must fail. Any thread. */
bool inject_strikes(enum resource resource);

/* While this is set, the calling thread's requests succeed and do not count. */
void inject_spare_thread(bool spared);

/* Such as "memory request 7 fails once". */
const char *inject_describe(void);

/* What this trial leaks is not the product's fault. Any thread. */
void inject_excuse_leaks(void);

#endif
