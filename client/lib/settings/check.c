#include "client/lib/settings/check.h"

#include "client/common/scan.h"
#include "client/lib/error.h"
#include "proto/text.h"

#include <string.h>

enum {
    TIMEOUT_MIN_MS = 500,
};

trib_status setting_name(const char *origin, const char *text, char name[LIMIT_NAME + 1])
{
    size_t length = strlen(text);

    if (length < 1 || length > LIMIT_NAME)
        return error_set(TRIB_ERR_ARGUMENT, "%s: \"%.*s%s\" has %zu bytes; a name has 1 to %d", origin,
                         (int)text_valid_prefix(text, 40), text, length ? "..." : "", length, LIMIT_NAME);
    if (text_valid_prefix(text, length) != length)
        return error_set(TRIB_ERR_ARGUMENT, "%s: \"%s\" is not valid UTF-8", origin, text);
    memcpy(name, text, length + 1);
    return TRIB_OK;
}

trib_status setting_timeout(const char *option, uint32_t option_ms, const struct setting *setting,
                            uint32_t *ms)
{
    if (option_ms) {
        *ms = option_ms;
    } else if (*setting->text && !scan_seconds(setting->text, ms)) {
        return error_set(TRIB_ERR_ARGUMENT, "%s: \"%s\" is not a number of seconds, such as 10 or 0.5",
                         setting->origin, setting->text);
    }
    if (*ms >= TIMEOUT_MIN_MS && *ms <= LIMIT_TIMEOUT_MS)
        return TRIB_OK;
    return error_set(TRIB_ERR_ARGUMENT, "%s: too %s; it must be from 0.5 to %d seconds",
                     option_ms ? option : setting->origin, *ms < TIMEOUT_MIN_MS ? "short" : "long",
                     LIMIT_TIMEOUT_MS / 1000);
}
