/* What loads, stores and metamethods share.
 *
 * What a table was captured with is read from the table itself. What code stores into it goes to
 * its slots, which are points. Most tables never have any, so a table lists its readers, and they
 * look again when it is first written or given a metatable. */
#ifndef HOST_ANALYSIS_ACCESS_H
#define HOST_ANALYSIS_ACCESS_H

#include "host/analysis/solver.h"

/* ---- load.c and store.c ---- */

apply_fn load_from, store_into;

/* ---- access.c ---- */

bool may_be_string(enum object_kind kind);

/* Adds a load or a store. If its key turns out to be a string, it can be to any field. */
void add_access(struct solver *solver, const struct operation *cause, uint32_t table,
                struct operation access);

/* The point for what is stored under that key. KEY_ANY gives all that is stored in the table. */
uint32_t slot_of(struct solver *solver, uint32_t table, enum selector selector, struct slice name);

/* slot_of with no name. KEY_NAME then gives what is stored under computed names. */
uint32_t plain_slot(struct solver *solver, uint32_t table, enum selector selector);

void add_reader(struct solver *solver, const struct operation *operation, uint32_t table,
                unsigned flags);

/* Has the readers look again, if the flag is new. */
void set_flag(struct solver *solver, uint32_t table, enum object_flag flag);

/* A load or store of a global, through _ENV. */
void access_global(struct solver *solver, const struct operation *access, uint32_t env);

/* A load or store on the table of globals as a value, which keeps the job home. */
void access_globals(struct solver *solver, const struct operation *access);

/* Pops a table, and returns the type of that field: LUA_TNONE for a C function. */
int pop_type_of_field(lua_State *L, struct slice name);

/* ---- metamethods.c ---- */

/* The metatable of strings, or the one that a table was captured with; or 0. */
uint32_t first_metatable(struct solver *solver, uint32_t owner);

/* Sends `first`, and any metatable that a job gives the owner, to the point `to`. */
void send_metatables(struct solver *solver, uint32_t owner, uint32_t first, uint32_t to);

/* Follows the metamethod for the operation, if the owner can have one. */
void consult_metatable(struct solver *solver, const struct operation *operation, uint32_t owner);

/* consult_metatable, for an operation on a string. */
void consult_strings(struct solver *solver, const struct operation *operation);
void note_use_of_strings(struct solver *solver, uint32_t unit);

#endif
