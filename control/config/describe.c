#include "control/config/describe.h"

#include "control/config/settings.h"

#include <string.h>

/* The top level of a configuration, or one entry of a list. */
struct place {
    const struct conf *conf;
    const struct section *section;
    const char *base;
    const config_setting_t *group; /* NULL without a file */
    struct phrase label;
};

json_t *describe_vlans(const struct vlan_set *set)
{
    json_t *ranges = json_array();

    for (unsigned vlan = 1; vlan <= VLAN_MAX; vlan++) {
        unsigned first = vlan;

        if (!vlan_set_has(set, vlan))
            continue;
        while (vlan < VLAN_MAX && vlan_set_has(set, vlan + 1))
            vlan++;
        json_array_append_new(ranges,
                              vlan > first ? json_sprintf("%u-%u", first, vlan) : json_sprintf("%u", vlan));
    }
    return ranges;
}

static json_t *describe_cpus(const struct cpu_list *list)
{
    json_t *cpus = json_array();

    for (unsigned i = 0; i < list->count; i++)
        json_array_append_new(cpus, json_integer(list->cpus[i]));
    return cpus;
}

static json_t *describe_pairs(const struct conf_pairs *pairs)
{
    json_t *list = json_array();

    for (unsigned i = 0; i < pairs->count; i++)
        json_array_append_new(list, json_sprintf("%s=%s", pairs->all[i].key, pairs->all[i].value));
    return list;
}

/* By its fingerprint, so that a reload sees a change, and people can compare switches. */
static json_t *describe_key(const struct shared_key *key)
{
    char fingerprint[KEY_FINGERPRINT_SIZE];

    return key->present ? json_sprintf("fingerprint %s", shared_key_fingerprint(key, fingerprint))
                        : json_null();
}

/* Null for a setting that has no default and was not given. */
static json_t *value_of(const struct place *place, const struct setting *setting)
{
    const void *field = place->base + setting->offset;
    const struct host_address *host = field;
    bool set = setting->fallback || setting->required;

    switch (setting->type) {
    case SETTING_TEXT:
        return text_json(field);
    case SETTING_KEY:
        return describe_key(field);
    case SETTING_CHOICE:
        return json_string(setting->choices[*(const unsigned *)field]);
    case SETTING_BOOLEAN:
        return json_boolean(*(const bool *)field);
    case SETTING_INTEGER:
        return set || *(const int *)field ? json_integer(*(const int *)field) : json_null();
    case SETTING_SECONDS:
        return json_real(*(const unsigned *)field / 1000.0);
    case SETTING_SIZE:
        return set || *(const size_t *)field ? json_integer((json_int_t) * (const size_t *)field)
                                             : json_null();
    case SETTING_ADDRESS:
        return set || *(const uint32_t *)field ? json_string(text_ip(*(const uint32_t *)field).text)
                                               : json_null();
    case SETTING_SUBNET:
        return host->ip ? json_sprintf("%s/%u", text_ip(host->ip).text, host->prefix_length) : json_null();
    case SETTING_MAC:
        return json_string(text_mac(*(const uint64_t *)field).text);
    case SETTING_CPUS:
        return describe_cpus(field);
    case SETTING_VLANS:
        return describe_vlans(field);
    case SETTING_PAIRS:
        return describe_pairs(field);
    case SETTING_LIST:
        break;
    }
    return json_null();
}

static struct place top_of(const struct conf *conf)
{
    return (struct place){conf, &switch_section, (const char *)conf, config_root_setting(&conf->tree), {""}};
}

static unsigned length_of(const struct conf *conf, const struct setting *list)
{
    return *(const unsigned *)((const char *)conf + list->section->count_offset);
}

static struct place entry_of(const struct conf *conf, const struct setting *list, unsigned index)
{
    const struct section *section = list->section;
    const char *base = (const char *)conf + list->offset + index * section->entry_size;
    struct phrase key = section->key ? section->key(base) : phrase_of("%u", index);

    return (struct place){conf, section, base, conf_entry(conf, list->name, index),
                          phrase_of("%s[%s]", list->name, key.text)};
}

static struct phrase name_of(const struct place *place, const struct setting *setting)
{
    return phrase_of("%s%s%s", place->label.text, *place->label.text ? "." : "", setting->name);
}

static bool reloads(const struct place *place, enum setting_change change)
{
    return change == CHANGE_LIVE ||
           (change == CHANGE_REOPENS && conf_port_reopens(place->conf, (const void *)place->base));
}

static void describe_place(json_t *rows, const struct place *place)
{
    for (const struct setting *setting = place->section->settings; setting->name; setting++) {
        const config_setting_t *given =
            place->group ? config_setting_get_member(place->group, setting->name) : NULL;

        if (!setting->section)
            json_array_append_new(
                rows, json_pack("{ss so so sb}", "setting", name_of(place, setting).text, "value",
                                value_of(place, setting), "line",
                                given ? json_integer(config_setting_source_line(given)) : json_null(),
                                "reloadable", reloads(place, setting->change)));
    }
}

json_t *describe_settings(const struct conf *conf)
{
    json_t *rows = json_array();
    struct place place = top_of(conf);

    describe_place(rows, &place);
    for (const struct setting *list = switch_section.settings; list->name; list++) {
        for (unsigned i = 0; list->section && i < length_of(conf, list); i++) {
            place = entry_of(conf, list, i);
            describe_place(rows, &place);
        }
    }
    return rows;
}

struct difference {
    json_t *rows;
    struct phrase *restart;
    bool failed;
};

/* Takes over both values. */
static void note(struct difference *difference, const char *name, json_t *old, json_t *fresh, bool reloadable)
{
    if (json_equal(old, fresh)) {
        json_decref(old);
        json_decref(fresh);
        return;
    }
    json_t *row = json_pack("{ss so so}", "setting", name, "old", old, "new", fresh);
    difference->failed |= json_array_append_new(difference->rows, row) != 0;
    if (!reloadable)
        phrase_list(difference->restart, name);
}

static void compare_places(struct difference *difference, const struct place *old, const struct place *fresh)
{
    for (const struct setting *setting = old->section->settings; setting->name; setting++)
        note(difference, name_of(old, setting).text, value_of(old, setting), value_of(fresh, setting),
             reloads(old, setting->change) && reloads(fresh, setting->change));
}

/* Each entry's index by its label, so that long lists are compared in linear time. */
static json_t *index_list(struct difference *difference, const struct conf *conf, const struct setting *list)
{
    json_t *index = json_object();

    for (unsigned i = 0; i < length_of(conf, list); i++)
        difference->failed |=
            json_object_set_new(index, entry_of(conf, list, i).label.text, json_integer(i)) != 0;
    return index;
}

static void compare_lists(struct difference *difference, const struct conf *old, const struct conf *fresh,
                          const struct setting *list)
{
    json_t *had = index_list(difference, old, list), *has = index_list(difference, fresh, list);

    for (unsigned i = 0; i < length_of(old, list); i++) {
        struct place before = entry_of(old, list, i);
        const json_t *index = json_object_get(has, before.label.text);

        if (index) {
            struct place after = entry_of(fresh, list, (unsigned)json_integer_value(index));

            compare_places(difference, &before, &after);
        } else {
            note(difference, before.label.text, json_string("present"), json_null(),
                 reloads(&before, list->change));
        }
    }
    for (unsigned i = 0; i < length_of(fresh, list); i++) {
        struct place after = entry_of(fresh, list, i);

        if (!json_object_get(had, after.label.text))
            note(difference, after.label.text, json_null(), json_string("present"),
                 reloads(&after, list->change));
    }
    json_decref(had);
    json_decref(has);
}

json_t *describe_changes(const struct conf *old, const struct conf *fresh, struct phrase *restart)
{
    struct difference difference = {.rows = json_array(), .restart = restart};
    struct place before = top_of(old), after = top_of(fresh);

    compare_places(&difference, &before, &after);
    for (const struct setting *list = switch_section.settings; list->name; list++)
        if (list->section)
            compare_lists(&difference, old, fresh, list);
    if (!difference.failed)
        return difference.rows;
    json_decref(difference.rows);
    return NULL;
}
