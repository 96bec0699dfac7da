#include "core/base/tree.h"

#include <search.h>

static _Thread_local struct walk {
    void (*visit)(void *item, void *context);
    void *context;
} current;

static void visit_node(const void *node, VISIT order, int depth) {
    (void)depth;
    if (order == postorder || order == leaf) current.visit(*(void *const *)node, current.context);
}

void tree_each(const void *root, void (*visit)(void *item, void *context), void *context) {
    struct walk outer = current;
    current = (struct walk){visit, context};
    twalk(root, visit_node);
    current = outer;
}
