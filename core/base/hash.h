/* Quick hashes, which are no defence against an attacker. Each has its top bit set, so it is never
 * 0 and never equals an address. */
#ifndef CORE_BASE_HASH_H
#define CORE_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t hash_scramble(uint64_t key) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    key *= golden;
    return (key ^ key >> 32) * golden;
}

static inline uint64_t hash_pair(uint64_t a, uint64_t b) {
    return hash_scramble(hash_scramble(a) ^ b) | UINT64_C(1) << 63;
}

static inline uint64_t hash_bytes(const char *bytes, size_t length) {
    uint64_t hash = length;
    for (size_t i = 0; i < length; i++) hash = hash_scramble(hash) ^ (unsigned char)bytes[i];
    return hash_pair(hash, 0);
}

#endif
