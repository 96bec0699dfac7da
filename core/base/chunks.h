/* The arithmetic of an array that grows without moving: each chunk is twice the size of the last.
 */
#ifndef CORE_BASE_CHUNKS_H
#define CORE_BASE_CHUNKS_H

#include <stddef.h>
#include <stdint.h>

enum { FIRST_CHUNK_SIZE = 64 };

static inline size_t chunk_size(unsigned chunk) {
    return (size_t)FIRST_CHUNK_SIZE << chunk;
}

static inline unsigned chunk_of(uint32_t index) {
    return 31 - (unsigned)__builtin_clz(index / FIRST_CHUNK_SIZE + 1);
}

static inline uint32_t index_in_chunk(uint32_t index) {
    return index + FIRST_CHUNK_SIZE - ((uint32_t)FIRST_CHUNK_SIZE << chunk_of(index));
}

#endif
