/* What the libFuzzer targets share. */
#ifndef SPEC_FUZZING_H
#define SPEC_FUZZING_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert, no flag turns it off. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "not true: %s\n", #condition), abort()))

#endif
