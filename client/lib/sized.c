#include "client/lib/sized.h"

#include "client/lib/error.h"
#include "proto/number.h"

#include <string.h>

enum {
    OPTIONS_MAX_BYTES = 4096, /* more than any version will have: the struct was not initialised */
};

trib_status sized_take(const char *what, const void *given, void *own, size_t own_size)
{
    size_t size;

    if (!given)
        return TRIB_OK;
    memcpy(&size, given, sizeof(size));
    if (size < sizeof(size) || size > OPTIONS_MAX_BYTES || size % sizeof(size) != 0)
        return error_set(TRIB_ERR_ARGUMENT, "%s: struct_size is %zu; start from the struct's _INIT value",
                         what, size);
    for (size_t at = own_size; at < size; at++) {
        if (((const char *)given)[at] != 0)
            return error_set(TRIB_ERR_ARGUMENT,
                             "%s: a field is set that libtrib %s does not know; upgrade it", what,
                             trib_version());
    }
    memcpy(own, given, size < own_size ? size : own_size);
    return TRIB_OK;
}

trib_status sized_give(void *theirs, const void *ours, size_t size)
{
    size_t their_size = *(const size_t *)theirs;

    if (their_size < sizeof their_size)
        return error_set(TRIB_ERR_ARGUMENT, "struct_size is %zu; start from the struct's _INIT value",
                         their_size);
    memcpy((size_t *)theirs + 1, (const size_t *)ours + 1, min_u64(their_size, size) - sizeof their_size);
    return TRIB_OK;
}
