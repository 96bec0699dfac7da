/* The heap keeps its invariant through any pushes and removals. */
#include "testing.h"

#include "core/pool/heap.h"

enum { TASKS = 300 };

static struct task tasks[TASKS];

static void number_tasks(uint64_t first_serial) {
    for (uint64_t i = 0; i < TASKS; i++)
        tasks[i].id = (first_serial + i) << TASK_INDEX_BITS | (TASKS - i);
}

static bool precedes(struct heap_entry a, struct heap_entry b) {
    return a.due != b.due ? a.due < b.due : a.task < b.task;
}

static void check_invariant(const struct heap *heap) {
    assert_true(heap->count <= heap->capacity);
    for (uint32_t i = 0; i < heap->count; i++) {
        assert_int_equal(heap->entries[i].task->position, i);
        if (i > 0) assert_true(precedes(heap->entries[(i - 1) / HEAP_ARITY], heap->entries[i]));
    }
}

static void check_ring(const struct heap *heap) {
    const struct sorted_ring *ring = &heap->ring;
    const struct heap_entry *previous = NULL;
    uint32_t count = 0;
    assert_true(ring->span <= ring->capacity);
    for (uint32_t i = 0; i < ring->span; i++) {
        const struct heap_entry *entry = heap_at(heap, i);
        if (!entry->task) {
            assert_true(i > 0 && i < ring->span - 1);
            continue;
        }
        assert_true(sorted_ring_holds(entry->task));
        assert_ptr_equal(sorted_ring_at(ring, entry->task->position), entry);
        if (previous) assert_true(precedes(*previous, *entry));
        previous = entry;
        count++;
    }
    assert_int_equal(count, ring->count);
    for (uint32_t i = 0; i < heap_span(heap); i++)
        if (heap_at(heap, i)->task) assert_false(precedes(*heap_at(heap, i), *heap_first(heap)));
}

static void push(struct heap *heap, struct task *task, lsched_nanos due) {
    assert_true(heap_reserve(heap, heap->count + heap->ring.count + 1));
    heap_push(heap, task, due);
}

static void check_ties(uint64_t first_serial) {
    struct heap heap = {0};
    number_tasks(first_serial);
    for (int i = 0; i < TASKS; i++) push(&heap, &tasks[i * 7 % TASKS], 5);
    for (int i = 0; i < TASKS; i++) {
        assert_ptr_equal(heap_first(&heap)->task, &tasks[i]);
        heap_remove(&heap, &tasks[i]);
    }
    heap_free(&heap);
}

TEST(an_empty_heap_is_never_due) {
    assert_int_equal(heap_earliest(&(struct heap){0}), LSCHED_NEVER);
}

TEST(ties_keep_the_order_of_scheduling) {
    check_ties(1);
}

TEST(ties_keep_their_order_when_serial_numbers_wrap) {
    check_ties((UINT64_MAX >> TASK_INDEX_BITS) - TASKS / 2);
}

TEST(random_changes_keep_the_invariant) {
    number_tasks(1);
    for (uint64_t seed = 1; seed <= 30; seed++) {
        uint64_t random = seed, in_use = seed * TASKS / 30, spread = seed % 2 ? 4 : 100000;
        struct heap heap = {.ring.first = (uint32_t)(seed % 2 << 31) - 100}; /* about to wrap */
        bool present[TASKS] = {0};
        lsched_nanos due[TASKS] = {0};
        uint32_t count = 0;
        for (int step = 0; step < 1500; step++) {
            uint64_t i = random_below(&random, in_use);
            if (present[i]) {
                assert_int_equal(heap_due(&heap, &tasks[i]), due[i]);
                heap_remove(&heap, &tasks[i]);
                count--;
            } else {
                due[i] = (lsched_nanos)random_below(&random, spread);
                if (seed % 3 == 0) due[i] = step + due[i] % 3;
                if (step % (seed % 3 ? 5 : 200) == 0) due[i] = LSCHED_NEVER - due[i];
                push(&heap, &tasks[i], due[i]);
                count++;
            }
            present[i] = !present[i];
            if (step % 400 == 399) heap_sort(&heap);
            assert_int_equal(heap.count + heap.ring.count, count);
            check_invariant(&heap);
            check_ring(&heap);
        }
        heap_free(&heap);
    }
}

TEST(one_far_deadline_does_not_close_the_ring) {
    struct heap heap = {0};
    number_tasks(1);
    push(&heap, &tasks[0], LSCHED_NEVER);
    for (int i = 1; i < TASKS; i++) push(&heap, &tasks[i], i);
    assert_true(heap.count < TASKS / 10);
    heap_free(&heap);
}

TEST(gaps_do_not_pile_up_in_the_ring) {
    struct heap heap = {0};
    number_tasks(1);
    push(&heap, &tasks[0], 0);
    push(&heap, &tasks[1], 1);
    for (int step = 2; step < 10000; step++) {
        push(&heap, &tasks[2 - step % 2], step);
        heap_remove(&heap, &tasks[1 + step % 2]);
    }
    assert_true(heap.ring.capacity <= 16);
    heap_free(&heap);
}

TEST(thousands_are_sorted_whatever_their_spread) {
    enum { COUNT = 3000 };
    static struct task many[COUNT];
    static const uint64_t SPREADS[] = {1, 700, 1U << 25, INT64_MAX};
    for (uint64_t random = 1, n = 0; n < sizeof SPREADS / sizeof *SPREADS; n++) {
        struct heap heap = {0};
        for (uint64_t i = 0; i < COUNT; i++) many[i].id = (i + 1) << TASK_INDEX_BITS;
        for (int i = 0; i < COUNT; i++)
            push(&heap, &many[i * 7 % COUNT], (lsched_nanos)random_below(&random, SPREADS[n]));
        heap_sort(&heap);
        assert_int_equal(heap.ring.count, COUNT);
        check_ring(&heap);
        heap_free(&heap);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_heap_is_never_due),
        cmocka_unit_test(ties_keep_the_order_of_scheduling),
        cmocka_unit_test(ties_keep_their_order_when_serial_numbers_wrap),
        cmocka_unit_test(random_changes_keep_the_invariant),
        cmocka_unit_test(one_far_deadline_does_not_close_the_ring),
        cmocka_unit_test(gaps_do_not_pile_up_in_the_ring),
        cmocka_unit_test(thousands_are_sorted_whatever_their_spread),
    };
    return cmocka_run_group_tests_name("heap", tests, NULL, NULL);
}
