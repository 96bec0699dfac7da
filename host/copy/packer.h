/* What the two halves of pack.h share: pack.c gives each thing its node, and pack_contents.c writes
 * the node's values. */
#ifndef HOST_COPY_PACKER_H
#define HOST_COPY_PACKER_H

#include "host/copy/pack.h"

static inline struct node *node_at(const struct packer *packer, uint32_t node) {
    return snapshot_node(packer->snapshot, node);
}

static inline enum usage packer_usage(const struct packer *packer, int index, bool wants_keys) {
    return packer->guide ? packer->guide->usage(packer->guide, index, wants_keys) : USAGE_COPIED;
}

/* The value at `index` as a scalar, or as its node, which is added if it is new. */
struct value packer_refer(struct packer *packer, int index);

/* Adds a node, for which the value at `index` stands. */
uint32_t packer_add_node(struct packer *packer, enum node_kind kind, uint64_t identity, int index);

/* The node of the environment at stack index `env`, which is added if it is new. */
uint32_t packer_find_env(struct packer *packer, int env);

/* The node of a global of the environment whose node is `env`, which is added if it is new. */
uint32_t packer_find_global(struct packer *packer, uint32_t env, struct slice name);

void packer_obstruct(struct packer *packer, uint32_t node, enum obstacle obstacle);
bool packer_would_pass_limit(const struct packer *packer, size_t more);

void packer_fill(struct packer *packer, uint32_t node);

#endif
