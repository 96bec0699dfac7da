/* Users' bytes as text that JSON and a metric's label can carry. */
#ifndef HOST_BASE_EXCERPT_H
#define HOST_BASE_EXCERPT_H

#include <stddef.h>

enum { EXCERPT_NAME = 200, EXCERPT_ERROR = 2000 };

/* Returns the excerpt for the caller to free, or NULL if out of memory. NUL and invalid UTF-8
 * become U+FFFD, and an ellipsis stands for what is past `limit` bytes. */
char *excerpt_new(const char *bytes, size_t length, size_t limit);

/* As excerpt_new, but into `excerpt`, which it returns. */
char *excerpt_write(char *excerpt, const char *bytes, size_t length, size_t limit);

/* The size of the buffer that excerpt_write needs. */
size_t excerpt_size(size_t length);

/* Room for the excerpt of a name, each of whose bytes may become three. */
struct name_excerpt {
    char text[3 * EXCERPT_NAME + 4];
};

/* As excerpt_new with EXCERPT_NAME, for a name that ends in a NUL. */
struct name_excerpt excerpt_of_name(const char *name);

/* As excerpt_new with EXCERPT_ERROR, but the ellipsis stands for the middle: a Lua error has its
 * cause first, and a program's traceback has it last. */
char *excerpt_of_error(const char *bytes, size_t length);

#endif
