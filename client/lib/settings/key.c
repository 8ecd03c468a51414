#include "client/lib/settings/key.h"

#include "client/common/process.h"
#include "client/common/scan.h"
#include "client/lib/error.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static trib_status take_key(const char *origin, const char *text, struct client_settings *settings)
{
    /* No shell expands the tilde in the client file. */
    const char *home = strncmp(text, "~/", 2) == 0 ? process_variable("HOME") : NULL;
    char path[PATH_MAX + LIMIT_NAME + sizeof "/.key"];
    struct stat file;
    struct failure why;

    int length = snprintf(path, PATH_MAX, "%s%s", home ? home : "", text + (home != NULL));
    if (length >= PATH_MAX)
        return error_set(TRIB_ERR_ARGUMENT, "%s: the path has %d bytes; the limit is %d", origin, length,
                         PATH_MAX - 1);
    if (stat(path, &file) == 0 && S_ISDIR(file.st_mode))
        snprintf(path + length, sizeof path - length, "/%s.key", settings->tenant);
    if (!shared_key_read(&settings->terms.key, path, &why))
        return error_set(TRIB_ERR_ARGUMENT, "%s: %s", origin, why.text);
    settings->terms.protection = PROTECTION_KEY;
    return TRIB_OK;
}

static trib_status take_truth(const struct setting *setting, bool *truth)
{
    if (scan_truth(setting->text, truth))
        return TRIB_OK;
    return error_set(TRIB_ERR_ARGUMENT, "%s: \"%.40s\" is neither true nor false", setting->origin,
                     setting->text);
}

trib_status settings_take_terms(const trib_client_options *options, const struct setting found[SETTING_COUNT],
                                struct client_settings *settings)
{
    const char *file = options->key_file ? options->key_file : found[SETTING_KEY_FILE].text;
    bool required = options->require_encryption;
    trib_status status = TRIB_OK;

    if (!required && *found[SETTING_REQUIRE_ENCRYPTION].text)
        status = take_truth(&found[SETTING_REQUIRE_ENCRYPTION], &required);
    /* An empty option is a mistake, while an empty variable counts as unset. */
    if (status == TRIB_OK && (*file || options->key_file) && strcmp(file, "none") != 0)
        status = take_key(options->key_file ? "the key" : found[SETTING_KEY_FILE].origin, file, settings);
    if (status != TRIB_OK || !required)
        return status;
    if (!settings->terms.key.present)
        return error_set(TRIB_ERR_ARGUMENT,
                         "encryption is required, and needs the tenant's key; set TRIB_KEY_FILE to its file");
    settings->terms.protection = PROTECTION_ENCRYPTION;
    return TRIB_OK;
}
