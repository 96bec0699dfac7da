/* The heap keeps its invariant through any pushes and removals. */
#include "testing.h"

#include "heap.h"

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

static void push(struct heap *heap, struct task *task, lsched_nanos due) {
    assert_true(heap_reserve(heap, heap->count + 1));
    heap_push(heap, task, due);
}

static void check_ties(uint64_t first_serial) {
    struct heap heap = {0};
    number_tasks(first_serial);
    for (int i = 0; i < TASKS; i++) push(&heap, &tasks[i * 7 % TASKS], 5);
    for (int i = 0; i < TASKS; i++) {
        assert_ptr_equal(heap.entries[0].task, &tasks[i]);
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
        struct heap heap = {0};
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
                if (step % 5 == 0) due[i] = LSCHED_NEVER - due[i];
                push(&heap, &tasks[i], due[i]);
                count++;
            }
            present[i] = !present[i];
            assert_int_equal(heap.count, count);
            check_invariant(&heap);
        }
        heap_free(&heap);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_heap_is_never_due),
        cmocka_unit_test(ties_keep_the_order_of_scheduling),
        cmocka_unit_test(ties_keep_their_order_when_serial_numbers_wrap),
        cmocka_unit_test(random_changes_keep_the_invariant),
    };
    return cmocka_run_group_tests_name("heap", tests, NULL, NULL);
}
