/* Any collective's arguments as one struct, for code that learns only at run time which collective it has.
 * Any thread. */
#ifndef CLIENT_COMMON_ARGUMENTS_H
#define CLIENT_COMMON_ARGUMENTS_H

#include "proto/call.h"
#include "trib.h"

/* As the application gave them. What a collective does not take is 0. */
struct arguments {
    enum collective collective;
    const void *input;
    void *output;
    size_t count; /* or size */
    trib_type type;
    trib_op op;
    int root;
    const size_t *counts;
    const trib_block *input_blocks, *output_blocks;
};

/* Calls the blocking function of trib.h that they are for. A broadcast has its buffer in `output`. */
trib_status arguments_run(trib_group *group, const struct arguments *given);

#endif
