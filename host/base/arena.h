/* Small blocks, handed out in address order.
 *
 * Lua's collector visits objects in the order of their making. malloc reuses what was freed last,
 * so after a few cycles each visit misses the cache; from an arena the visits stay sequential. With
 * 100,000 tasks coming and going, that alone is a factor of four.
 */
#ifndef HOST_BASE_ARENA_H
#define HOST_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

struct arena;

/* NULL if out of memory. Unless it is `shared`, one thread at a time may use it. */
struct arena *arena_new(bool shared);

/* From now on the arena lasts as long as any of its small blocks. Accepts NULL. */
void arena_disown(struct arena *arena);

/* Not zeroed; NULL if out of memory. A large block comes from malloc. */
void *arena_allocate(struct arena *arena, size_t size);

/* `size` is the size that the block was allocated with. */
void arena_free(void *block, size_t size);

/* A lua_Alloc, whose context is an arena. The arena becomes shared if a second Lua state is made
 * with it, as threading libraries do. */
void *arena_reallocate(void *arena, void *block, size_t old_size, size_t size);

#endif
