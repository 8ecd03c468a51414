/* The calling thread's last error. */
#ifndef CLIENT_LIB_ERROR_H
#define CLIENT_LIB_ERROR_H

#include "trib.h"

/* Sets what trib_last_error() returns, and returns `status`. */
trib_status error_set(trib_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
