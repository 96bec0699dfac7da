/* Drives the scheduler and a sorted list with the same random calls, from outside and from inside
 * runs, on the virtual clock. They must agree after every call. SEED=N repeats one sequence. */
#include "testing.h"

enum { SLOTS = 96, SEEDS = 60, STEPS = 1500 };

enum stage { ENDED, WAITING, RUNNING, SUSPENDED };

struct heap_entry {
    enum stage stage;
    lsched_id id;
    uint64_t order;
    enum lsched_kind kind;
    lsched_nanos period, due, grid;
    bool held, cancelled, woken, unreleased;
};

static struct model {
    lsched *pool;
    uint64_t seed, random, scheduled;
    lsched_nanos now, until;
    struct heap_entry entries[SLOTS];
    struct heap_entry *list[SLOTS]; /* what may run, in the order that it must */
    size_t length;
    struct lsched_stats stats;
} model;

static uint64_t below(uint64_t bound) {
    return random_below(&model.random, bound);
}

/* Mostly tiny, so that deadlines collide. */
static lsched_nanos random_duration(void) {
    switch (below(16)) {
    case 0: return LSCHED_NEVER - (lsched_nanos)below(3);
    case 1: return LSCHED_NEVER - model.now - (lsched_nanos)below(2);
    case 2: return below(2) ? -1 : INT64_MIN;
    case 3: return (lsched_nanos)below(200);
    default: return (lsched_nanos)below(4) * 5;
    }
}

static lsched_place random_place(void) {
    static const lsched_place places[] = {LSCHED_ANY, LSCHED_ANY, LSCHED_HOME, 1, 3, LSCHED_HELD};
    return places[below(COUNT(places))];
}

static lsched_nanos later(lsched_nanos instant, lsched_nanos duration) {
    lsched_nanos sum;
    return __builtin_add_overflow(instant, duration < 0 ? 0 : duration, &sum) ? LSCHED_NEVER : sum;
}

/* ---- The list ---- */

static bool precedes(const struct heap_entry *a, const struct heap_entry *b) {
    return a->due != b->due ? a->due < b->due : a->order < b->order;
}

static void set_stage(struct heap_entry *entry, enum stage stage) {
    entry->stage = stage;
    size_t kept = 0;
    for (size_t i = 0; i < model.length; i++)
        if (model.list[i] != entry) model.list[kept++] = model.list[i];
    model.length = kept;
    if (entry->held || stage == ENDED || stage == RUNNING) return;

    size_t at = model.length++;
    for (; at > 0 && precedes(entry, model.list[at - 1]); at--) model.list[at] = model.list[at - 1];
    model.list[at] = entry;
}

static lsched_nanos first_due(void) {
    return model.length ? model.list[0]->due : LSCHED_NEVER;
}

static void check_agreement(void) {
    uint64_t pending = 0, active = 0, at_home = 0;
    for (struct heap_entry *entry = model.entries; entry < model.entries + SLOTS; entry++) {
        assert_int_equal(entry->unreleased, entry->stage != ENDED);
        pending += entry->stage == WAITING;
        active += entry->stage == RUNNING || entry->stage == SUSPENDED;
        at_home += entry->stage != ENDED && !entry->held;
    }
    assert_int_equal(lsched_now(model.pool), model.now);
    assert_int_equal(lsched_home_due(model.pool), first_due());
    assert_int_equal(lsched_home_count(model.pool), at_home);
    assert_int_equal(lsched_is_idle(model.pool), pending + active == 0);
    if (below(32)) return; /* the statistics are slow to gather */

    struct lsched_stats stats = lsched_stats(model.pool);
    assert_int_equal(stats.pending, pending);
    assert_int_equal(stats.active, active);
    assert_int_equal(stats.completed, model.stats.completed);
    assert_int_equal(stats.failed, model.stats.failed);
    assert_int_equal(stats.cancelled, model.stats.cancelled);
    assert_int_equal(stats.largest_workers, 0);
}

/* ---- Calls on one task. An ended one keeps its id, so stale ids are tried too. ---- */

static lsched_fn on_run;

static void on_release(void *data) {
    struct heap_entry *entry = data;
    assert_true(entry->unreleased);
    assert_int_equal(entry->stage, ENDED);
    entry->unreleased = false;
}

static void schedule(struct heap_entry *entry) {
    struct lsched_task task = {.fn = on_run, .data = entry, .release = on_release};
    task.kind = (enum lsched_kind)below(3);
    task.delay = random_duration();
    task.period = random_duration();
    task.place = random_place();
    lsched_id id;
    enum lsched_status status = lsched_schedule(model.pool, &task, &id);
    assert_int_equal(status,
                     task.kind == LSCHED_ONCE || task.period > 0 ? LSCHED_OK : LSCHED_INVALID);
    if (status != LSCHED_OK) return;

    *entry = (struct heap_entry){.id = id,
                                 .order = model.scheduled++,
                                 .kind = task.kind,
                                 .period = task.period,
                                 .held = task.place == LSCHED_HELD,
                                 .unreleased = true};
    entry->due = entry->grid = later(model.now, task.delay);
    set_stage(entry, WAITING);
}

static void cancel(struct heap_entry *entry) {
    bool cancels = entry->stage != ENDED && !entry->cancelled;
    entry->cancelled = true;
    model.stats.cancelled += cancels;
    if (entry->stage == WAITING) set_stage(entry, ENDED);
    assert_int_equal(lsched_cancel(model.pool, entry->id), cancels);
}

static void move(struct heap_entry *entry) {
    lsched_place place = random_place();
    bool only_waiting = below(2);
    bool moves = only_waiting ? entry->stage == WAITING : entry->stage != ENDED;
    if (only_waiting)
        assert_int_equal(lsched_move_waiting(model.pool, entry->id, place), moves);
    else
        assert_int_equal(lsched_move(model.pool, entry->id, place),
                         moves ? LSCHED_OK : LSCHED_ENDED);
    if (moves) entry->held = place == LSCHED_HELD;
    set_stage(entry, entry->stage);
}

static void wake(struct heap_entry *entry) {
    lsched_wake(model.pool, entry->id);
    if (entry->stage == RUNNING) entry->woken = true;
    if (entry->stage == SUSPENDED && entry->due > model.now) entry->due = model.now;
    set_stage(entry, entry->stage);
}

static void ask_due(const struct heap_entry *entry) {
    if (entry->stage != ENDED && entry->cancelled) return; /* see cancel_test.c */
    bool on_grid = entry->stage != ENDED && entry->kind == LSCHED_FIXED_RATE;
    lsched_nanos due;
    bool known = lsched_due(model.pool, entry->id, &due);
    assert_int_equal(known, entry->stage == WAITING || on_grid);
    if (known)
        assert_int_equal(due,
                         entry->stage == WAITING ? entry->due : later(entry->grid, entry->period));
}

static void random_call(struct heap_entry *entry) {
    switch (below(8)) {
    case 0: cancel(entry); break;
    case 1: move(entry); break;
    case 2: wake(entry); break;
    case 3: ask_due(entry); break;
    default:
        if (entry->stage == ENDED) schedule(entry);
    }
    check_agreement();
}

/* ---- Runs ---- */

static void complete(struct heap_entry *entry, struct lsched_run *run) {
    run->outcome = below(4) ? LSCHED_COMPLETED : LSCHED_FAILED;
    run->last = below(8) == 0;
    model.stats.completed++;
    model.stats.failed += run->outcome == LSCHED_FAILED;
    lsched_nanos from = entry->kind == LSCHED_FIXED_RATE ? entry->grid : model.now;
    entry->due = entry->grid = later(from, entry->period);
    set_stage(entry, entry->kind == LSCHED_ONCE || run->last || entry->cancelled ? ENDED : WAITING);
}

static void on_run(void *data, struct lsched_run *run) {
    struct heap_entry *entry = data;
    assert_true(model.length > 0);
    assert_ptr_equal(entry, model.list[0]);
    assert_true(entry->due <= model.until);
    if (entry->due > model.now) model.now = entry->due;
    assert_int_equal(run->id, entry->id);
    assert_int_equal(run->due, entry->due);
    assert_int_equal(run->started, model.now);
    assert_int_equal(run->place, LSCHED_HOME);
    assert_int_equal(run->resumed, entry->stage == SUSPENDED);

    entry->woken = false;
    set_stage(entry, RUNNING);
    while (below(3) == 0) random_call(below(2) ? entry : &model.entries[below(SLOTS)]);

    uint64_t choice = below(8);
    if (choice < 2) {
        run->outcome = LSCHED_SUSPENDED;
        run->resume_at = later(model.now, random_duration());
        entry->due = entry->woken ? model.now : run->resume_at;
        set_stage(entry, SUSPENDED);
    } else if (choice == 2 && !run->resumed) {
        run->outcome = LSCHED_DEFERRED;
        set_stage(entry, entry->cancelled ? ENDED : WAITING);
    } else {
        complete(entry, run);
    }
}

static void advance(lsched_nanos duration) {
    model.until = later(model.now, duration);
    bool possible = model.until != LSCHED_NEVER;
    assert_int_equal(lsched_advance(model.pool, duration), possible ? LSCHED_OK : LSCHED_INVALID);
    if (possible) {
        model.now = model.until;
        assert_true(first_due() > model.now);
    }
    check_agreement();
}

static void serve_one(void) {
    model.until = model.now - (lsched_nanos)below(2);
    bool due = first_due() <= model.until;
    assert_int_equal(lsched_serve(model.pool, LSCHED_HOME, model.until), due);
    check_agreement();
}

static void play(uint64_t seed, lsched_nanos start) {
    model = (struct model){.seed = seed, .random = seed};
    struct lsched_config config = lsched_defaults();
    config.virtual_clock = true;
    assert_int_equal(lsched_create(&config, &model.pool), LSCHED_OK);
    advance(start);
    for (int step = 0; step < STEPS; step++) {
        switch (below(12)) {
        case 0: advance((lsched_nanos)below(20) - 2); break;
        case 1: serve_one(); break;
        default: random_call(&model.entries[below(SLOTS)]);
        }
    }
    assert_true(model.stats.completed > 0);

    for (int i = 0; i < SLOTS; i++) model.entries[i].stage = ENDED;
    lsched_destroy(model.pool);
    for (int i = 0; i < SLOTS; i++) assert_false(model.entries[i].unreleased);
    model.pool = NULL;
}

static void play_seeds(lsched_nanos start) {
    const char *chosen = getenv("SEED");
    if (chosen) play(strtoull(chosen, NULL, 10), start);
    for (uint64_t seed = 1; !chosen && seed <= SEEDS; seed++) play(seed, start);
}

static int name_failed_seed(void **state) {
    (void)state;
    if (model.pool) print_error("Repeat with SEED=%llu\n", (unsigned long long)model.seed);
    return 0;
}

TEST(agrees_with_a_sorted_list) {
    play_seeds(0);
}

TEST(agrees_as_the_clock_runs_out) {
    play_seeds(LSCHED_NEVER - 600);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(agrees_with_a_sorted_list, name_failed_seed),
        cmocka_unit_test_teardown(agrees_as_the_clock_runs_out, name_failed_seed),
    };
    return cmocka_run_group_tests_name("model", tests, NULL, NULL);
}
