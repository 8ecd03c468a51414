/* Applies a fuzzer's input to a simulated world, as edits to the datagrams that its nodes receive. Real peers
 * make the traffic, so every input gets past the handshake and into a live group or space. */
#ifndef TEST_FUZZ_TAMPER_H
#define TEST_FUZZ_TAMPER_H

#include "test/sim/world.h"

#include <stddef.h>

/* Takes over the nodes that the world has now. The input must outlast the world. */
void tamper_begin(struct world *world, const uint8_t *data, size_t size);

#endif
