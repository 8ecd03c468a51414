/* The fuzz target for libtrib's reading of a listing of keys. */
#ifndef TEST_FUZZ_LISTING_H
#define TEST_FUZZ_LISTING_H

#include "test/fuzz/fuzz.h"

void fuzz_listing(const uint8_t *data, size_t size);

#endif
