/* C memory for code that a Lua error may leave at any point. Running out raises. */
#ifndef HOST_BASE_MEMORY_H
#define HOST_BASE_MEMORY_H

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

_Noreturn void raise_no_memory(lua_State *L);

/* raise_no_memory, as a function for Lua to call. */
int raise_out_of_memory(lua_State *L);

/* Zeroed. The caller must store it somewhere that is freed before anything else can raise. */
void *allocate(lua_State *L, size_t size);

/* Makes the collector work as if Lua had allocated that much more. It can run a finaliser.
 *
 * The collector cannot see C memory. It also counts garbage that awaits a finaliser as live, so
 * without this each cycle would be longer than the last, and the heap would grow for ever. */
void gc_add_pressure(lua_State *L, size_t bytes);

struct box_type {
    lua_CFunction free; /* must be safe to call twice */
    int user_values;
};

/* Pushes a zeroed userdata that owns C memory until it is closed or collected. */
void *box_new(lua_State *L, size_t size, const struct box_type *type);

/* As box_new, and closed when the running C function returns or raises. */
void *box_scoped(lua_State *L, size_t size, const struct box_type *type);

/* lua_settop, for when that closes a box. Lua 5.4.4 goes astray if the closing moves the stack. */
void box_unwind(lua_State *L, int top);

/* Pushes the table that the registry keeps under `key`, made on first use with that `__mode`. */
void push_registry_table(lua_State *L, const void *key, const char *mode);

/* Pops a value, and stores it under the object at `index` in the registry's table `key`, whose keys
 * are weak. */
void set_weak_field(lua_State *L, const void *key, int index);

/* Call this when adding an entry to a table whose entries go stale unannounced. Now and then it
 * calls `sweep`, which returns how many entries are left. The table's field 1 says when. */
void sweep_if_due(lua_State *L, int table, lua_Integer (*sweep)(lua_State *L, int table));

/* A growable array. Zeroed, it is empty; free `items` when done. */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        uint32_t count, capacity;                                                                  \
    }
typedef VECTOR(uint32_t) index_vector;

void *vector_grow(lua_State *L, void *items, uint32_t *capacity, size_t needed, size_t size);

#define vector_reserve(L, vector, more)                                                            \
    ((size_t)(vector).count + (more) > (vector).capacity                                           \
         ? (void)((vector).items =                                                                 \
                      vector_grow(L, (vector).items, &(vector).capacity,                           \
                                  (size_t)(vector).count + (more), sizeof(*(vector).items)))       \
         : (void)0)

/* Evaluates to the new item's index. The item's expression must not change the vector. */
#define vector_push(L, vector, ...)                                                                \
    (vector_reserve(L, vector, 1), (vector).items[(vector).count] = (__VA_ARGS__),                 \
     (void)(vector).count++, last_index((vector).count))

static inline uint32_t last_index(uint32_t count) {
    return count - 1;
}

#endif
