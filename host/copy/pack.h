/* Writes Lua values into a snapshot. Depth costs no C stack. Raises on failure. */
#ifndef HOST_COPY_PACK_H
#define HOST_COPY_PACK_H

#include "host/copy/allowance.h"
#include "host/copy/copy.h"

/* The most that one call of pack_value copies. An entry of a table takes 32 bytes. */
#define PACK_LIMIT_MEGABYTES 256

enum pack_purpose {
    PACK_CAPTURES, /* with a guide, and the script's search paths */
    PACK_VALUES,
    PACK_CHANGES, /* for the state that has the source's originals, which are not packed again */
};

enum usage {
    USAGE_NONE,   /* a stub will do */
    USAGE_FIELDS, /* those in the guide's `keys`, if it is a table */
    USAGE_WHOLE,
    USAGE_COPIED, /* whole, though no job looks into it: what cannot cross may be left out */
};

/* Tells the packer how much of each object the jobs need. */
struct pack_guide {
    enum usage (*usage)(struct pack_guide *guide, int index, bool wants_keys);
    VECTOR(struct slice) keys;
    /* The stack index of a table. For a code, as a light userdata, it has the modules that the code
     * requires by name, and at 1 the metatable of strings. For a handle, it has a list of an `enum
     * future` and its value. */
    int links;
    bool trusting; /* see push_global */
};

struct packer {
    lua_State *L;
    struct allowance *allowance; /* optional */
    struct snapshot *snapshot;
    enum pack_purpose purpose;
    int copy, objects, source; /* stack indexes; `source` may be 0 */
    struct pack_guide *guide;  /* without one, everything is packed */
    struct map *nodes;
    struct code_cache codes;
    uint32_t current; /* the node being filled */
    uint32_t filled;
    size_t budget_end;
    uint32_t first_immovable;
    bool gives_up; /* stop at the first immovable node, leaving the snapshot unfinished */
};

/* Pushes the packer, closed with the calling C function, and more above it. The originals are the
 * copy at `packer->copy`, which owns the snapshot. `source` is the stack index of a copy, or 0:
 * objects that belong to it are packed with their origin. */
struct packer *pack_begin(lua_State *L, enum pack_purpose purpose, int source);

/* Adds the value at `index` and all that it reaches. */
struct value pack_value(struct packer *packer, int index);

/* Adds, as a root, the present contents of a table, upvalue or global of the source. */
void pack_change(struct packer *packer, uint32_t origin);

/* Ends the packing, and hands the caller the use of the snapshot. */
struct snapshot *pack_take(struct packer *packer);

#endif
