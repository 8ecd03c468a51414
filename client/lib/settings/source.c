#include "client/lib/settings/source.h"

#include "client/common/process.h"
#include "client/lib/error.h"
#include "proto/text.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SYSTEM_FILE "/etc/tributary/client.conf"
#define BLANKS " \t"
#define NO_BREAK_SPACE "\xc2\xa0" /* comes along when a line is copied from a web page */

enum {
    FILE_BYTES = 65536,
};

static const struct {
    const char *key, *variable;
} names[SETTING_COUNT] = {
#define X(identifier, key, variable) {key, variable},
    SETTINGS(X)
#undef X
};

#define X(identifier, key, variable) " " key
static const char all_keys[] = SETTINGS(X);
#undef X

static trib_status keep(struct setting *setting, const char *text)
{
    if (snprintf(setting->text, sizeof(setting->text), "%s", text) >= (int)sizeof(setting->text))
        return error_set(TRIB_ERR_ARGUMENT, "%s: the value is too long (%zu bytes)", setting->origin,
                         strlen(text));
    return TRIB_OK;
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length > 0 && strchr(BLANKS, text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

/* Drops a comment, quotes, and the semicolon that people bring along from tribd's file. NULL if quotes do not
 * enclose the whole value. */
static char *bare_value(char *text)
{
    text += strspn(text, BLANKS);
    if (*text == '"' || *text == '\'') {
        char *end = strchr(text + 1, *text);

        if (!end)
            return NULL;
        *end++ = '\0';
        end += strspn(end, BLANKS ";");
        return *end == '\0' || *end == '#' ? text + 1 : NULL;
    }
    text[strcspn(text, "#;")] = '\0';
    return trim(text);
}

static trib_status refuse_key(const char *place, const char *key)
{
    const char *meant = NULL;
    size_t least = SIZE_MAX;

    for (int id = 0; id < SETTING_COUNT; id++) {
        size_t distance = strcasecmp(key, names[id].variable) ? text_misspelling(key, names[id].key) : 0;

        if (distance < least) {
            least = distance;
            meant = names[id].key;
        }
    }
    if (meant)
        return error_set(TRIB_ERR_ARGUMENT, "%s: unknown key \"%.80s\"; did you mean \"%s\"?", place, key,
                         meant);
    return error_set(TRIB_ERR_ARGUMENT, "%s: unknown key \"%.80s\" (known:%s)", place, key, all_keys);
}

static trib_status read_line(char *line, const char *place, struct setting *settings)
{
    line = trim(line);
    if (*line == '\0' || *line == '#' || *line == ';')
        return TRIB_OK;

    char *equals = strchr(line, '=');
    if (!equals)
        return error_set(TRIB_ERR_ARGUMENT, "%s: \"%.80s\" is not of the form key = value", place, line);
    *equals = '\0';

    const char *key = trim(line), *value = bare_value(equals + 1);
    for (int id = 0; id < SETTING_COUNT; id++) {
        struct setting *setting = &settings[id];

        if (strcasecmp(key, names[id].key) != 0)
            continue;
        if (!value)
            return error_set(TRIB_ERR_ARGUMENT, "%s: %s: quotes must enclose the whole value", place, key);
        if (*value == '\0')
            return error_set(TRIB_ERR_ARGUMENT, "%s: %s has no value; give one or remove the line", place,
                             key);
        if (*setting->text)
            return error_set(TRIB_ERR_ARGUMENT, "%s: %s is set twice; keep one line", place, key);
        snprintf(setting->origin, sizeof(setting->origin), "%s: %s", place, names[id].key);
        return keep(setting, value);
    }
    return refuse_key(place, key);
}

static trib_status read_lines(char *text, const char *path, struct setting *settings)
{
    trib_status status = TRIB_OK;

    if (strncmp(text, TEXT_BYTE_ORDER_MARK, strlen(TEXT_BYTE_ORDER_MARK)) == 0)
        text += strlen(TEXT_BYTE_ORDER_MARK);
    for (char *blank = strstr(text, NO_BREAK_SPACE); blank; blank = strstr(blank, NO_BREAK_SPACE))
        memset(blank, ' ', strlen(NO_BREAK_SPACE));
    for (unsigned number = 1; *text && status == TRIB_OK; number++) {
        char place[SETTING_BYTES - 32], *end = text + strcspn(text, "\r\n");
        char *next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');

        *end = '\0';
        snprintf(place, sizeof(place), "%.400s:%u", path, number);
        status = read_line(text, place, settings);
        text = next;
    }
    return status;
}

struct contents {
    char raw[FILE_BYTES + 1];
    char text[TEXT_ROOM(FILE_BYTES)];
};

static trib_status load(const char *path, struct contents *contents)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return error_set(TRIB_ERR_ARGUMENT, "%s: cannot open the client configuration file: %m", path);

    size_t length = fread(contents->raw, 1, sizeof(contents->raw), file);
    int error = ferror(file) ? errno : 0;

    fclose(file);
    if (error)
        return error_set(TRIB_ERR_ARGUMENT, "%s: cannot read the client configuration file: %s", path,
                         strerror(error));
    if (length > FILE_BYTES)
        return error_set(TRIB_ERR_ARGUMENT, "%s: a client configuration file may have %d bytes at most", path,
                         FILE_BYTES);
    if (!text_from_file(contents->text, contents->raw, length))
        return error_set(TRIB_ERR_ARGUMENT, "%s: not a text file; save it as UTF-8", path);
    return TRIB_OK;
}

static trib_status read_file(const char *path, struct setting *settings)
{
    struct contents *contents = calloc(1, sizeof(*contents));

    if (!contents)
        return error_set(TRIB_ERR_SYSTEM, "no memory to read %s", path);

    trib_status status = load(path, contents);
    if (status == TRIB_OK)
        status = read_lines(contents->text, path, settings);
    free(contents);
    return status;
}

/* NULL if there is no file. One that TRIB_CONFIG names must exist. */
static const char *find_file(char own[PATH_MAX])
{
    const char *named = process_variable("TRIB_CONFIG");
    const char *folder = process_variable("XDG_CONFIG_HOME"), *home = process_variable("HOME");

    if (named)
        return named;
    own[0] = '\0';
    if (folder && *folder == '/')
        snprintf(own, PATH_MAX, "%s/tributary/client.conf", folder);
    else if (home)
        snprintf(own, PATH_MAX, "%s/.config/tributary/client.conf", home);
    if (access(own, F_OK) == 0)
        return own;
    return access(SYSTEM_FILE, F_OK) == 0 ? SYSTEM_FILE : NULL;
}

trib_status settings_read(struct setting settings[SETTING_COUNT])
{
    char own[PATH_MAX];
    const char *path = find_file(own);

    memset(settings, 0, SETTING_COUNT * sizeof(*settings));
    trib_status status = path ? read_file(path, settings) : TRIB_OK;

    for (int id = 0; id < SETTING_COUNT && status == TRIB_OK; id++) {
        const char *value = process_variable(names[id].variable);

        if (value) {
            snprintf(settings[id].origin, sizeof(settings[id].origin), "%s", names[id].variable);
            status = keep(&settings[id], value);
        }
    }
    return status;
}
