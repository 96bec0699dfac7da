#include "host/analysis/grouping.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Checking a shared table costs its size for each run. Past this many values in all, it is
     * cheaper to treat it as changing. A periodic job counts as PERIODIC_RUNS runs. */
    CHECK_BUDGET = 50 * 1000 * 1000,
    PERIODIC_RUNS = 100,
    MANY = INT32_MAX,
};

struct grouping {
    lua_State *L;
    struct snapshot *snapshot;
    struct candidate *candidates;
    uint32_t count, nodes;
    bool live;
    uint32_t *first_holder, *holders;  /* node n is held by holders[first_holder[n]..[n + 1]) */
    uint32_t *obstacle_of, *change_of; /* a marked node that each node reaches */
    uint32_t *holder_of;               /* a candidate's index plus one, or MANY */
    uint32_t *leaders;                 /* a union-find forest of the candidates */
    index_vector work, frontier;
    struct map seen;
};

static int free_grouping(lua_State *L) {
    struct grouping *grouping = lua_touserdata(L, 1);
    free(grouping->first_holder);
    free(grouping->holders);
    free(grouping->obstacle_of);
    free(grouping->change_of);
    free(grouping->holder_of);
    free(grouping->leaders);
    free(grouping->work.items);
    free(grouping->frontier.items);
    map_free(&grouping->seen);
    *grouping = (struct grouping){0};
    return 0;
}

static const struct box_type GROUPING_BOX = {free_grouping, 0};

static uint16_t *marks_of(const struct grouping *grouping, uint32_t node) {
    return &snapshot_node(grouping->snapshot, node)->marks;
}

static uint32_t *new_indexes(const struct grouping *grouping, size_t count) {
    return allocate(grouping->L, count * sizeof(uint32_t));
}

/* ---- What each node reaches ---- */

static void find_holders(struct grouping *grouping) {
    uint32_t *first = grouping->first_holder = new_indexes(grouping, (size_t)grouping->nodes + 1);
    for (uint32_t node = 1; node < grouping->nodes; node++)
        FOR_EACH_CHILD(child, grouping->snapshot, node) first[child]++;
    for (uint32_t node = 1; node <= grouping->nodes; node++) first[node] += first[node - 1];
    grouping->holders = new_indexes(grouping, first[grouping->nodes]);
    for (uint32_t node = 1; node < grouping->nodes; node++)
        FOR_EACH_CHILD(child, grouping->snapshot, node) grouping->holders[--first[child]] = node;
}

/* Breadth first, so that each node blames the nearest marked one. `cause` may be NULL. */
static void spread_back(struct grouping *grouping, enum mark mark, uint32_t *cause) {
    uint16_t reaches = (uint16_t)(mark << MARK_REACH_SHIFT);
    grouping->work.count = 0;
    for (uint32_t node = 1; node < grouping->nodes; node++) {
        uint16_t *marks = marks_of(grouping, node);
        *marks = *marks & mark ? *marks | reaches : *marks & ~reaches;
        if (!(*marks & mark)) continue;
        vector_push(grouping->L, grouping->work, node);
        if (cause) cause[node] = node;
    }
    if (grouping->work.count && !grouping->holders) find_holders(grouping);
    for (uint32_t next = 0; next < grouping->work.count; next++) {
        uint32_t node = grouping->work.items[next];
        for (uint32_t i = grouping->first_holder[node]; i < grouping->first_holder[node + 1]; i++) {
            uint32_t holder = grouping->holders[i];
            if (*marks_of(grouping, holder) & reaches) continue;
            *marks_of(grouping, holder) |= reaches;
            vector_push(grouping->L, grouping->work, holder);
            if (cause) cause[holder] = cause[node];
        }
    }
}

/* ---- Groups ---- */

static uint32_t leader_of(const struct grouping *grouping, uint32_t candidate) {
    uint32_t *leaders = grouping->leaders;
    while (leaders[candidate] != candidate)
        candidate = leaders[candidate] = leaders[leaders[candidate]];
    return candidate;
}

static void unite(const struct grouping *grouping, uint32_t a, uint32_t b) {
    a = leader_of(grouping, a);
    b = leader_of(grouping, b);
    grouping->leaders[a > b ? a : b] = a > b ? b : a;
}

static void claim_changing(struct grouping *grouping, uint32_t node, uint32_t candidate) {
    if (!(*marks_of(grouping, node) & MARK_REACHES_CHANGING)) return;
    if (grouping->holder_of[node]) {
        unite(grouping, grouping->holder_of[node] - 1, candidate);
        return;
    }
    grouping->holder_of[node] = candidate + 1;
    vector_push(grouping->L, grouping->work, node);
}

static void form_groups(struct grouping *grouping) {
    memset(grouping->holder_of, 0, grouping->nodes * sizeof(uint32_t));
    uint32_t *first_with_label = grouping->leaders + grouping->count;
    grouping->work.count = 0;
    for (uint32_t i = 0; i < grouping->count; i++) {
        const struct candidate *candidate = &grouping->candidates[i];
        grouping->leaders[i] = i;
        if (candidate->probe) continue;
        if (candidate->label && !first_with_label[candidate->label])
            first_with_label[candidate->label] = i + 1;
        if (candidate->label) unite(grouping, first_with_label[candidate->label] - 1, i);
        for (claim_changing(grouping, candidate->root, i); grouping->work.count > 0;) {
            uint32_t node = grouping->work.items[--grouping->work.count];
            FOR_EACH_CHILD(child, grouping->snapshot, node) claim_changing(grouping, child, i);
        }
    }
}

static void judge_alone(const struct grouping *grouping, struct candidate *candidate) {
    uint16_t marks = *marks_of(grouping, candidate->root);
    bool changes = marks & MARK_REACHES_CHANGING;
    candidate->alone = true;
    candidate->cause = changes ? grouping->change_of[candidate->root] : 0;
    candidate->reason = changes ? REASON_CHANGING : candidate->label ? REASON_GROUP : REASON_NONE;
    candidate->placement = candidate->reason == REASON_NONE ? PLACE_ANY : PLACE_PINNED;
    if (candidate->probe) return;
    if (marks & MARK_REACHES_IMMOVABLE) {
        candidate->reason = REASON_IMMOVABLE;
        candidate->cause = grouping->obstacle_of[candidate->root];
    } else if (candidate->stays) {
        candidate->reason = REASON_ASKED;
    } else if (grouping->live && candidate->reason == REASON_NONE && marks & MARK_REACHES_WAITS) {
        candidate->reason = REASON_WAITS;
    } else if (!grouping->live || candidate->reason == REASON_NONE) {
        return;
    }
    candidate->placement = PLACE_HOME;
}

static void keep_home(struct candidate *candidate) {
    if (candidate->placement == PLACE_HOME) return;
    candidate->placement = PLACE_HOME;
    if (candidate->cause) candidate->reason = REASON_NEIGHBOUR;
}

/* All the jobs that stay home end up in one group, since they share a state. */
static void judge(struct grouping *grouping) {
    struct candidate *candidates = grouping->candidates;
    uint32_t home = MANY;
    for (uint32_t i = 0; i < grouping->count; i++) {
        judge_alone(grouping, &candidates[i]);
        if (candidates[i].placement != PLACE_HOME) continue;
        if (home == MANY) home = i;
        unite(grouping, home, i);
    }
    for (uint32_t i = 0; i < grouping->count; i++) {
        uint32_t group = candidates[i].group = leader_of(grouping, i);
        if (group != i) candidates[i].alone = candidates[group].alone = false;
        if (home != MANY && group == leader_of(grouping, home)) keep_home(&candidates[i]);
    }
}

/* ---- What to check after a run ---- */

static void claim_suspect(struct grouping *grouping, uint32_t node, uint32_t holder) {
    uint32_t *known = &grouping->holder_of[node];
    if (!(*marks_of(grouping, node) & MARK_REACHES_SUSPECT) || *known == holder || *known == MANY)
        return;
    *known = *known ? MANY : holder;
    vector_push(grouping->L, grouping->work, node);
}

/* A node changes holder at most twice. Within one group, a hidden write is as good as a seen one.
 */
static void find_sharing(struct grouping *grouping) {
    memset(grouping->holder_of, 0, grouping->nodes * sizeof(uint32_t));
    grouping->work.count = 0;
    for (uint32_t i = 0; i < grouping->count; i++) {
        if (grouping->candidates[i].probe) continue;
        claim_suspect(grouping, grouping->candidates[i].root, grouping->candidates[i].group + 1);
        while (grouping->work.count > 0) {
            uint32_t node = grouping->work.items[--grouping->work.count];
            FOR_EACH_CHILD(child, grouping->snapshot, node)
            claim_suspect(grouping, child, grouping->holder_of[node]);
        }
    }
    for (uint32_t node = 1; node < grouping->nodes; node++) {
        uint16_t *marks = marks_of(grouping, node);
        uint32_t holder = grouping->holder_of[node];
        if (!(*marks & MARK_SUSPECT) || !holder) continue;
        if (holder == MANY || snapshot_node(grouping->snapshot, node)->origin)
            *marks |= MARK_SHARED;
        else if (grouping->candidates[holder - 1].placement != PLACE_ANY)
            *marks = (*marks & ~MARK_SUSPECT) | MARK_OWNED;
    }
}

static bool checks_cost_too_much(const struct grouping *grouping) {
    uint64_t runs = 0, values = 0;
    for (uint32_t i = 0; i < grouping->count; i++)
        if (*marks_of(grouping, grouping->candidates[i].root) & MARK_REACHES_SUSPECT)
            runs += (grouping->candidates[i].periodic ? PERIODIC_RUNS : 1) +
                    grouping->candidates[i].followers;
    for (uint32_t node = 1; node < grouping->nodes; node++)
        if (*marks_of(grouping, node) & MARK_SHARED)
            values += snapshot_node(grouping->snapshot, node)->count;
    return runs * values > CHECK_BUDGET;
}

static void treat_shared_as_changing(struct grouping *grouping) {
    for (uint32_t node = 1; node < grouping->nodes; node++) {
        uint16_t *marks = marks_of(grouping, node);
        if (*marks & MARK_OWNED) *marks ^= MARK_OWNED | MARK_SUSPECT;
        if (*marks & MARK_SHARED && !snapshot_node(grouping->snapshot, node)->origin)
            *marks ^= MARK_SHARED | MARK_SUSPECT | MARK_CHANGING;
    }
}

/* The members of a group pass things to each other, so each checks what any of them holds. Their
 * watch links straight to where the group's own nodes end, or checks would cost the group's size.
 */
static void add_to_frontier(struct grouping *grouping, uint32_t node, uint32_t group) {
    uint16_t marks = *marks_of(grouping, node);
    if (!(marks & MARK_REACHES_SUSPECT) ||
        !map_add(grouping->L, &grouping->seen, key_of_indexes(group, node)))
        return;
    if (grouping->holder_of[node] == MANY || marks & MARK_SUSPECT)
        vector_push(grouping->L, grouping->frontier, node);
    else
        vector_push(grouping->L, grouping->work, node);
}

static void set_watches(struct grouping *grouping) {
    struct candidate *candidates = grouping->candidates;
    uint32_t *next_member = grouping->leaders;
    memset(next_member, 0, grouping->count * sizeof(uint32_t));
    for (uint32_t i = grouping->count; i-- > 0;) {
        uint32_t group = candidates[i].group;
        if (group == i) continue;
        next_member[i] = next_member[group];
        next_member[group] = i;
    }
    grouping->work.count = 0;
    for (uint32_t group = 0; group < grouping->count; group++) {
        if (candidates[group].group != group) continue;
        uint32_t watch = candidates[group].root, member = group;
        if (!candidates[group].alone) {
            grouping->frontier.count = 0;
            do add_to_frontier(grouping, candidates[member].root, group);
            while ((member = next_member[member]));
            while (grouping->work.count > 0) {
                uint32_t node = grouping->work.items[--grouping->work.count];
                FOR_EACH_CHILD(child, grouping->snapshot, node)
                add_to_frontier(grouping, child, group);
            }
            watch = snapshot_add_links(grouping->L, grouping->snapshot, grouping->frontier.items,
                                       grouping->frontier.count);
            if (grouping->frontier.count) *marks_of(grouping, watch) = MARK_REACHES_SUSPECT;
        }
        if (!(*marks_of(grouping, watch) & MARK_REACHES_SUSPECT)) continue;
        member = group;
        do candidates[member].watch = watch;
        while ((member = next_member[member]));
    }
}

/* ---- The decision ---- */

/* False if no node is suspect. */
static bool classify(struct grouping *grouping) {
    spread_back(grouping, MARK_CHANGING, grouping->change_of);
    form_groups(grouping);
    judge(grouping);
    spread_back(grouping, MARK_SUSPECT, NULL);
    if (grouping->work.count == 0) return false;
    find_sharing(grouping);
    return true;
}

void grouping_decide(lua_State *L, struct snapshot *snapshot, struct candidate *candidates,
                     uint32_t count, bool live) {
    struct grouping *grouping = box_scoped(L, sizeof *grouping, &GROUPING_BOX);
    int box = lua_gettop(L);
    *grouping = (struct grouping){.L = L,
                                  .snapshot = snapshot,
                                  .candidates = candidates,
                                  .count = count,
                                  .nodes = snapshot->nodes.count,
                                  .live = live};
    grouping->obstacle_of = new_indexes(grouping, grouping->nodes);
    grouping->change_of = new_indexes(grouping, grouping->nodes);
    grouping->holder_of = new_indexes(grouping, grouping->nodes);
    grouping->leaders = new_indexes(grouping, 2 * (size_t)count + 1);
    for (uint32_t node = 1; node < grouping->nodes; node++)
        if (*marks_of(grouping, node) & MARK_CHANGING) *marks_of(grouping, node) &= ~MARK_SUSPECT;

    spread_back(grouping, MARK_IMMOVABLE, grouping->obstacle_of);
    if (live) spread_back(grouping, MARK_WAITS, NULL);
    bool has_suspects = classify(grouping);
    if (has_suspects && checks_cost_too_much(grouping)) {
        treat_shared_as_changing(grouping);
        has_suspects = classify(grouping);
    }
    if (has_suspects) {
        /* What a group owns no longer needs checking, but must be found for the write-back. */
        spread_back(grouping, MARK_OWNED, NULL);
        spread_back(grouping, MARK_SUSPECT, NULL);
        set_watches(grouping);
    }
    lua_closeslot(L, box); /* in Lua 5.4.4, lua_settop goes astray if closing moves the stack */
    lua_settop(L, box - 1);
}
