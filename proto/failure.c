#include "proto/failure.h"

#include "proto/text.h"

struct failure failure_of(enum fault fault, const char *format, ...)
{
    struct failure failure = {.fault = fault};
    va_list arguments;

    va_start(arguments, format);
    text_vformat(failure.text, sizeof failure.text, format, arguments);
    va_end(arguments);
    return failure;
}
