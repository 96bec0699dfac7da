/* C objects that cross between Lua states by reference: tasks, stores and the like. Each state
 * sees one through a userdata, its handle, which holds a counted reference.
 *
 * A C closure crosses too if upvalue 1 is such a handle. Upvalue 2 is then a `call_trait`, and any
 * further upvalues cross as ordinary values. */
#ifndef HOST_BASE_SHAREABLE_H
#define HOST_BASE_SHAREABLE_H

#include "host/base/memory.h"

#include <stdatomic.h>

struct shareable {
    const struct shareable_type *type;
    _Atomic uint32_t references;
};

/* What a handle holds: its object's address, or 0 once its state is closing. With HANDLE_SUMMARY it
 * is the type's own record of an object that has been freed. */
typedef uintptr_t handle_word;
enum { HANDLE_SUMMARY = 1 };

static inline struct shareable *handle_object(handle_word word) {
    return word & HANDLE_SUMMARY ? NULL : (void *)word; // NOLINT(performance-no-int-to-ptr)
}

enum future { FUTURE_UNKNOWN, FUTURE_PENDING, FUTURE_RETURNED, FUTURE_RAISED };

struct shareable_type {
    const char *name;
    const luaL_Reg *methods, *metamethods; /* either may be NULL */
    int user_values;
    bool survives_reload; /* it refers to no host */
    /* Optional: the handle at `index` is being copied out of its state. */
    void (*on_crossing)(lua_State *L, int index);
    /* Optional: pushes the handle that this state keeps for the object. False if it keeps none. */
    bool (*push_kept)(lua_State *L, struct shareable *object);
    /* Optional, for an object that will have results. Pushes the list of them, or the function that
     * will return them, or nil if this state cannot tell. */
    enum future (*push_future)(lua_State *L, int index);
    /* For a type whose handles can hold a summary: gives the handle at `index` an object again. */
    void (*restore)(lua_State *L, int index);
    void (*destroy)(struct shareable *object); /* on any thread */
};

/* What placement must know about a call of one of our own C closures. */
enum call_trait {
    CALL_PLAIN, /* only reads its arguments */
    CALL_WAITS,
    CALL_AT_HOME,
    CALL_SCHEDULES,
    CALL_POLLS, /* waits for the descriptor that its argument gives */
    /* Each of the rest belongs to one function. */
    CALL_ALL,
    CALL_ANY,
    CALL_CHANNEL,
    CALL_COMMAND,
    CALL_CONFIGURE,
    CALL_CONST,
    CALL_EXEC,
    CALL_PER_WORKER,
    CALL_POPS,
    CALL_QUEUE,
    CALL_RESOURCE,
    CALL_RUN_COMMAND,
    CALL_SHARED,
    CALL_TASKS,
};

static inline void shareable_retain(struct shareable *object) {
    atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
}

static inline void shareable_release(struct shareable *object) {
    if (--object->references == 0) object->type->destroy(object);
}

/* shareable_release, as the release function of a task whose data is the object. */
static inline void shareable_release_data(void *object) {
    shareable_release(object);
}

void shareable_push_metatable(lua_State *L, const struct shareable_type *type);

/* Pushes another handle to the object, even if the state has one. */
void shareable_push_new(lua_State *L, struct shareable *object);

/* The word in the handle at `index`; NULL if the value is no handle. */
handle_word *shareable_handle(lua_State *L, int index);

/* Pushes a handle to a new zeroed object of `size` bytes. */
void *shareable_new(lua_State *L, const struct shareable_type *type, size_t size);

/* Makes the handle at `index` the one that shareable_push finds, for as long as it lives. */
void shareable_remember(lua_State *L, int index);

/* Pushes this state's handle, making one if need be. */
void shareable_push(lua_State *L, struct shareable *object);

/* Pushes this state's handle; or nothing, and returns false. Cannot raise. */
bool shareable_push_known(lua_State *L, const struct shareable *object);

/* The object of the handle at `index`; NULL unless the value is a live handle. */
struct shareable *shareable_test(lua_State *L, int index);

/* The object of the handle at `index`. Raises unless it is of that type. */
void *shareable_check(lua_State *L, int index, const struct shareable_type *type);

/* Replaces the handle on top with a C closure that can cross. */
void shareable_bind(lua_State *L, lua_CFunction function, enum call_trait trait);

/* The object of a C closure that can cross, or NULL. `trait` may be NULL. */
struct shareable *shareable_of_closure(lua_State *L, int index, enum call_trait *trait);

#endif
