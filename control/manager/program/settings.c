/* Turns what the administrator wrote into the values that a program has declared. */
#include "control/manager/program/loaded.h"
#include "proto/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

static bool read_integer(const char *text, int64_t *integer)
{
    char *end;

    errno = 0;
    *integer = strtoll(text, &end, 10);
    return isdigit((unsigned char)text[*text == '-']) && !*end && !errno;
}

static bool read_real(const char *text, double *real)
{
    char *end;

    *real = strtod(text, &end);
    return end != text && !isspace((unsigned char)*text) && !*end && isfinite(*real);
}

static bool read_address(const char *text, struct trib_address *address)
{
    const char *colon = strchr(text, ':');
    char host[INET_ADDRSTRLEN] = "";
    struct in_addr ip = {0};
    int64_t port;

    if (!colon || (size_t)(colon - text) >= sizeof host || !read_integer(colon + 1, &port) || port < 1 ||
        port > UINT16_MAX)
        return false;
    memcpy(host, text, (size_t)(colon - text));
    if (*host && inet_pton(AF_INET, host, &ip) != 1)
        return false;
    *address = (struct trib_address){ntohl(ip.s_addr), (uint16_t)port};
    return true;
}

static bool is_bounded(const struct trib_setting *setting)
{
    return setting->least != 0 || setting->most != 0;
}

static bool read_value(const struct trib_setting *setting, struct trib_setting_value *value)
{
    switch (setting->type) {
    case TRIB_SETTING_TEXT:
        return true;
    case TRIB_SETTING_ADDRESS:
        return read_address(value->text, &value->address);
    case TRIB_SETTING_INTEGER:
        if (!read_integer(value->text, &value->integer))
            return false;
        value->real = (double)value->integer;
        break;
    case TRIB_SETTING_REAL:
        if (!read_real(value->text, &value->real))
            return false;
        break;
    }
    return !is_bounded(setting) || (value->real >= setting->least && value->real <= setting->most);
}

static const char *describe(char out[FAILURE_TEXT_SIZE], const struct trib_setting *setting)
{
    static const char *const forms[] = {
        [TRIB_SETTING_TEXT] = "text",
        [TRIB_SETTING_INTEGER] = "a whole number",
        [TRIB_SETTING_REAL] = "a number",
        [TRIB_SETTING_ADDRESS] = "an IPv4 address and a port, as in 10.0.0.9:8125",
    };
    char range[64] = "";

    if (is_bounded(setting) && (setting->type == TRIB_SETTING_INTEGER || setting->type == TRIB_SETTING_REAL))
        text_format(range, sizeof range, " from %.15g to %.15g", setting->least, setting->most);
    text_format(out, FAILURE_TEXT_SIZE, "%s%s%s%s%s", forms[setting->type], range, setting->help ? " (" : "",
                setting->help ? setting->help : "", setting->help ? ")" : "");
    return out;
}

static struct failure unknown_setting(const struct program_image *image, const char *name)
{
    char known[FAILURE_TEXT_SIZE] = "none";
    size_t length = 0;

    for (const struct trib_setting *setting = image->settings; setting->name; setting++) {
        text_format(known + length, sizeof known - length, "%s%s", length ? ", " : "", setting->name);
        length = strlen(known);
    }
    return failure_of(FAULT_REFUSED, "it has no setting \"%s\"; it has %s", name, known);
}

static bool take_given(struct loaded *loaded, const struct program_setting *given, struct failure *why)
{
    const struct program_image *image = loaded->program.image;

    for (unsigned i = 0; i < image->setting_count; i++) {
        if (strcmp(image->settings[i].name, given->name) != 0)
            continue;
        if (loaded->values[i].text) {
            *why = failure_of(FAULT_REFUSED, "setting \"%s\" is given twice", given->name);
            return false;
        }
        loaded->values[i].text = given->text;
        return true;
    }
    *why = unknown_setting(image, given->name);
    return false;
}

bool loaded_read_settings(struct loaded *loaded, struct failure *why)
{
    const struct program_image *image = loaded->program.image;
    char form[FAILURE_TEXT_SIZE];

    for (unsigned i = 0; i < loaded->config.setting_count; i++) {
        if (!take_given(loaded, &loaded->config.settings[i], why))
            return false;
    }
    for (unsigned i = 0; i < image->setting_count; i++) {
        const struct trib_setting *setting = &image->settings[i];
        struct trib_setting_value *value = &loaded->values[i];

        if (!value->text)
            value->text = setting->preset;
        if (!value->text) {
            *why = failure_of(FAULT_REFUSED, "setting \"%s\" is missing; give %s", setting->name,
                              describe(form, setting));
            return false;
        }
        if (!read_value(setting, value)) {
            *why = failure_of(FAULT_REFUSED, "setting \"%s\" cannot be \"%.80s\"; give %s", setting->name,
                              value->text, describe(form, setting));
            return false;
        }
    }
    return true;
}
