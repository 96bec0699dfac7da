/* The working state of effects.h. A fact says that an object can be at a point. Facts are only
 * ever added, and each is sent once along every edge that leaves its point. */
#ifndef HOST_ANALYSIS_SOLVER_H
#define HOST_ANALYSIS_SOLVER_H

#include "host/analysis/builtins.h"
#include "host/analysis/effects.h"

enum object_kind {
    O_UNKNOWN,
    O_TABLE,
    O_NEW, /* any table that one constructor makes; THE_UNKNOWN goes wherever it does */
    O_ENV,
    O_CONSTANT, /* all the tables of one sched.const */
    O_CLOSURE,
    O_NESTED, /* any closure that running code makes of one nested function */
    O_BUILTIN,
    O_TASK,
    O_RESULT, /* whatever a captured task returns, and all that it holds */
    O_OPAQUE,
    O_VARIABLE, /* an upvalue, or all globals of one name; never at a point */
};

/* Objects that stand for no particular value. 0 is no object. */
enum { THE_UNKNOWN = 1, THE_NEXT, THE_NEXT_ITEM, THE_READER, THE_GET, THE_RESULT };

struct object {
    enum object_kind kind;
    enum builtin builtin;
    uint16_t marks;
    uint8_t obstacle;
    bool library, active, escaped;
    bool inherited;          /* O_VARIABLE: some environment gets it from its metatable */
    uint32_t unit, function; /* O_CLOSURE once active, and O_NESTED */
};

/* The points of one prototype's flow graph, and the verdict on running it. */
struct unit {
    const struct code *code;
    uint32_t base;
    uint32_t closure; /* an object that has this code */
    bool is_job;
    bool trusted; /* part of a library, whose own state is its own business */
    uint16_t marks;
    uint8_t obstacle;
};

struct point {
    uint32_t facts, edges; /* heads of lists */
    bool unknown;
};

struct fact {
    uint32_t point, object, next;
};

struct edge {
    struct flow_edge flow; /* between our points; for a call, `to` is a site */
    uint32_t unit, next;
};

struct site {
    uint32_t unit;
    const struct flow_value *arguments; /* in the unit's own points */
    uint32_t count, results[FLOW_RESULTS];
    uint32_t narrowed; /* or 0 */
};

/* If `holder` turns out to change, `point` may get anything; or, with no point, `object` escapes.
 */
struct doubt {
    uint32_t holder, point, object;
};

struct effects {
    lua_State *L;
    int values; /* stack index of the table from objects to their Lua values */
    const struct shareable *scheduler;
    struct effects_summary summary;
    struct code_cache codes;
    struct map by_identity, by_code, known_facts, bound_sites, slots;
    VECTOR(struct object) objects;
    VECTOR(struct unit) units;
    VECTOR(struct point) points;
    VECTOR(struct fact) facts;
    VECTOR(struct edge) edges;
    VECTOR(struct site) sites;
    VECTOR(struct doubt) doubts;
    index_vector escaping; /* objects whose contents have yet to escape */
    uint32_t sent;         /* facts before this one have been sent */
};

#define NO_UNIT UINT32_MAX

static inline struct object *object_at(const struct effects *effects, uint32_t object) {
    return &effects->objects.items[object];
}

static inline struct unit *unit_at(const struct effects *effects, uint32_t unit) {
    return &effects->units.items[unit];
}

/* ---- objects.c ---- */

/* The object for the value at `index`; 0 for nil, a boolean or a number. */
uint32_t object_of(struct effects *effects, int index);
uint32_t object_of_env(struct effects *effects, int index);
uint32_t object_of_variable(struct effects *effects, uint64_t identity);
uint32_t object_add(struct effects *effects, struct object object);
void object_push(const struct effects *effects, uint32_t object);

/* `unit` is the code that lets it go, or NO_UNIT. */
void object_escape(struct effects *effects, uint32_t object, uint32_t unit);
void object_escape_contents(struct effects *effects, uint32_t object);

/* ---- effects.c ---- */

void add_fact(struct effects *effects, uint32_t point, uint32_t object);
void add_edge(struct effects *effects, uint32_t unit, enum flow_use use, uint32_t from,
              uint32_t to);
void add_flow_edge(struct effects *effects, uint32_t unit, struct flow_edge flow);
uint32_t add_point(struct effects *effects);
void add_doubt(struct effects *effects, struct doubt doubt);

/* Sends the upvalues of the Lua closure at `index` into its code. Returns the unit. */
uint32_t activate(struct effects *effects, int index);

/* ---- access.c ---- */

/* Sends an object along an edge that reads or writes its fields. */
void access_object(struct effects *effects, const struct edge *edge, uint32_t object);

/* New tables at `table` have been given the metatables at `metatable`. */
void access_inherit(struct effects *effects, uint32_t unit, uint32_t table, uint32_t metatable);

/* ---- calls.c ---- */

void call_object(struct effects *effects, uint32_t site, uint32_t callee);

/* The function may be called from anywhere, with anything. */
void call_from_anywhere(struct effects *effects, uint32_t function);

/* Calls a metamethod with its table, and with other arguments that have escaped. */
void call_metamethod(struct effects *effects, uint32_t function, uint32_t table);

/* Records what calling a builtin means for the caller, apart from its arguments. */
void judge_call(struct effects *effects, enum builtin builtin, uint16_t *marks, uint8_t *obstacle);
void judge_unit(struct effects *effects, uint32_t unit, enum builtin builtin);

#endif
