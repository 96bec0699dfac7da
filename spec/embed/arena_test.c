/* An arena's blocks keep their contents through any allocations, changes of size and frees. */
#include "../core/testing.h"

#include "host/base/arena.h"
#include "host/base/interpreter.h"

#include <pthread.h>
#include <string.h>

enum { BLOCKS = 4000 };

struct block {
    unsigned char *bytes;
    size_t size;
};

static void check_filled(struct block block, size_t size, unsigned char value) {
    size_t same = 0;
    while (same < size && block.bytes[same] == value) same++;
    assert_int_equal(same, size);
}

static void resize(struct arena *arena, struct block *block, size_t size, unsigned char value) {
    check_filled(*block, block->size, value);
    size_t kept = size < block->size ? size : block->size;
    *block = (struct block){arena_reallocate(arena, block->bytes, block->size, size), size};
    assert_true(size ? block->bytes != NULL : block->bytes == NULL);
    if (!block->bytes) return;
    assert_int_equal((uintptr_t)block->bytes % (size % 16 ? 8 : 16), 0);
    check_filled(*block, kept, value);
    memset(block->bytes, value, size);
}

TEST(random_changes_keep_every_block) {
    static struct block blocks[BLOCKS];
    struct arena *arena = arena_new(false);
    uint64_t random = 1;
    for (int step = 0; step < 60000; step++) {
        uint64_t i = random_below(&random, BLOCKS);
        /* Each phase has few sizes, so that pages fill, empty and change hands. */
        size_t size = (size_t)step / 6000 * 40 + 1 + random_below(&random, 16);
        resize(arena, &blocks[i], random_below(&random, 4) ? size : 0, (unsigned char)i);
    }
    for (int i = 0; i < BLOCKS; i++) resize(arena, &blocks[i], 0, (unsigned char)i);
    arena_disown(arena);
}

TEST(a_block_outlives_the_owner) {
    struct arena *arena = arena_new(false);
    struct block block = {0};
    resize(arena, &block, 40, 7);
    arena_disown(arena);
    check_filled(block, 40, 7);
    arena_free(block.bytes, block.size);
}

static void *make_garbage(void *L) {
    for (int i = 0; i < 100000; i++) {
        lua_newtable(L);
        lua_pop(L, 1);
    }
    lua_close(L);
    return NULL;
}

TEST(states_that_borrow_an_allocator_may_run_on_other_threads) {
    lua_State *L = interpreter_new(&(struct lsched_lua_config){0});
    void *arena;
    lua_Alloc allocator = lua_getallocf(L, &arena);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, make_garbage, lua_newstate(allocator, arena)),
                     0);
    make_garbage(L);
    assert_int_equal(pthread_join(thread, NULL), 0);
}

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum misuse { NONE, USE_AFTER_FREE, WRITE_PAST_END, DOUBLE_FREE, LEAK };

static void *commit(void *misuse) {
    enum { SIZE = 32 };
    struct arena *arena = arena_new(false);
    char *block = arena_allocate(arena, SIZE), *neighbour = arena_allocate(arena, SIZE);
    enum misuse kind = *(enum misuse *)misuse;
    block[kind == WRITE_PAST_END ? SIZE : SIZE - 1] = 1;
    if (kind != LEAK) arena_free(block, SIZE);
    if (kind == USE_AFTER_FREE) block[0] = 1;
    if (kind == DOUBLE_FREE) arena_free(block, SIZE);
    arena_free(neighbour, SIZE);
    arena_disown(arena);
    return NULL;
}

/* In a child, and there on a thread, whose stack then cannot hide a leak. */
static bool is_reported(enum misuse misuse, const char *words) {
    FILE *file = tmpfile();
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(file), STDERR_FILENO);
        __sanitizer_set_report_path("stderr");
        pthread_t thread;
        pthread_create(&thread, NULL, commit, &misuse);
        pthread_join(thread, NULL);
        _exit(__lsan_do_recoverable_leak_check());
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    char report[4096] = "";
    assert_true(pread(fileno(file), report, sizeof report - 1, 0) >= 0);
    fclose(file);
    return strstr(report, words);
}

TEST(the_sanitizer_reports_misuse_inside_a_page) {
    assert_false(is_reported(NONE, "ERROR"));
    assert_true(is_reported(USE_AFTER_FREE, "use-after-poison"));
    assert_true(is_reported(WRITE_PAST_END, "use-after-poison"));
    assert_true(is_reported(DOUBLE_FREE, "use-after-poison"));
    assert_true(is_reported(LEAK, "detected memory leaks"));
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
#ifdef __SANITIZE_ADDRESS__
        cmocka_unit_test(the_sanitizer_reports_misuse_inside_a_page),
#endif
        cmocka_unit_test(random_changes_keep_every_block),
        cmocka_unit_test(a_block_outlives_the_owner),
        cmocka_unit_test(states_that_borrow_an_allocator_may_run_on_other_threads),
    };
    return cmocka_run_group_tests_name("arena", tests, NULL, NULL);
}
