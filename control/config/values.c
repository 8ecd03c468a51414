/* Reads each type of setting, as the table in settings.c directs. */
#include "control/config/values.h"

#include <inttypes.h>
#include <string.h>

static bool check_text(const struct reading *reading)
{
    const struct setting *setting = reading->setting;
    const char *text = config_setting_get_string(reading->value);

    if (!text)
        return wrong_type(reading, "text in double quotes");
    int64_t length = (int64_t)strlen(text);
    if (length < setting->min)
        return conf_fail(reading->conf, reading->value, "%s must not be empty", setting->name);
    if (length > setting->max)
        return conf_fail(reading->conf, reading->value, "%s is %" PRId64 " bytes long; the limit is %" PRId64,
                         setting->name, length, setting->max);
    if (!text_is_plain(text))
        return conf_fail(reading->conf, reading->value,
                         "%s \"%s\" holds a control character or is not UTF-8; retype it and save as UTF-8",
                         setting->name, text);
    return true;
}

static bool read_text(const struct reading *reading)
{
    const char *text = config_setting_get_string(reading->value);

    return check_text(reading) && memcpy(reading->field, text, strlen(text) + 1);
}

static bool read_choice(const struct reading *reading)
{
    const struct setting *setting = reading->setting;
    struct suggestion suggestion = {.written = config_setting_get_string(reading->value)};

    if (!suggestion.written)
        return wrong_type(reading, "a word in double quotes");
    for (unsigned i = 0; setting->choices[i]; i++) {
        if (strcmp(setting->choices[i], suggestion.written) == 0) {
            *(unsigned *)reading->field = i;
            return true;
        }
        suggestion_offer(&suggestion, setting->choices[i]);
    }
    return conf_fail(reading->conf, reading->value, "unknown %s \"%.80s\"; %s", setting->name,
                     suggestion.written, suggestion_text(&suggestion).text);
}

static bool read_boolean(const struct reading *reading)
{
    if (config_setting_type(reading->value) != CONFIG_TYPE_BOOL)
        return wrong_type(reading, "true or false, without quotes");
    *(bool *)reading->field = config_setting_get_bool(reading->value);
    return true;
}

static bool read_integer(const struct reading *reading)
{
    const struct setting *setting = reading->setting;

    if (!is_integer(reading->value))
        return wrong_type(reading, "a whole number, without quotes");
    int64_t number = config_setting_get_int64(reading->value);
    if (number < setting->min || number > setting->max)
        return conf_fail(reading->conf, reading->value,
                         "%s is %" PRId64 "; it must be from %" PRId64 " to %" PRId64, setting->name, number,
                         setting->min, setting->max);
    *(int *)reading->field = (int)number;
    return true;
}

static bool read_seconds(const struct reading *reading)
{
    const struct setting *setting = reading->setting;
    double min = (double)setting->min / 1000;
    double max = (double)setting->max / 1000;

    if (!config_setting_is_number(reading->value))
        return wrong_type(reading, "a number of seconds, without quotes");
    double seconds = is_integer(reading->value) ? (double)config_setting_get_int64(reading->value)
                                                : config_setting_get_float(reading->value);
    if (!(seconds >= min && seconds <= max))
        return conf_fail(reading->conf, reading->value, "%s is %g; it must be from %g to %g seconds",
                         setting->name, seconds, min, max);
    *(unsigned *)reading->field = (unsigned)(seconds * 2000 + 1) / 2;
    return true;
}

static bool read_size(const struct reading *reading)
{
    const struct setting *setting = reading->setting;
    const char *text = config_setting_get_string(reading->value);
    uint64_t bytes = (uint64_t)config_setting_get_int64(reading->value);

    if (text && !text_parse_size(text, &bytes))
        return conf_fail(
            reading->conf, reading->value,
            "%s \"%.80s\" is not a size; write a number and K, M or G, as in \"256M\" or \"1.5G\"",
            setting->name, text);
    if (!text && (!is_integer(reading->value) || bytes > INT64_MAX))
        return wrong_type(reading, "a size");
    if (bytes < (uint64_t)setting->min || bytes > (uint64_t)setting->max)
        return conf_fail(reading->conf, reading->value, "%s is %s; it must be from %s to %s, as in %s = %s;",
                         setting->name, text_size(bytes).text, text_size((uint64_t)setting->min).text,
                         text_size((uint64_t)setting->max).text, setting->name, example_of(setting));
    *(size_t *)reading->field = bytes;
    return true;
}

static bool check_length(const struct reading *reading)
{
    const struct setting *setting = reading->setting;
    int length = config_setting_length(reading->value);

    if (length < setting->min)
        return conf_fail(reading->conf, reading->value, "%s must not be empty; write, for example, %s = %s;",
                         setting->name, setting->name, example_of(setting));
    if (length > setting->max)
        return conf_fail(reading->conf, reading->value, "%s has %d entries; the limit is %" PRId64,
                         setting->name, length, setting->max);
    return true;
}

static bool read_cpus(const struct reading *reading)
{
    static const char wanted[] = "a list of CPU numbers";
    struct cpu_list *list = reading->field;

    if (!is_sequence(reading->value))
        return wrong_type(reading, wanted);
    if (!check_length(reading))
        return false;
    list->count = (unsigned)config_setting_length(reading->value);
    for (unsigned i = 0; i < list->count; i++) {
        const config_setting_t *element = config_setting_get_elem(reading->value, i);

        if (!is_integer(element))
            return wrong_type(reading, wanted);
        int64_t cpu = config_setting_get_int64(element);
        if (cpu < 0 || cpu >= CPU_SETSIZE)
            return conf_fail(reading->conf, reading->value,
                             "%s names CPU %" PRId64 "; a CPU number must be from 0 to %d",
                             reading->setting->name, cpu, CPU_SETSIZE - 1);
        list->cpus[i] = (unsigned)cpu;
    }
    return true;
}

/* Numbers and booleans are taken as the text that they stand for. */
static struct phrase text_of(const config_setting_t *value)
{
    if (is_integer(value))
        return phrase_of("%lld", config_setting_get_int64(value));
    if (config_setting_is_number(value))
        return phrase_of("%.15g", config_setting_get_float(value));
    if (config_setting_type(value) == CONFIG_TYPE_BOOL)
        return phrase_of("%s", config_setting_get_bool(value) ? "true" : "false");
    return phrase_of("%s", config_setting_get_string(value));
}

static bool read_pairs(const struct reading *reading)
{
    struct conf_pairs *pairs = reading->field;

    if (!config_setting_is_group(reading->value))
        return wrong_type(reading, "a group in { }");
    if (!check_length(reading))
        return false;
    pairs->count = (unsigned)config_setting_length(reading->value);
    for (unsigned i = 0; i < pairs->count; i++) {
        const config_setting_t *value = config_setting_get_elem(reading->value, i);
        const char *key = config_setting_name(value);

        if (strlen(key) > CONF_PAIR_KEY_MAX)
            return conf_fail(reading->conf, value, "the name %s is too long; the limit is %d bytes", key,
                             CONF_PAIR_KEY_MAX);
        if (!config_setting_is_scalar(value))
            return conf_fail(reading->conf, value,
                             "%s must be text in double quotes, a number, true or false", key);
        struct phrase text = text_of(value);
        if (strlen(text.text) > CONF_PAIR_VALUE_MAX || !text_is_plain(text.text))
            return conf_fail(reading->conf, value,
                             "%s must be at most %d bytes of UTF-8, with no control character", key,
                             CONF_PAIR_VALUE_MAX);
        memcpy(pairs->all[i].key, key, strlen(key) + 1);
        memcpy(pairs->all[i].value, text.text, strlen(text.text) + 1);
    }
    return true;
}

static bool read_list(const struct reading *reading)
{
    static const char wanted[] = "a list in ( ) of groups in { }";
    const struct section *section = reading->setting->section;
    unsigned *count = (unsigned *)((char *)reading->conf + section->count_offset);

    if (!is_sequence(reading->value))
        return wrong_type(reading, wanted);
    if (!check_length(reading))
        return false;
    *count = (unsigned)config_setting_length(reading->value);
    for (unsigned i = 0; i < *count; i++) {
        const config_setting_t *group = config_setting_get_elem(reading->value, i);
        void *entry = (char *)reading->field + i * section->entry_size;

        if (!config_setting_is_group(group))
            return wrong_type(reading, wanted);
        section_defaults(reading->conf, section, entry);
        if (!section_read(reading->conf, section, group, entry))
            return false;
    }
    return true;
}

static bool read_value(struct conf *conf, const struct setting *setting, const config_setting_t *value,
                       void *base)
{
    static bool (*const readers[])(const struct reading *) = {
        [SETTING_TEXT] = read_text,       [SETTING_CHOICE] = read_choice,   [SETTING_BOOLEAN] = read_boolean,
        [SETTING_INTEGER] = read_integer, [SETTING_SECONDS] = read_seconds, [SETTING_SIZE] = read_size,
        [SETTING_ADDRESS] = read_address, [SETTING_CPUS] = read_cpus,       [SETTING_LIST] = read_list,
        [SETTING_SUBNET] = read_subnet,   [SETTING_MAC] = read_mac,         [SETTING_VLANS] = read_vlans,
        [SETTING_KEY] = check_text,       [SETTING_PAIRS] = read_pairs,
    };

    return readers[setting->type](&(struct reading){conf, setting, value, (char *)base + setting->offset});
}

void section_defaults(struct conf *conf, const struct section *section, void *base)
{
    for (const struct setting *setting = section->settings; setting->name; setting++) {
        struct phrase line = {""};
        config_t tree;

        if (!setting->fallback)
            continue;
        phrase_add(&line, "value = %s;", setting->fallback);
        config_init(&tree);
        if (config_read_string(&tree, line.text))
            read_value(conf, setting, config_lookup(&tree, "value"), base);
        config_destroy(&tree);
    }
}

static bool unknown_setting(struct conf *conf, const struct section *section, const config_setting_t *value)
{
    const char *name = config_setting_name(value);
    struct suggestion suggestion = {.written = name};

    if (section_find(&switch_section, name))
        return conf_fail(conf, value, "%s is not a setting of a %s; move it to the top level", name,
                         section->noun);
    for (const struct setting *list = switch_section.settings; list->name; list++)
        if (list->section && section_find(list->section, name))
            return conf_fail(conf, value, "%s is not a setting of a %s; it belongs in an entry of %s", name,
                             section->noun, list->name);
    for (const struct setting *setting = section->settings; setting->name; setting++)
        suggestion_offer(&suggestion, setting->name);
    return conf_fail(conf, value, "unknown setting \"%.80s\"; %s", name, suggestion_text(&suggestion).text);
}

bool section_read(struct conf *conf, const struct section *section, const config_setting_t *group, void *base)
{
    for (int i = 0; i < config_setting_length(group); i++) {
        const config_setting_t *value = config_setting_get_elem(group, (unsigned)i);
        const struct setting *setting = section_find(section, config_setting_name(value));

        if (!setting)
            return unknown_setting(conf, section, value);
        if (!read_value(conf, setting, value, base))
            return false;
    }
    for (const struct setting *setting = section->settings; setting->name; setting++)
        if (setting->required && !config_setting_get_member(group, setting->name))
            return conf_fail(conf, group, "this %s has no %s; add, for example, %s = %s;", section->noun,
                             setting->name, setting->name, example_of(setting));
    return true;
}
