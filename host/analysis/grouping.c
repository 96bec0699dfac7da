#include "host/analysis/grouping.h"

#include <stdlib.h>

enum { NOBODY = INT32_MAX };

struct grouping {
    lua_State *L;
    struct snapshot *snapshot;
    struct candidate *candidates;
    uint32_t count, nodes;
    struct grouping_rules rules;
    uint32_t *roots;                   /* for each candidate, a node with all that it holds */
    uint32_t *first_holder, *holders;  /* node n is held by holders[first_holder[n]..[n + 1]) */
    uint32_t *obstacle_of, *change_of; /* a marked node that each node reaches */
    uint32_t *holder_of;               /* a candidate's index plus one */
    uint32_t *leaders;                 /* a union-find forest of the candidates */
    index_vector work;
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
    free(grouping->roots);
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
    uint32_t *first_with_label = grouping->leaders + grouping->count;
    grouping->work.count = 0;
    for (uint32_t i = 0; i < grouping->count; i++) {
        const struct candidate *candidate = &grouping->candidates[i];
        grouping->leaders[i] = i;
        if (candidate->label && !first_with_label[candidate->label])
            first_with_label[candidate->label] = i + 1;
        if (candidate->label) unite(grouping, first_with_label[candidate->label] - 1, i);
        for (claim_changing(grouping, grouping->roots[i], i); grouping->work.count > 0;) {
            uint32_t node = grouping->work.items[--grouping->work.count];
            FOR_EACH_CHILD(child, grouping->snapshot, node) claim_changing(grouping, child, i);
        }
    }
}

static void judge_alone(const struct grouping *grouping, uint32_t index) {
    struct candidate *candidate = &grouping->candidates[index];
    uint32_t root = grouping->roots[index];
    uint16_t marks = *marks_of(grouping, root);
    bool changes = marks & MARK_REACHES_CHANGING, live = grouping->rules.live;
    bool is_exposed = *marks_of(grouping, candidate->root) & MARK_EXPOSED;
    candidate->alone = true;
    candidate->stores = marks & MARK_REACHES_STORED;
    candidate->cause = changes ? grouping->change_of[root] : 0;
    candidate->reason = changes ? REASON_CHANGING : candidate->label ? REASON_GROUP : REASON_NONE;
    candidate->placement = candidate->reason == REASON_NONE ? PLACE_ANY : PLACE_PINNED;
    if (marks & MARK_REACHES_IMMOVABLE) {
        candidate->reason = REASON_IMMOVABLE;
        candidate->cause = grouping->obstacle_of[root];
    } else if (candidate->stays) {
        candidate->reason = REASON_ASKED;
    } else if (grouping->rules.all_stay) {
        candidate->reason = REASON_UNKNOWN;
    } else if (changes && is_exposed) {
        candidate->reason = REASON_NEIGHBOUR;
    } else if (live && candidate->reason == REASON_NONE && marks & MARK_REACHES_WAITS) {
        candidate->reason = REASON_WAITS;
    } else if (!live || candidate->reason == REASON_NONE) {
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
    uint32_t home = NOBODY;
    for (uint32_t i = 0; i < grouping->count; i++) {
        judge_alone(grouping, i);
        if (candidates[i].placement != PLACE_HOME) continue;
        if (home == NOBODY) home = i;
        unite(grouping, home, i);
    }
    for (uint32_t i = 0; i < grouping->count; i++) {
        uint32_t group = candidates[i].group = leader_of(grouping, i);
        if (group != i) candidates[i].alone = candidates[group].alone = false;
        if (home != NOBODY && group == leader_of(grouping, home)) keep_home(&candidates[i]);
    }
}

/* ---- Tables that are only stored into ---- */

/* A job that waits could change what it has stored after its log has gone. */
static bool is_free(const struct grouping *grouping, uint32_t index) {
    const struct candidate *candidate = &grouping->candidates[index];
    return !candidate->stays && !candidate->label &&
           !(*marks_of(grouping, grouping->roots[index]) &
             (MARK_REACHES_IMMOVABLE | MARK_REACHES_CHANGING | MARK_REACHES_WAITS));
}

/* Home applies every log, so it could not keep up with a much higher rate. And a periodic job can
 * fall behind without limit, whose appends would then each move all the later ones. */
static bool is_worth_logging(const struct grouping *grouping, uint32_t index, float total_rate) {
    enum { MAX_LOGS_A_SECOND = 200 * 1000 };
    return grouping->candidates[index].role != ROLE_PERIODIC_JOB ||
           (total_rate <= MAX_LOGS_A_SECOND &&
            !(*marks_of(grouping, grouping->roots[index]) & MARK_REACHES_APPENDED));
}

/* Counts every stored table that the node reaches as changing. False if there are none. */
static bool give_up_logging(struct grouping *grouping, uint32_t root) {
    if (!(*marks_of(grouping, root) & MARK_REACHES_STORED)) return false;
    grouping->work.count = 0;
    for (vector_push(grouping->L, grouping->work, root); grouping->work.count > 0;) {
        uint32_t node = grouping->work.items[--grouping->work.count];
        uint16_t *marks = marks_of(grouping, node);
        if (!(*marks & MARK_REACHES_STORED)) continue;
        if (*marks & MARK_STORED) *marks |= MARK_CHANGING;
        *marks &= ~(MARK_STORED | MARK_REACHES_STORED);
        FOR_EACH_CHILD(child, grouping->snapshot, node)
        vector_push(grouping->L, grouping->work, child);
    }
    return true;
}

/* A job that is no longer free can affect another table, so this goes in rounds. A lone job gains
 * nothing by a log. */
static void find_changes(struct grouping *grouping) {
    enum { MAX_ROUNDS = 4 };
    for (int round = 0;; round++) {
        spread_back(grouping, MARK_CHANGING, grouping->change_of);
        spread_back(grouping, MARK_STORED, NULL);
        uint32_t holders = 0;
        float rate = 0;
        for (uint32_t i = 0; i < grouping->count; i++) {
            if (!(*marks_of(grouping, grouping->roots[i]) & MARK_REACHES_STORED)) continue;
            holders++;
            rate += grouping->candidates[i].rate;
        }
        if (holders && round == 0) spread_back(grouping, MARK_APPENDED, NULL);
        bool may_log = grouping->rules.may_log && holders > 1 && round < MAX_ROUNDS,
             gave_up = false;
        for (uint32_t i = 0; holders && i < grouping->count; i++)
            if (!may_log || !is_free(grouping, i) || !is_worth_logging(grouping, i, rate))
                gave_up |= give_up_logging(grouping, grouping->roots[i]);
        if (!gave_up) return;
    }
}

/* ---- The decision ---- */

static void find_roots(struct grouping *grouping) {
    struct value hook = grouping->snapshot->before_run;
    grouping->roots = new_indexes(grouping, (size_t)grouping->count + 1);
    for (uint32_t i = 0; i < grouping->count; i++) {
        uint32_t both[] = {grouping->candidates[i].root, hook.node};
        grouping->roots[i] = hook.tag == V_NODE
                                 ? snapshot_add_links(grouping->L, grouping->snapshot, both, 2)
                                 : both[0];
    }
}

void grouping_decide(lua_State *L, struct snapshot *snapshot, struct candidate *candidates,
                     uint32_t count, struct grouping_rules rules) {
    struct grouping *grouping = box_scoped(L, sizeof *grouping, &GROUPING_BOX);
    int box = lua_gettop(L);
    *grouping = (struct grouping){
        .L = L, .snapshot = snapshot, .candidates = candidates, .count = count, .rules = rules};
    find_roots(grouping);
    grouping->nodes = snapshot->nodes.count;
    grouping->obstacle_of = new_indexes(grouping, grouping->nodes);
    grouping->change_of = new_indexes(grouping, grouping->nodes);
    grouping->holder_of = new_indexes(grouping, grouping->nodes);
    grouping->leaders = new_indexes(grouping, 2 * (size_t)count + 1);
    spread_back(grouping, MARK_IMMOVABLE, grouping->obstacle_of);
    spread_back(grouping, MARK_WAITS, NULL);
    find_changes(grouping);
    form_groups(grouping);
    judge(grouping);
    box_unwind(L, box - 1);
}
