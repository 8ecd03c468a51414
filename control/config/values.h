/* What the readers of settings share: values.c has the general types, network.c those of the network.
 * Control thread only. */
#ifndef CONTROL_CONFIG_VALUES_H
#define CONTROL_CONFIG_VALUES_H

#include "control/config/settings.h"

/* One value on its way from the file to its field. */
struct reading {
    struct conf *conf;
    const struct setting *setting;
    const config_setting_t *value;
    void *field;
};

static inline const char *example_of(const struct setting *setting)
{
    return setting->fallback ? setting->fallback : setting->example;
}

static inline bool is_integer(const config_setting_t *value)
{
    return config_setting_type(value) == CONFIG_TYPE_INT || config_setting_type(value) == CONFIG_TYPE_INT64;
}

static inline bool is_sequence(const config_setting_t *value)
{
    return config_setting_is_array(value) || config_setting_is_list(value);
}

static inline bool wrong_type(const struct reading *reading, const char *wanted)
{
    const char *name = reading->setting->name;

    return conf_fail(reading->conf, reading->value, "%s must be %s, as in %s = %s;", name, wanted, name,
                     example_of(reading->setting));
}

bool read_address(const struct reading *reading);
bool read_subnet(const struct reading *reading);
bool read_mac(const struct reading *reading);
bool read_vlans(const struct reading *reading);

#endif
