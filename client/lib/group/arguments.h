/* Checks a collective's arguments, and turns them into an operation. Any thread; it needs no lock. */
#ifndef CLIENT_LIB_GROUP_ARGUMENTS_H
#define CLIENT_LIB_GROUP_ARGUMENTS_H

#include "client/lib/client.h"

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

/* Fills all of `operation` but `finish`. It points to the caller's counts and blocks, where this rank uses
 * them. */
trib_status arguments_check(const trib_group *group, const struct arguments *given,
                            struct operation *operation);

#endif
