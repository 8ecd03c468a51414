#include "client/cli/status.h"

#include "client/cli/message.h"

int exit_status_for(trib_status status)
{
    switch (status) {
    case TRIB_OK:
        return EXIT_DONE;
    case TRIB_ERR_ARGUMENT:
        return message(EXIT_USAGE, "%s", trib_last_error());
    case TRIB_ERR_TIMEOUT:
        return message(EXIT_NO, "%s", trib_last_error());
    case TRIB_ERR_UNKNOWN_OUTCOME:
        return message(EXIT_UNKNOWN, "outcome unknown: %s", trib_last_error());
    case TRIB_ERR_LOST:
        return message(EXIT_LOST, "%s", trib_last_error());
    default:
        return message(EXIT_FAILED, "%s", trib_last_error());
    }
}
