/* Lua values written down in C memory, belonging to no state: a graph with a node for each object
 * and each variable. pack.c writes it, unpack.c reads it, and placement reasons about it. Once it
 * leaves the thread that packed it, it does not change. */
#ifndef HOST_COPY_SNAPSHOT_H
#define HOST_COPY_SNAPSHOT_H

#include "host/base/shareable.h"
#include "host/bytecode/code.h"

enum value_tag { V_NIL, V_BOOLEAN, V_INTEGER, V_FLOAT, V_POINTER, V_STRING, V_NODE };

struct value {
    enum value_tag tag;
    uint32_t length; /* of a string; in a table's first value, the table's length */
    union {
        lua_Integer integer;
        lua_Number number;
        void *pointer;
        size_t offset; /* into the snapshot's bytes, where a NUL follows the string */
        uint32_t node;
    };
};

/* Each kind with its values. A link is a node that this one depends on. */
enum node_kind {
    N_TABLE,     /* metatable, then key, value, ... */
    N_CLOSURE,   /* an N_CELL or N_SCOPE for each upvalue, then a link to its N_NEEDS */
    N_CELL,      /* an upvalue: its value */
    N_SCOPE,     /* what one function sees of _ENV: the N_ENV, then links to N_GLOBALs */
    N_ENV,       /* a table of globals, which crosses holding only those that are named */
    N_GLOBAL,    /* the N_ENV, name, value */
    N_NEEDS,     /* links, such as to the N_MODULEs and N_STRINGS that some code needs */
    N_MODULE,    /* name, value */
    N_STRINGS,   /* 1, the metatable of strings */
    N_REQUIRE,   /* none: a `require` that knows the N_MODULEs */
    N_LIBRARY,   /* its name; see library.h */
    N_NATIVE,    /* a C closure that can cross: its upvalues */
    N_SHAREABLE, /* perhaps an `enum future`, and the value that goes with it */
    N_CONSTANT,  /* a node of a sched.const snapshot: its index there */
    N_STRING,    /* a long string, so that it is copied once: itself */
    N_STUB,      /* stands in for an object that no job looks into: its type */
    N_OPAQUE,    /* cannot cross: what it is, then links to what it holds */
};

enum { MARK_REACH_SHIFT = 5 };

/* Set by the packer and by placement. */
enum mark {
    MARK_IMMOVABLE = 1 << 0,
    MARK_CHANGING = 1 << 1, /* some job may change it */
    MARK_WAITS = 1 << 2,    /* it can wait, or leave a task behind */
    MARK_STORED = 1 << 3,   /* jobs store into it, and none reads it; see store_log.h */
    MARK_APPENDED = 1 << 4, /* beside MARK_STORED, if those stores are appends */
    MARK_REACHES_IMMOVABLE = MARK_IMMOVABLE << MARK_REACH_SHIFT,
    MARK_REACHES_CHANGING = MARK_CHANGING << MARK_REACH_SHIFT,
    MARK_REACHES_WAITS = MARK_WAITS << MARK_REACH_SHIFT,
    MARK_REACHES_STORED = MARK_STORED << MARK_REACH_SHIFT,
    MARK_REACHES_APPENDED = MARK_APPENDED << MARK_REACH_SHIFT,
    MARK_PARTIAL = 1 << 10, /* a table with only the fields that jobs use, even if they are nil */
    MARK_EXPOSED = 1 << 11, /* a job whose captures may reach any other, in its result or error */
};

/* Why a node is immovable. */
enum obstacle {
    OBSTACLE_KIND,
    OBSTACLE_WEAK,
    OBSTACLE_FINALISED,
    OBSTACLE_TOO_LARGE,
    OBSTACLE_ENVIRONMENT,
    OBSTACLE_METATABLE,
    OBSTACLE_STATE_AT_HOME,
    OBSTACLE_RESULT,
    OBSTACLE_CHILD,
    OBSTACLE_SCHEDULES,
    OBSTACLE_ON_DONE,
    /* The rest come with a `struct detail`. */
    OBSTACLE_UNKNOWN_REACH,
    OBSTACLE_CALL,
    OBSTACLE_SETTING,
    OBSTACLE_MODULE,
    OBSTACLE_KEEPS,
};

/* The name of what an obstacle is about. */
struct detail {
    uint32_t node;
    struct value name;
};

struct node {
    uint8_t kind;
    union {
        uint8_t upvalue;  /* N_CELL: its number in `parent` */
        uint8_t obstacle; /* other kinds */
    };
    uint16_t marks;
    uint32_t first, count; /* its values */
    uint32_t parent;       /* the first node found to hold it */
    uint32_t via;          /* its place among the values of `parent` */
    uint32_t origin;       /* the node of `source` that it is a copy of, if any */
    union {
        uint64_t identity; /* in the state that packed it; see identity.h */
        struct code *code;
        lua_CFunction function;
        struct shareable *shareable;
        struct snapshot *constants;
    };
};

struct snapshot {
    _Atomic uint32_t users;           /* the contents go with the last one */
    _Atomic uint32_t weak_references; /* these only keep the address from reuse */
    struct snapshot *source;          /* a weak reference */
    VECTOR(struct node) nodes;        /* node 0 is unused, so that 0 means none */
    VECTOR(struct value) values, roots;
    VECTOR(char) bytes;
    VECTOR(struct detail) details; /* in the order of their nodes */
    VECTOR(struct code *) codes;   /* one reference each */
    struct shareable *owner;       /* holds this snapshot, so its node here is not counted */
    struct value enclosure;        /* with changes: a value that may share new tables with them */
    struct value before_run;       /* the hook, as the jobs' captures share it */
    struct value path, cpath;      /* the script's search paths, if it has captures */
    size_t counted;                /* by snapshot_count */
    struct snapshot *next_unused;
};

/* Returns a snapshot with one user. */
struct snapshot *snapshot_new(lua_State *L);

/* These accept NULL. */
struct snapshot *snapshot_retain(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);
struct snapshot *snapshot_retain_weak(struct snapshot *snapshot);
void snapshot_release_weak(struct snapshot *snapshot);

/* Adds a finished snapshot to a total of bytes for the process, until its contents go. Returns that
 * total. */
size_t snapshot_count(struct snapshot *snapshot);

/* For the holder of a weak reference. False if the contents have gone. */
bool snapshot_try_retain(struct snapshot *snapshot);

/* Writes down a value that is not an object. */
struct value snapshot_scalar(lua_State *L, struct snapshot *snapshot, int index);
void snapshot_push_scalar(lua_State *L, const struct snapshot *snapshot, struct value value);

/* Adds a node that only holds links. */
uint32_t snapshot_add_links(lua_State *L, struct snapshot *snapshot, const uint32_t *nodes,
                            uint32_t count);

/* Visits, once each, the nodes that have a mark in `through` and are reached from `roots` by way
 * of such nodes. */
typedef void snapshot_visit_fn(lua_State *L, uint32_t node, void *context);
void snapshot_walk(lua_State *L, const struct snapshot *snapshot, const uint32_t *roots,
                   uint32_t count, unsigned through, snapshot_visit_fn *visit, void *context);

static inline size_t snapshot_size(const struct snapshot *snapshot) {
    return sizeof *snapshot + snapshot->nodes.count * sizeof(struct node) +
           snapshot->values.count * sizeof(struct value) + snapshot->bytes.count;
}

static inline struct node *snapshot_node(const struct snapshot *snapshot, uint32_t node) {
    return &snapshot->nodes.items[node];
}

static inline struct value *node_values(const struct snapshot *snapshot, uint32_t node) {
    return snapshot->values.items + snapshot->nodes.items[node].first;
}

static inline const char *snapshot_string(const struct snapshot *snapshot, struct value value) {
    return snapshot->bytes.items + value.offset;
}

static inline struct value node_value(uint32_t node) {
    return (struct value){.tag = V_NODE, .node = node};
}

/* Declares `child` as each node that `node` holds, in turn. The snapshot must not grow meanwhile.
 */
#define FOR_EACH_CHILD(child, snapshot, node)                                                      \
    for (uint32_t child, at_ = 0; ((child) = next_child(snapshot, node, &at_));)

static inline uint32_t next_child(const struct snapshot *snapshot, uint32_t node, uint32_t *at) {
    for (uint32_t count = snapshot_node(snapshot, node)->count; *at < count;) {
        const struct value *value = &node_values(snapshot, node)[(*at)++];
        if (value->tag == V_NODE) return value->node;
    }
    return 0;
}

#endif
