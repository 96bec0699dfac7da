/* cmocka with the headers that it expects, and random numbers that a seed repeats. */
#ifndef SPEC_TESTING_H
#define SPEC_TESTING_H

#include "lsched.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* SplitMix64. */
static inline uint64_t random_below(uint64_t *state, uint64_t bound) {
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return (z ^ z >> 31) % bound;
}

#endif
