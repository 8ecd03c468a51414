/* trib.h's structs that start with `struct_size`, of which the caller may have an older or a newer version.
 * Failures go through error_set(). Any thread. */
#ifndef CLIENT_LIB_SIZED_H
#define CLIENT_LIB_SIZED_H

#include "trib.h"

/* Copies the caller's version of an options struct over `own`, which holds the defaults. */
trib_status sized_take(const char *what, const void *given, void *own, size_t own_size);

/* Fills the caller's version of an info struct from ours. */
trib_status sized_give(void *theirs, const void *ours, size_t size);

#endif
