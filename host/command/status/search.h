/* Looking for text in names, in either case. Both are UTF-8, whatever the user's locale says. */
#ifndef HOST_STATUS_SEARCH_H
#define HOST_STATUS_SEARCH_H

#include <stdbool.h>
#include <stddef.h>

struct search;

/* For the caller to free. NULL if out of memory. */
struct search *search_new(const char *text);

bool search_finds(const struct search *search, const char *name);

#endif
