/* Checks a collective's arguments, and turns them into an operation. Any thread; it needs no lock. */
#ifndef CLIENT_LIB_GROUP_CHECK_H
#define CLIENT_LIB_GROUP_CHECK_H

#include "client/common/arguments.h"
#include "client/lib/client.h"

/* Fills all of `operation` but `finish`. It points to the caller's counts and blocks, where this rank uses
 * them. */
trib_status arguments_check(const trib_group *group, const struct arguments *given,
                            struct operation *operation);

#endif
