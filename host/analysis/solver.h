/* The working state of effects.h. A fact says that an object can be at a point. Facts are only
 * ever added, and each is sent once along every edge that leaves its point: to another point, or to
 * an operation.
 *
 * Each captured object is an object here. What running code makes is known by where it is made.
 * To keep those places apart, each call of a captured function gets its own unit: a copy of that
 * function's points. */
#ifndef HOST_ANALYSIS_SOLVER_H
#define HOST_ANALYSIS_SOLVER_H

#include "host/analysis/effects.h"
#include "host/copy/known_libraries.h"

/* ---- Objects ---- */

enum object_kind {
    O_UNKNOWN, /* anything that has escaped */
    O_STRING,
    O_TABLE,    /* captured, or new */
    O_DATA,     /* the strings and new tables that one call of a C function returns */
    O_CONSTANT, /* all the tables of one sched.const */
    O_ENV,      /* a table in its role as _ENV */
    O_CLOSURE,  /* captured */
    O_NESTED,   /* any closure that a unit makes of one nested function */
    O_BUILTIN,  /* a C function */
    O_INSTANCE, /* of a class in known_libraries.h; captured, or new */
    O_OPAQUE,   /* any other userdata or coroutine, and what the user has vouched for */
    O_VARIABLE, /* an upvalue, or all globals of one name; never at a point */
};

enum { THE_UNKNOWN = 1, THE_STRING, ANY_TASK }; /* 0 is no object */

enum object_flag {
    IS_USED = 1 << 0,  /* code does more than pass it around */
    IS_READ = 1 << 1,  /* code does more than store into it */
    IS_WHOLE = 1 << 2, /* other fields matter than those that the code names */
    IS_COPIED = 1 << 3,
    IS_WRITTEN = 1 << 4,
    IS_WRITTEN_BY_OTHERS = 1 << 5, /* a root other than its maker's writes it */
    IS_METATABLE = 1 << 6,
    HAS_METATABLE = 1 << 7, /* a job may give it a metatable */
    IS_LIBRARY = 1 << 8,    /* it has a name; see library.h */
    IS_GLOBALS = 1 << 9,
    IS_ENV = 1 << 10,          /* some code's globals come from this table */
    IS_VITAL = 1 << 11,        /* changing it changes what `require` or a string does */
    IS_TIED = 1 << 12,         /* a change to it could not be written back */
    IS_ELSEWHERE = 1 << 13,    /* it schedules on another scheduler */
    HAS_SOURCES = 1 << 14,     /* other tables' fields have been copied into it */
    HAS_PERMISSIONS = 1 << 15, /* it comes from lfs.attributes */
};

/* What the snapshot's node is to get. */
struct verdict {
    uint16_t marks;
    uint8_t obstacle;
    uint32_t detail; /* an object whose value is a string, or 0 */
};

struct object {
    uint8_t kind;
    uint16_t flags;
    struct verdict verdict;
    uint32_t readers; /* head of a list: operations, or for a variable, points */
    uint32_t maker;   /* the unit that makes it; 0 if it is captured */
    union {
        uint32_t function; /* O_NESTED: its place in the maker's flow */
        uint32_t point;    /* O_VARIABLE: what is assigned; O_INSTANCE: what it wraps or returns */
        uint32_t producer; /* a captured task that has not ended: a root */
    };
    union {
        const struct behaviour *behaviour; /* O_BUILTIN */
        const char *class;                 /* O_INSTANCE */
    };
};

/* ---- Code ---- */

/* A function that something outside the graph calls, with all that it calls in turn. */
struct root {
    enum role role;
    uint32_t unit;    /* a unit with no code, for the root's own operations */
    uint32_t callees; /* the point of the functions, which get its verdict */
    struct flow_list returns;
    uint32_t errors, yielded, resumed; /* points for what passes other than by a call */
    uint32_t read;                     /* a point whose objects are read whole, or 0 as yet */
    struct verdict verdict;
    unsigned settings; /* the `enum setting`s that it depends on */
    bool schedules;
};

struct unit {
    const struct code *code;
    uint32_t points, values; /* where its copies of the flow's points and values begin */
    uint32_t closures;       /* the point of the closures that it stands for */
    uint32_t root, caller, depth;
    uint32_t call;       /* the first operation to call it */
    bool has_more_calls; /* other operations call it too */
    bool names_module;   /* it requires a module that an argument of `call` names */
    bool uses_strings;
};

/* ---- Operations ---- */

enum selector {
    KEY_NAME,
    KEY_ITEM, /* any key but a string */
    KEY_ANY,
    KEY_KEYS, /* the keys themselves */
    KEY_METATABLE,
    KEY_SOURCES, /* only a slot; see HAS_SOURCES */
};

struct key {
    enum selector selector;
    struct slice name;
    uint32_t point; /* where the key is */
    bool raw;
    bool appends;         /* the operation is the length or the store of an append */
    uint32_t append_with; /* as in a flow_operation; 0 for table.insert, which has one list */
};

#define NAMED(text) ((struct key){.selector = KEY_NAME, {(text), sizeof(text) - 1}, STRINGS})
#define RAW_NAMED(text)                                                                            \
    ((struct key){.selector = KEY_NAME, {(text), sizeof(text) - 1}, STRINGS, true})
#define RAW(which) ((struct key){.selector = (which), .raw = true})
#define ITEMS ((struct key){.selector = KEY_ITEM})

struct operation;
typedef void apply_fn(struct solver *solver, const struct operation *operation, uint32_t object);

/* What is done to each object at a point. */
struct operation {
    apply_fn *apply;
    uint32_t index, subject;
    uint32_t unit;
    uint32_t depth; /* how many operations led to it, within the unit */
    uint32_t value; /* the point that is loaded into, or stored from */
    struct key key;
    struct flow_list arguments, results;
    uint32_t source; /* of a store: the tables whose fields it copies, each under its own key */
    uint32_t metatables, owners; /* made once an object with a metatable arrives */
};

/* The points that every analysis has. */
enum {
    NOWHERE, /* FLOW_NOTHING */
    STRINGS, /* FLOW_STRING */
    UNKNOWNS,
    ESCAPED,
    COPIED,      /* what may leave the jobs' state whole, as into a shared store */
    RETURNED,    /* what jobs return or raise */
    RAISED,      /* what jobs raise */
    STORED,      /* what jobs put into their captures */
    WITH_CHILD,  /* what the tasks that jobs schedule hold */
    ALL_RETURNS, /* what jobs return, without what its new objects hold */
    ALL_ERRORS,  /* what jobs raise, without what its new objects hold */
    FIXED_POINTS,
};

struct point {
    uint32_t facts, edges; /* heads of lists */
};

struct fact {
    uint32_t point, object, next;
};

struct edge {
    uint32_t target, next;
    bool to_operation;
};

struct link {
    uint32_t item, next;
};

struct application {
    uint32_t operation, object;
};

struct solver {
    struct pack_guide guide;
    lua_State *L;
    int lua_values; /* stack index of the table from objects to their Lua values */
    struct effects_options options;
    struct effects_summary summary;
    bool is_too_complex;
    bool strings_are_custom;   /* they have methods or metamethods that Lua did not give them */
    unsigned settings_changed; /* by some job */
    bool has_hooks;            /* some code can get any task's error */
    bool has_unread_module;    /* some job uses a module whose code is not read, and may wait */
    bool results_shared;       /* some code can get any task's results */

    struct code_cache codes;
    struct map by_identity, known_facts, known_copies;
    struct map memo; /* see `remembered` */
    VECTOR(struct object) objects;
    VECTOR(struct root) roots;
    VECTOR(struct unit) units;
    VECTOR(struct point) points;
    VECTOR(struct fact) facts;
    VECTOR(struct edge) edges;
    VECTOR(struct link) readers;
    VECTOR(struct operation) operations;
    VECTOR(struct flow_value) values;
    VECTOR(struct application) pending;
    uint32_t sent; /* facts before this one have been sent */
};

/* These pointers last until something is added. */
static inline struct object *object_at(const struct solver *solver, uint32_t object) {
    return &solver->objects.items[object];
}

static inline struct unit *unit_at(const struct solver *solver, uint32_t unit) {
    return &solver->units.items[unit];
}

/* A point, or a list, of the unit's flow as one of ours. */
static inline uint32_t unit_point(const struct unit *unit, uint32_t point) {
    return point < FLOW_FIRST_UPVALUE ? point : unit->points + point;
}

static inline struct flow_list unit_list(const struct unit *unit, struct flow_list list) {
    return (struct flow_list){unit->values + list.first, list.count, unit_point(unit, list.rest)};
}

static inline struct root *root_of(const struct solver *solver, uint32_t unit) {
    return &solver->roots.items[unit_at(solver, unit)->root];
}

/* Declares `name` as each object at the point, in turn. */
#define FOR_EACH_FACT(name, solver, point)                                                         \
    for (uint32_t name, at_ = (solver)->points.items[point].facts;                                 \
         at_ && ((name) = (solver)->facts.items[at_].object);                                      \
         at_ = (solver)->facts.items[at_].next)

/* ---- solver.c ---- */

uint32_t add_point(struct solver *solver);
uint32_t point_with(struct solver *solver, uint32_t object);
void add_fact(struct solver *solver, uint32_t point, uint32_t object);
bool has_fact(const struct solver *solver, uint32_t point, uint32_t object);
void add_copy(struct solver *solver, uint32_t from, uint32_t to);

/* Applies `operation` to each object at `subject`, in the unit of `cause`. */
void add_operation(struct solver *solver, const struct operation *cause, uint32_t subject,
                   struct operation operation);

/* Applies an operation to the objects of another point too. */
void add_subject(struct solver *solver, uint32_t operation, uint32_t subject);

/* Applies an operation to one object again. */
void reapply(struct solver *solver, uint32_t operation, uint32_t object);

/* Sends facts along their edges until none is new. */
void propagate(struct solver *solver);

enum memo {
    MEMO_SLOT,
    MEMO_UNIT,
    MEMO_ROOT,
    MEMO_HOLDING,
    MEMO_BOUND,
    MEMO_BUILT,
    MEMO_CALLED,
    MEMO_MADE,
    MEMO_ONCE,
    MEMO_KEY
};

/* Where an index is kept for that pair, until the next call. It holds 0 at first. */
uint32_t *remembered(struct solver *solver, enum memo memo, uint64_t a, uint64_t b);
bool first_time(struct solver *solver, enum memo memo, uint64_t a, uint64_t b);

/* The operation that stands for no code, in the unit of a root. */
static inline struct operation outside(uint32_t unit) {
    return (struct operation){.unit = unit};
}

/* Lists. Past its count, a list's values are its rest. */
struct flow_value list_value(const struct solver *solver, struct flow_list list, uint32_t n);
uint32_t list_point(const struct solver *solver, struct flow_list list, uint32_t n);
struct flow_list list_skip(struct flow_list list, uint32_t count);
struct flow_list list_prepend(struct solver *solver, uint32_t point, struct flow_list list);
void list_connect(struct solver *solver, struct flow_list from, struct flow_list to);

static inline struct flow_list list_of_all(uint32_t point) {
    return (struct flow_list){.rest = point};
}

static inline struct flow_list list_of_one(struct solver *solver, uint32_t point) {
    return list_prepend(solver, point, (struct flow_list){0});
}

/* ---- objects.c ---- */

/* Pops a value. 0 for nil, a boolean or a number. */
uint32_t object_of(struct solver *solver);
uint32_t object_of_env(struct solver *solver, int index);
uint32_t object_of_builtin(struct solver *solver, const struct behaviour *behaviour);
uint32_t object_of_variable(struct solver *solver, uint64_t identity);
uint32_t object_add(struct solver *solver, struct object object);

/* The one object of that kind that the operation makes. `class` is for an instance. */
uint32_t object_made_by(struct solver *solver, const struct operation *operation,
                        enum object_kind kind, const char *class);
void object_push(const struct solver *solver, uint32_t object);
bool object_is_task(const struct object *object);

void variable_read(struct solver *solver, uint32_t variable, uint32_t point);
void variable_assign(struct solver *solver, uint32_t variable, uint32_t point);

/* The first obstacle counts. `detail` may be NULL. */
void verdict_obstruct(struct solver *solver, struct verdict *verdict, enum obstacle obstacle,
                      const char *detail);

/* Keeps the unit's root at home, unless it is trusted with such things. */
void keep_home(struct solver *solver, uint32_t unit, enum obstacle obstacle, const char *detail);
bool is_trusted(const struct solver *solver, uint32_t unit);

/* ---- The files of access.h ---- */

void add_load(struct solver *solver, const struct operation *cause, uint32_t table, struct key key,
              uint32_t to);
uint32_t add_new_load(struct solver *solver, const struct operation *cause, uint32_t table,
                      struct key key);
void add_store(struct solver *solver, const struct operation *cause, uint32_t table, struct key key,
               uint32_t from);

/* For a field that has just been given what is at `stored`. */
void add_load_of_stored(struct solver *solver, const struct operation *cause, uint32_t table,
                        struct key key, uint32_t to, uint32_t stored);

/* For `for key, value in iterator, source do table[key] = value end`. */
void add_copying_store(struct solver *solver, const struct operation *cause, uint32_t table,
                       struct key key, uint32_t value, struct flow_list loop);

/* The `#list` of an append, which does not count as reading the list. */
void add_length_for_append(struct solver *solver, const struct operation *cause, uint32_t list,
                           uint32_t append_with, struct flow_list results);

/* The key for a value of the code, which may turn out to be a string. */
struct key key_for(struct flow_value value, bool raw);

/* Calls that metamethod of the subject, if it has one. */
void add_event(struct solver *solver, const struct operation *cause, uint32_t subject,
               struct slice event, struct flow_list arguments, struct flow_list results);

enum filter { ONLY_FUNCTIONS, ONLY_TABLES, ONLY_STRINGS, ALL_BUT_FUNCTIONS, ALL_BUT_TABLES };
uint32_t add_filter(struct solver *solver, uint32_t from, enum filter filter);

/* For an operation that is a call: follows the table's __call. */
void call_table(struct solver *solver, const struct operation *call, uint32_t table);

/* ---- append.c ---- */

/* For a call of table.insert. */
void call_insert(struct solver *solver, const struct operation *call);

/* For a captured table that jobs store into and none reads, whose node is `node`. MARK_STORED, and
 * perhaps MARK_APPENDED, if a log can stand in for it; or else MARK_CHANGING. */
uint16_t marks_for_stores(const struct solver *solver, uint32_t table,
                          const struct snapshot *snapshot, uint32_t node);

/* ---- calls.c ---- */

void add_call(struct solver *solver, const struct operation *cause, uint32_t callee,
              struct flow_list arguments, struct flow_list results);

const struct code *code_of_object(struct solver *solver, uint32_t closure);

/* The index of the root that calls the object in that role. */
uint32_t root_for(struct solver *solver, enum role role, uint32_t callee);

/* Lets errors and yields pass up from one unit's root to another's. */
void connect_roots(struct solver *solver, uint32_t caller, uint32_t callee);

/* Sends an upvalue (from 0) of the captured closure on top to the point. */
void read_upvalue(struct solver *solver, const struct code *code, uint32_t upvalue, uint32_t point);

/* ---- escape.c ---- */

/* Gives the fixed points their meanings. */
void escape_begin(struct solver *solver);

/* For an operation whose subject cannot be seen into. */
void escape_operation(struct solver *solver, const struct operation *operation, uint32_t object);

/* A point whose objects C code reads whole, on behalf of the unit. */
uint32_t point_for_reading(struct solver *solver, uint32_t unit);

/* Makes the point get whatever the new objects at it hold, too. */
void add_new_contents(struct solver *solver, uint32_t point);

/* Notes that a captured userdata, coroutine or C closure may use whatever it holds. */
void escape_contents(struct solver *solver, uint32_t object);

/* ---- builtins.c, tasks.c and require.c ---- */

/* `callee` is the C function, or the instance that is called. */
void call_builtin(struct solver *solver, const struct operation *call,
                  const struct behaviour *behaviour, uint32_t callee);
void call_scheduler(struct solver *solver, const struct operation *call, enum builtin builtin,
                    uint32_t callee);
void call_require(struct solver *solver, const struct operation *call, uint32_t callee);

/* Notes that the operation `call` calls the unit's main function. */
void note_caller(struct solver *solver, uint32_t unit, uint32_t call);

/* A point with the items of the lists at `list`, as the table library reads them. */
uint32_t items_of(struct solver *solver, const struct operation *call, uint32_t list);

/* A point with the list that the call makes of those items. */
uint32_t new_list_of(struct solver *solver, const struct operation *call, uint32_t items);

/* A point with whatever a protected call there can catch. */
uint32_t point_for_errors(struct solver *solver, const struct operation *call);

/* The point of the function that an instance wraps, or that a C closure has as that upvalue. */
uint32_t wrapped_by(struct solver *solver, uint32_t callee, int upvalue);

/* The operation of task:get. */
apply_fn get_results;

/* Once all is solved: keeps home whatever shares a result that a copy would not do for. */
void judge_results(struct solver *solver);

/* Pops a value that all closures of the unit's code need, as the module of that name. NULL stands
 * for the metatable of strings. */
void link_to_code(struct solver *solver, uint32_t unit, const char *module);

#endif
