/* A page holds blocks of one size, and a bit for each that is free. It is full, or current (being
 * filled), or open (worth filling), or empty and spare. */
#include "host/base/arena.h"

#include "core/base/platform.h"
#include "core/base/spinlock.h"

#include <lua.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Under AddressSanitizer all of a page is poisoned but the bytes in use, and a gap follows each
 * block. A leaked block keeps its page and arena, which are then reported as the leak. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { RED_ZONE = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
enum { RED_ZONE = 0 };
#endif

/* A test that fails each allocation in turn must see each one. */
#ifdef ARENA_BYPASS
#define HAS_PAGES false
#else
#define HAS_PAGES true
#endif

#define IS_SMALL(size) (HAS_PAGES && (size) <= LARGEST)

enum {
    GRAIN = 8,
    SMALLEST = 16,
    LARGEST = 352,
    SIZES = (LARGEST + RED_ZONE) / GRAIN + 1,
    PAGE = 32768,
    PAGE_ROOM = PAGE - 16, /* less malloc's own header, so that aligned pages lie side by side */
    WORDS = PAGE / SMALLEST / 64,
    MINIMUM_SPARES = 8,
    LOOK_AHEAD = 512,
};

struct page {
    struct arena *arena;
    struct page *next, **link; /* `link` points to this page while it is open */
    uint32_t size, reciprocal;
    uint16_t used, capacity;
    uint16_t word; /* where the search for a free block goes on */
    uint64_t vacant[WORDS];
    _Alignas(max_align_t) char blocks[];
};

struct arena {
    _Atomic bool shared, has_state;
    struct spinlock lock; /* taken only if it is shared */
    size_t holds;         /* one for each block, and the owner's */
    size_t pages, spare_count;
    struct page *spares;
    struct page *current[SIZES], *open[SIZES];
};

struct arena *arena_new(bool shared) {
    struct arena *arena = calloc(1, sizeof *arena);
    if (!arena) return NULL;
    arena->holds = 1;
    atomic_init(&arena->shared, shared);
    return arena;
}

static void lock(struct arena *arena) {
    if (atomic_load_explicit(&arena->shared, memory_order_relaxed)) spinlock_acquire(&arena->lock);
}

static __attribute__((noinline)) void destroy(struct arena *arena) {
    for (int i = 0; i < SIZES; i++) free(arena->current[i]);
    for (struct page *page = arena->spares, *next; page; page = next) {
        next = page->next;
        free(page);
    }
    free(arena);
}

static inline void release_and_unlock(struct arena *arena) {
    bool last = --arena->holds == 0;
    spinlock_release(&arena->lock);
    if (last) destroy(arena);
}

void arena_disown(struct arena *arena) {
    if (!arena) return;
    lock(arena);
    release_and_unlock(arena);
}

/* ---- Pages ---- */

static bool is_worth_filling(const struct page *page) {
    return page->used <= page->capacity * 3 / 4;
}

static void open_page(struct page **list, struct page *page) {
    if ((page->next = *list)) page->next->link = &page->next;
    *(page->link = list) = page;
}

static void close_page(struct page *page) {
    if ((*page->link = page->next)) page->next->link = page->link;
    page->link = NULL;
}

static struct page *take_spare(struct arena *arena) {
    struct page *page = arena->spares;
    arena->spares = page->next;
    arena->spare_count--;
    return page;
}

static struct page *add_page(struct arena *arena, uint32_t size) {
    struct page *page = NULL;
    if (arena->spares) {
        page = take_spare(arena);
    } else {
        if (posix_memalign((void **)&page, PAGE, PAGE_ROOM) != 0) return NULL;
        if (arena->pages > SIZES) platform_prefault(page, PAGE_ROOM);
    }
    *page = (struct page){.arena = arena,
                          .size = size,
                          .reciprocal = UINT32_MAX / size + 1,
                          .capacity = (uint16_t)((PAGE_ROOM - sizeof *page) / size)};
    memset(page->vacant, 0xff, page->capacity / 64 * sizeof *page->vacant);
    page->vacant[page->capacity / 64] = (UINT64_C(1) << page->capacity % 64) - 1;
    ASAN_POISON_MEMORY_REGION(page->blocks, PAGE_ROOM - sizeof *page);
    arena->pages++;
    return page;
}

/* Between two collections a Lua state doubles, so it will want as many again as it has. */
static void retire_page(struct arena *arena, struct page *page) {
    close_page(page);
    page->next = arena->spares;
    arena->spares = page;
    arena->spare_count++;
    arena->pages--;
    while (arena->spare_count > arena->pages + MINIMUM_SPARES) free(take_spare(arena));
}

static __attribute__((noinline)) void review_page(struct arena *arena, struct page *page) {
    if (page == arena->current[page->size / GRAIN]) return;
    if (!page->link) open_page(&arena->open[page->size / GRAIN], page);
    if (page->used == 0) retire_page(arena, page);
}

/* Replaces a current page that has been searched to its end. */
static __attribute__((noinline)) struct page *turn_page(struct arena *arena, uint32_t size) {
    struct page **current = &arena->current[size / GRAIN], *page = *current;
    if (!page || !is_worth_filling(page)) {
        if ((page = arena->open[size / GRAIN]))
            close_page(page);
        else if (!(page = add_page(arena, size)))
            return NULL;
    }
    page->word = 0;
    return *current = page;
}

/* ---- Blocks ---- */

static uint32_t rounded(size_t size) {
    return RED_ZONE + (size < SMALLEST ? SMALLEST : (uint32_t)(size + GRAIN - 1) / GRAIN * GRAIN);
}

static inline void *take_block(struct page *page) {
    for (; page->word < WORDS; page->word++) {
        uint64_t *word = &page->vacant[page->word];
        if (!*word) continue;
        size_t index = (size_t)page->word * 64 + (size_t)__builtin_ctzll(*word);
        *word &= *word - 1;
        page->used++;
        return page->blocks + index * page->size;
    }
    return NULL;
}

void *arena_allocate(struct arena *arena, size_t size) {
    if (!IS_SMALL(size)) return malloc(size);
    lock(arena);
    struct page *page = arena->current[rounded(size) / GRAIN];
    void *block = page ? take_block(page) : NULL;
    if (!block && (page = turn_page(arena, rounded(size)))) block = take_block(page);
    arena->holds += block != NULL;
    spinlock_release(&arena->lock);
    if (block) ASAN_UNPOISON_MEMORY_REGION(block, size);
    __builtin_prefetch((void *)((uintptr_t)block + LOOK_AHEAD), 1);
    return block;
}

void arena_free(void *block, size_t size) {
    if (!IS_SMALL(size)) {
        free(block);
        return;
    }
    /* The collector sweeps from the newest object to the oldest. */
    __builtin_prefetch((void *)((uintptr_t)block - LOOK_AHEAD));
    struct page *page = (struct page *)((char *)block - (uintptr_t)block % PAGE);
    struct arena *arena = page->arena;
    uint64_t index = (uint64_t)((char *)block - page->blocks) * page->reciprocal >> 32;
    if (RED_ZONE) (void)*(volatile char *)block; /* so that a second free is reported */
    ASAN_POISON_MEMORY_REGION(block, page->size);
    lock(arena);
    page->vacant[index / 64] |= UINT64_C(1) << index % 64;
    page->used--;
    if (page->link ? page->used == 0 : is_worth_filling(page)) review_page(arena, page);
    release_and_unlock(arena);
}

static __attribute__((noinline)) void *resize(struct arena *arena, void *block, size_t old_size,
                                              size_t size) {
    if (!IS_SMALL(size) && !IS_SMALL(old_size)) return realloc(block, size);
    void *moved = arena_allocate(arena, size);
    if (!moved) return NULL;
    memcpy(moved, block, size < old_size ? size : old_size);
    arena_free(block, old_size);
    return moved;
}

static void note_state(struct arena *arena) {
    if (atomic_exchange(&arena->has_state, true)) arena->shared = true;
}

void *arena_reallocate(void *context, void *block, size_t old_size, size_t size) {
    struct arena *arena = context;
    if (size == 0) {
        if (block) arena_free(block, old_size);
        return NULL;
    }
    if (block) return resize(arena, block, old_size, size);
    /* For a new block `old_size` is its type, and only a state's main thread is a large one. */
    if (HAS_PAGES && size > LARGEST && old_size == LUA_TTHREAD) note_state(arena);
    return arena_allocate(arena, size);
}
