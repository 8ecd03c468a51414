/* Reads addresses and lists of VLANs. */
#include "control/config/values.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool parse_ip(const char *text, uint32_t *ip)
{
    struct in_addr address = {0};
    bool good = inet_pton(AF_INET, text, &address) == 1;

    *ip = ntohl(address.s_addr);
    return good;
}

static bool check_unicast(const struct reading *reading, uint32_t ip)
{
    return (!IN_MULTICAST(ip) && ip != INADDR_BROADCAST) ||
           conf_fail(reading->conf, reading->value,
                     "%s %s is a multicast or broadcast address; give that of one machine",
                     reading->setting->name, text_ip(ip).text);
}

/* Moves past a decimal number and the spaces around it. -1 if there is none. */
static int64_t take_number(const char **text)
{
    char *end;

    *text += strspn(*text, " ");
    if (!isdigit((unsigned char)**text))
        return -1;
    int64_t number = strtoll(*text, &end, 10);
    *text = end + strspn(end, " ");
    return number;
}

bool read_address(const struct reading *reading)
{
    const char *text = config_setting_get_string(reading->value);
    uint32_t *ip = reading->field;

    if (!text)
        return wrong_type(reading, "an IPv4 address in double quotes");
    if (!parse_ip(text, ip))
        return conf_fail(reading->conf, reading->value,
                         "%s \"%.80s\" is not an IPv4 address; write four numbers from 0 to 255, with no "
                         "leading zeros, prefix length or port, as in %s",
                         reading->setting->name, text, example_of(reading->setting));
    return check_unicast(reading, *ip);
}

bool read_subnet(const struct reading *reading)
{
    static const char wanted[] = "an IPv4 address and a prefix length from 1 to 32, in double quotes";
    const char *text = config_setting_get_string(reading->value);
    const char *rest = text ? strchr(text, '/') : NULL;
    struct host_address *address = reading->field;

    if (!rest || !parse_ip(phrase_of("%.*s", (int)(rest - text), text).text, &address->ip) || !address->ip)
        return wrong_type(reading, wanted);
    rest++;
    int64_t length = take_number(&rest);
    if (*rest || length < 1 || length > 32)
        return wrong_type(reading, wanted);
    address->prefix_length = (unsigned)length;
    return check_unicast(reading, address->ip);
}

/* As Linux, Windows and hardware switches print them. */
static bool parse_mac(const char *text, uint64_t *mac)
{
    static const char *const shapes[] = {"xx:xx:xx:xx:xx:xx", "xx-xx-xx-xx-xx-xx", "xxxx.xxxx.xxxx"};
    struct phrase shape = {""}, digits = {""};

    for (; *text; text++) {
        bool digit = isxdigit((unsigned char)*text);

        phrase_add(&shape, "%c", digit ? 'x' : toupper((unsigned char)*text));
        phrase_add(&digits, "%.*s", digit, text);
    }
    *mac = strtoull(digits.text, NULL, 16);
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(shape.text, shapes[i]) == 0)
            return true;
    return false;
}

bool read_mac(const struct reading *reading)
{
    const char *text = config_setting_get_string(reading->value);
    uint64_t *mac = reading->field;

    if (!text || !parse_mac(text, mac))
        return wrong_type(reading, "a MAC address in double quotes");
    return (*mac && !(*mac >> 40 & 1)) ||
           conf_fail(reading->conf, reading->value,
                     "%s %s is a multicast address or zero; give that of one host", reading->setting->name,
                     text);
}

static bool add_vlans(const struct reading *reading, int64_t first, int64_t last)
{
    const char *name = reading->setting->name;

    if (first < 1 || first > VLAN_MAX || last > VLAN_MAX)
        return conf_fail(reading->conf, reading->value, "%s names VLAN %" PRId64 "; it must be from 1 to %d",
                         name, last > VLAN_MAX ? last : first, VLAN_MAX);
    if (last < first)
        return conf_fail(reading->conf, reading->value,
                         "%s has the range %" PRId64 "-%" PRId64 "; write the lower number first", name,
                         first, last);
    for (; first <= last; first++)
        vlan_set_add(reading->field, (unsigned)first);
    return true;
}

/* A number, "all", or text such as "10,20-29". */
static bool read_vlan_item(const struct reading *reading, const config_setting_t *item)
{
    const char *text = config_setting_get_string(item);

    if (is_integer(item))
        return add_vlans(reading, config_setting_get_int64(item), config_setting_get_int64(item));
    if (text && strcmp(text, "all") == 0)
        return add_vlans(reading, 1, VLAN_MAX);
    while (text) {
        int64_t first = take_number(&text), last = first;

        if (*text == '-') {
            text++;
            last = take_number(&text);
        }
        if (first < 0 || last < 0 || (*text && *text != ','))
            break;
        if (!add_vlans(reading, first, last))
            return false;
        if (!*text++)
            return true;
    }
    return wrong_type(reading, "\"all\" or a list of VLANs and ranges");
}

bool read_vlans(const struct reading *reading)
{
    if (!is_sequence(reading->value))
        return read_vlan_item(reading, reading->value);
    /* An empty set would read as "not given", which opens the port to every VLAN. */
    if (!config_setting_length(reading->value))
        return wrong_type(reading, "at least one VLAN");
    for (int i = 0; i < config_setting_length(reading->value); i++)
        if (!read_vlan_item(reading, config_setting_get_elem(reading->value, (unsigned)i)))
            return false;
    return true;
}
