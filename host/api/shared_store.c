/* sched.shared: named tables in C memory that every state sees. Each operation is atomic. */
#include "host/api/shared_store.h"

#include "core/base/tree.h"
#include "host/api/api.h"

#include "host/api/shared_value.h"
#include "host/job/host.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct key {
    struct value value; /* for a string, only the tag and the length */
    const char *bytes;
};

/* What is stored under a key. */
struct contents {
    struct shared_value value;
    uint64_t version; /* 0 if absent */
};

struct record {
    struct key key;
    struct contents contents;
    struct record *next_tied; /* during a sweep */
    char bytes[];
};

struct store {
    struct key name; /* first, so that stores and entries are compared alike */
    struct shareable base;
    pthread_mutex_t lock;
    void *entries; /* a tsearch tree */
    uint64_t versions;
    struct store *next_unused; /* during a sweep */
    char bytes[];
};

static const struct shareable_type STORE_TYPE;

static int compare_keys(const void *left, const void *right) {
    const struct key *a = left, *b = right;
    if (a->value.tag != b->value.tag) return a->value.tag < b->value.tag ? -1 : 1;
    if (a->value.tag != V_STRING)
        return (a->value.integer > b->value.integer) - (a->value.integer < b->value.integer);
    if (a->value.length != b->value.length) return a->value.length < b->value.length ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->value.length);
}

static struct store *store_of(struct shareable *object) {
    return (struct store *)((char *)object - offsetof(struct store, base));
}

/* ---- Under the store's lock ---- */

static struct contents look_up(struct store *store, const struct key *key) {
    struct record **found = tfind(key, &store->entries, compare_keys);
    return found ? (*found)->contents : (struct contents){0};
}

/* Exchanges the key's contents with the caller's. False if out of memory. */
static bool exchange(struct store *store, const struct key *key, struct contents *contents) {
    struct record **found = tfind(key, &store->entries, compare_keys),
                  *entry = found ? *found : NULL;
    bool removing = shared_value_is_nil(&contents->value);
    if (!entry && removing) return true;
    if (!entry) {
        if (!(entry = calloc(1, sizeof *entry + key->value.length))) return false;
        entry->key = (struct key){key->value, entry->bytes};
        if (key->bytes) memcpy(entry->bytes, key->bytes, key->value.length);
        if (!tsearch(entry, &store->entries, compare_keys)) {
            free(entry);
            return false;
        }
    }
    struct contents old = entry->contents;
    entry->contents = *contents;
    entry->contents.version = ++store->versions;
    *contents = old;
    if (removing) {
        tdelete(key, &store->entries, compare_keys);
        free(entry);
    }
    return true;
}

/* ---- Between Lua and C ---- */

static struct store *check_store(lua_State *L) {
    return store_of(shareable_check(L, 1, &STORE_TYPE));
}

static struct key check_key(struct call call, int index) {
    lua_State *L = call.L;
    int type = lua_type(L, index), is_integer;
    if (type == LUA_TSTRING && lua_rawlen(L, index) <= INT32_MAX)
        return (struct key){{V_STRING, .length = (uint32_t)lua_rawlen(L, index)},
                            lua_tostring(L, index)};
    if (type != LUA_TBOOLEAN && (type != LUA_TNUMBER || isnan(lua_tonumber(L, index))))
        call_error(call, "the key must be a string, a number or a boolean");
    lua_Integer integer = lua_tointegerx(L, index, &is_integer);
    if (is_integer) return (struct key){.value = {V_INTEGER, .integer = integer}};
    return (struct key){.value = snapshot_scalar(L, NULL, index)};
}

static int free_contents(lua_State *L) {
    shared_value_release(&((struct contents *)lua_touserdata(L, 1))->value);
    return 0;
}

static const struct box_type CONTENTS_BOX = {free_contents, 0};

/* Pushes the key's value, and returns its version. */
static uint64_t push_stored(lua_State *L, struct store *store, const struct key *key) {
    int top = lua_gettop(L);
    struct contents *held = box_scoped(L, sizeof *held, &CONTENTS_BOX);
    pthread_mutex_lock(&store->lock);
    *held = look_up(store, key);
    shared_value_retain(&held->value);
    pthread_mutex_unlock(&store->lock);
    shared_value_push(L, &held->value);
    uint64_t version = held->version;
    lua_closeslot(L, top + 1);
    lua_remove(L, top + 1);
    return version;
}

/* With a `version`, only if the key still has it. */
static bool put(struct call call, struct store *store, const struct key *key, int index,
                const uint64_t *version) {
    struct contents contents = {.value = shared_value_of(call, index)};
    pthread_mutex_lock(&store->lock);
    bool current = !version || look_up(store, key).version == *version;
    bool fits = !current || exchange(store, key, &contents);
    pthread_mutex_unlock(&store->lock);
    shared_value_release(&contents.value);
    if (!fits) raise_no_memory(call.L);
    return current;
}

/* ---- Methods ---- */

static int get(lua_State *L) {
    struct store *store = check_store(L);
    struct key key = check_key((struct call){L, "store:get"}, 2);
    push_stored(L, store, &key);
    return 1;
}

static int set(lua_State *L) {
    struct call call = {L, "store:set"};
    struct store *store = check_store(L);
    struct key key = check_key(call, 2);
    lua_settop(L, 3);
    put(call, store, &key, 3, NULL);
    return 0;
}

static lua_Number as_float(struct value value) {
    return value.tag == V_FLOAT ? value.number : (lua_Number)value.integer;
}

static struct value sum(struct value a, struct value b) {
    if (a.tag == V_FLOAT || b.tag == V_FLOAT)
        return (struct value){V_FLOAT, .number = as_float(a) + as_float(b)};
    return (struct value){V_INTEGER, .integer = luaL_intop(+, a.integer, b.integer)};
}

static int incr(lua_State *L) {
    struct call call = {L, "store:incr"};
    struct store *store = check_store(L);
    struct key key = check_key(call, 2);
    struct value step = {V_INTEGER, .integer = 1};
    if (lua_type(L, 3) == LUA_TNUMBER)
        step = snapshot_scalar(L, NULL, 3);
    else if (!lua_isnoneornil(L, 3))
        call_error(call, "the step must be a number");

    pthread_mutex_lock(&store->lock);
    struct contents contents = look_up(store, &key);
    struct value old = contents.value.scalar;
    bool numeric = !contents.version || old.tag == V_INTEGER || old.tag == V_FLOAT;
    struct value total = contents.value.scalar = sum(old, step);
    bool fits = !numeric || exchange(store, &key, &contents);
    pthread_mutex_unlock(&store->lock);
    if (!numeric)
        call_error(call, "the value of \"%s\" is not a number", luaL_tolstring(L, 2, NULL));
    if (!fits) raise_no_memory(L);
    snapshot_push_scalar(L, NULL, total);
    return 1;
}

static int update(lua_State *L) {
    struct call call = {L, "store:update"};
    struct store *store = check_store(L);
    struct key key = check_key(call, 2);
    check_callable(call, 3, "the update");
    struct state *state = state_of(L);
    for (uint64_t version;;) {
        box_unwind(L, 3);
        lua_pushvalue(L, 3);
        version = push_stored(L, store, &key);
        state->waits.updating++;
        int status = lua_pcall(L, 1, 1, 0);
        state->waits.updating--;
        if (status != LUA_OK) return lua_error(L);
        if (!put(call, store, &key, 4, &version)) continue;
        lua_pushvalue(L, 4);
        return 1;
    }
}

static int to_string(lua_State *L) {
    lua_pushfstring(L, "shared \"%s\"", check_store(L)->bytes);
    return 1;
}

/* ---- Life ---- */

static void free_entry(void *entry) {
    shared_value_release(&((struct record *)entry)->contents.value);
    free(entry);
}

static void destroy_store(struct shareable *object) {
    pthread_mutex_destroy(&store_of(object)->lock);
    free(store_of(object));
}

/* Emptied first, because its values may refer to it. */
static void close_store(void *item) {
    struct store *store = item;
    tdestroy(store->entries, free_entry);
    store->entries = NULL;
    shareable_release(&store->base);
}

struct sweep {
    const struct host *host;
    struct record *found;
};

static void find_tied(void *item, void *context) {
    struct sweep *sweep = context;
    struct record *entry = item;
    if (entry->contents.value.host != sweep->host) return;
    entry->next_tied = sweep->found;
    sweep->found = entry;
}

static void sweep_store(void *item, void *host) {
    struct store *store = item;
    struct sweep sweep = {host, NULL};
    pthread_mutex_lock(&store->lock);
    tree_each(store->entries, find_tied, &sweep);
    for (struct record *entry; (entry = sweep.found); free_entry(entry)) {
        sweep.found = entry->next_tied;
        tdelete(entry, &store->entries, compare_keys);
    }
    pthread_mutex_unlock(&store->lock);
}

/* Made by a host's first use of a store. `own` serves unless its setup came with others. */
struct host_stores {
    struct extension base;
    struct stores own;
};

void stores_clear(struct stores *stores) {
    tdestroy(stores->by_name, close_store);
}

static void leave_stores(struct extension *extension) {
    struct stores *lasting = extension->host->setup.stores;
    stores_clear(&((struct host_stores *)extension)->own);
    if (!lasting) return;
    pthread_mutex_lock(&lasting->lock);
    tree_each(lasting->by_name, sweep_store, extension->host);
    pthread_mutex_unlock(&lasting->lock);
}

static const struct shareable_type STORE_TYPE = {
    .name = "shared store",
    .methods =
        (const luaL_Reg[]){
            {"get", get}, {"set", set}, {"incr", incr}, {"update", update}, {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__tostring", to_string}, {NULL, NULL}},
    .survives_reload = true,
    .destroy = destroy_store};

static void find_unused(void *item, void *context) {
    struct store *store = item, **unused = context;
    if (store->base.references > 1 || store->entries) return;
    store->next_unused = *unused;
    *unused = store;
}

/* Nobody can tell that a store is gone if it was empty and nothing held it. */
static void drop_unused(struct stores *stores) {
    enum { LEAST_BETWEEN_SWEEPS = 64 };
    struct store *unused = NULL;
    tree_each(stores->by_name, find_unused, &unused);
    for (struct store *store; (store = unused); stores->count--) {
        unused = store->next_unused;
        tdelete(store, &stores->by_name, compare_keys);
        destroy_store(&store->base);
    }
    stores->sweep_at = stores->count + stores->count / 2 + LEAST_BETWEEN_SWEEPS;
}

/* Under their lock. NULL if out of memory. */
static struct store *find_or_create(struct stores *stores, const struct key *name) {
    struct store **found = tfind(name, &stores->by_name, compare_keys);
    if (found) return *found;
    if (stores->count >= stores->sweep_at) drop_unused(stores);
    struct store *store = calloc(1, sizeof *store + name->value.length + 1);
    if (!store) return NULL;
    store->name = (struct key){name->value, memcpy(store->bytes, name->bytes, name->value.length)};
    store->base = (struct shareable){.type = &STORE_TYPE, .references = 1};
    pthread_mutex_init(&store->lock, NULL);
    if (!tsearch(store, &stores->by_name, compare_keys)) {
        destroy_store(&store->base);
        return NULL;
    }
    stores->count++;
    return store;
}

int api_shared(lua_State *L) {
    struct call call = {L, "sched.shared"};
    if (lua_type(L, 1) != LUA_TSTRING) call_error(call, "the store's name must be a string");
    struct key name = check_key(call, 1);
    static const struct extension_type STORES = {sizeof(struct host_stores), .stop = leave_stores};
    struct host_stores *ours = host_extension(state_of(L)->host, &STORES);
    if (!ours) raise_no_memory(L);
    struct stores *stores = ours->base.host->setup.stores;
    pthread_mutex_t *lock = stores ? &stores->lock : &ours->base.lock;
    pthread_mutex_lock(lock);
    struct store *store = find_or_create(stores ? stores : &ours->own, &name);
    pthread_mutex_unlock(lock);
    if (!store) raise_no_memory(L);
    shareable_push(L, &store->base);
    return 1;
}
