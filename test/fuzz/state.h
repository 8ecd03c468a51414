/* The fuzz target for a state directory's records. */
#ifndef TEST_FUZZ_STATE_H
#define TEST_FUZZ_STATE_H

#include "test/fuzz/fuzz.h"

/* The input is records: the size of a key, that of a value in two bytes, the key and the value. */
void fuzz_state(const uint8_t *data, size_t size);

#endif
