/* Fuzz targets for what arrives on a port. */
#ifndef TEST_FUZZ_FRAMES_H
#define TEST_FUZZ_FRAMES_H

#include "test/fuzz/fuzz.h"

/* The input is a virtio_net_hdr and then a frame. */
void fuzz_frames(const uint8_t *data, size_t size);
void fuzz_lldp(const uint8_t *data, size_t size);

#endif
