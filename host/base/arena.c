/* A page holds blocks of one size, and a bit for each that is free. It is full, or current (being
 * filled), or open (worth filling), or empty and spare. */
#include "base/arena.h"

#include "spinlock.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Tools that watch or fail each allocation must see each one. */
#if defined(__SANITIZE_ADDRESS__) || defined(ARENA_BYPASS)
#define IS_SMALL(size) ((void)(size), false)
#else
#define IS_SMALL(size) ((size) <= LARGEST)
#endif

enum {
    GRAIN = 8,
    SMALLEST = 16,
    LARGEST = 320,
    SIZES = LARGEST / GRAIN + 1,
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
    struct spinlock lock;
    size_t holds; /* one for each block, and the owner's */
    size_t pages, spare_count;
    struct page *spares;
    struct page *current[SIZES], *open[SIZES];
};

struct arena *arena_new(void) {
    struct arena *arena = calloc(1, sizeof *arena);
    if (arena) arena->holds = 1;
    return arena;
}

static void release_and_unlock(struct arena *arena) {
    bool last = --arena->holds == 0;
    spinlock_release(&arena->lock);
    if (!last) return;
    for (int i = 0; i < SIZES; i++) free(arena->current[i]);
    for (struct page *page = arena->spares, *next; page; page = next) {
        next = page->next;
        free(page);
    }
    free(arena);
}

void arena_disown(struct arena *arena) {
    if (!arena) return;
    spinlock_acquire(&arena->lock);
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
    if (arena->spares)
        page = take_spare(arena);
    else if (posix_memalign((void **)&page, PAGE, PAGE_ROOM) != 0)
        return NULL;
    *page = (struct page){.arena = arena,
                          .size = size,
                          .reciprocal = UINT32_MAX / size + 1,
                          .capacity = (uint16_t)((PAGE_ROOM - sizeof *page) / size)};
    memset(page->vacant, 0xff, page->capacity / 64 * sizeof *page->vacant);
    page->vacant[page->capacity / 64] = (UINT64_C(1) << page->capacity % 64) - 1;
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

/* Replaces a current page that has been searched to its end. */
static struct page *turn_page(struct arena *arena, uint32_t size) {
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
    return size < SMALLEST ? SMALLEST : (uint32_t)(size + GRAIN - 1) / GRAIN * GRAIN;
}

static void *take_block(struct page *page) {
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
    spinlock_acquire(&arena->lock);
    struct page *page = arena->current[rounded(size) / GRAIN];
    void *block = page ? take_block(page) : NULL;
    if (!block && (page = turn_page(arena, rounded(size)))) block = take_block(page);
    arena->holds += block != NULL;
    spinlock_release(&arena->lock);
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
    spinlock_acquire(&arena->lock);
    page->vacant[index / 64] |= UINT64_C(1) << index % 64;
    page->used--;
    if (page != arena->current[page->size / GRAIN]) {
        if (!page->link && is_worth_filling(page))
            open_page(&arena->open[page->size / GRAIN], page);
        if (page->used == 0) retire_page(arena, page);
    }
    release_and_unlock(arena);
}

void *arena_reallocate(void *arena, void *block, size_t old_size, size_t size) {
    if (!block) return size ? arena_allocate(arena, size) : NULL;
    void *moved = NULL;
    if (size) {
        if (!IS_SMALL(size) && !IS_SMALL(old_size)) return realloc(block, size);
        if (!(moved = arena_allocate(arena, size))) return NULL;
        memcpy(moved, block, size < old_size ? size : old_size);
    }
    arena_free(block, old_size);
    return moved;
}
