/* Walking a tsearch tree with a context, for which only glibc has a call. */
#ifndef CORE_BASE_TREE_H
#define CORE_BASE_TREE_H

/* Visits the items in order. `visit` may walk another tree, and must not change this one. */
void tree_each(const void *root, void (*visit)(void *item, void *context), void *context);

#endif
