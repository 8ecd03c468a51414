/* settings.h: which switch to connect to, and how. */
#include "client/common/scan.h"
#include "client/lib/error.h"
#include "client/lib/settings/check.h"
#include "client/lib/settings/key.h"
#include "client/lib/settings/settings.h"
#include "client/lib/sized.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

static trib_status resolve(const char *origin, const char *host, uint32_t *ip)
{
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM}, *found;
    struct in_addr address;

    if (inet_pton(AF_INET, host, &address) == 1) {
        *ip = ntohl(address.s_addr);
        return TRIB_OK;
    }
    /* The resolver would take "7640" or "10.1" for an address, and read "010" as octal. */
    if (host[strspn(host, "0123456789.")] == '\0' || inet_aton(host, &address))
        return error_set(TRIB_ERR_ARGUMENT, "%s: \"%s\" is neither a host name nor an address like 10.0.0.1",
                         origin, host);

    int error = getaddrinfo(host, NULL, &hints, &found);
    if (error)
        return error_set(error == EAI_AGAIN ? TRIB_ERR_UNREACHABLE : TRIB_ERR_ARGUMENT,
                         "%s: found no IPv4 address for \"%s\": %s", origin, host, gai_strerror(error));
    *ip = ntohl(((const struct sockaddr_in *)found->ai_addr)->sin_addr.s_addr);
    freeaddrinfo(found);
    return TRIB_OK;
}

static trib_status take_address(const char *origin, const char *text, struct client_settings *settings)
{
    const char *colon = strchr(text, ':');
    size_t host_length = strcspn(text, ":");
    uint32_t port = DEFAULT_UDP_PORT;
    char host[NI_MAXHOST];

    if (text[strcspn(text, "/ \t\r\n,\"'")] != '\0' || host_length >= sizeof(host))
        return error_set(TRIB_ERR_ARGUMENT, "%s: \"%.200s\" is not of the form host or host:port", origin,
                         text);
    if (*text == '[' || colon != strrchr(text, ':'))
        return error_set(TRIB_ERR_ARGUMENT,
                         "%s: \"%s\" looks like IPv6, which is not supported; give the "
                         "switch's IPv4 address or name",
                         origin, text);
    if (colon && (!scan_unsigned(colon + 1, &port) || port < 1 || port > UINT16_MAX))
        return error_set(TRIB_ERR_ARGUMENT, "%s: the port in \"%s\" must be from 1 to 65535", origin, text);
    snprintf(host, sizeof(host), "%.*s", (int)host_length, text);
    settings->udp_port = (uint16_t)port;

    trib_status status = resolve(origin, host, &settings->ip);
    if (status == TRIB_OK && (settings->ip == INADDR_ANY || settings->ip >= INADDR_UNSPEC_GROUP))
        return error_set(TRIB_ERR_ARGUMENT, "%s: \"%s\" is not the address of one switch", origin, host);
    return status;
}

static trib_status take_switch(const char *option, const struct setting *setting,
                               struct client_settings *settings)
{
    if (option)
        return take_address("the switch's address", option, settings);
    if (*setting->text)
        return take_address(setting->origin, setting->text, settings);
    return error_set(
        TRIB_ERR_ARGUMENT,
        "no switch is named: set TRIB_SWITCH to host or host:port, put "
        "\"switch = host\" into ~/.config/tributary/client.conf, or run under \"tribd --local --\"");
}

static trib_status take_interface(const char *origin, const char *text, struct client_settings *settings)
{
    struct ifaddrs *all;
    char choices[300] = "";

    /* A setting for the testbed must not cut its user off from `tribd --local`. */
    if (!*text || settings->ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
        return TRIB_OK;
    if (getifaddrs(&all) != 0)
        return error_set(TRIB_ERR_SYSTEM, "%s: cannot list the interfaces: %m", origin);
    for (const struct ifaddrs *each = all; each && !*settings->interface; each = each->ifa_next) {
        const struct sockaddr_in *address = (const struct sockaddr_in *)each->ifa_addr;
        char dotted[INET_ADDRSTRLEN], name[IF_NAMESIZE];
        size_t used = strlen(choices);

        if (!address || address->sin_family != AF_INET)
            continue;
        inet_ntop(AF_INET, &address->sin_addr, dotted, sizeof(dotted));
        snprintf(name, sizeof(name), "%.*s", (int)strcspn(each->ifa_name, ":"), each->ifa_name);
        snprintf(choices + used, sizeof(choices) - used, "%s%s (%s)", used ? ", " : "", name, dotted);
        if (strcmp(text, dotted) == 0)
            settings->local_ip = ntohl(address->sin_addr.s_addr);
        if (settings->local_ip || strcmp(text, name) == 0)
            memcpy(settings->interface, name, sizeof(name));
    }
    freeifaddrs(all);
    if (*settings->interface)
        return TRIB_OK;
    return error_set(TRIB_ERR_ARGUMENT, "%s: \"%.80s\" %s; choose from: %s", origin, text,
                     if_nametoindex(text) ? "has no IPv4 address" : "is no interface or address of this host",
                     *choices ? choices : "none");
}

trib_status settings_for_client(const trib_client_options *options, struct client_settings *settings)
{
    trib_client_options own = TRIB_CLIENT_OPTIONS_INIT;
    struct setting found[SETTING_COUNT];
    const struct setting *tenant = &found[SETTING_TENANT];

    *settings = (struct client_settings){.tenant = DEFAULT_TENANT, .timeout_ms = DEFAULT_TIMEOUT_MS};
    trib_status status = sized_take("trib_client_options", options, &own, sizeof(own));

    if (status == TRIB_OK)
        status = settings_read(found);
    if (status == TRIB_OK && own.tenant)
        status = setting_name("the tenant's name", own.tenant, settings->tenant);
    else if (status == TRIB_OK && *tenant->text)
        status = setting_name(tenant->origin, tenant->text, settings->tenant);
    if (status == TRIB_OK)
        status =
            setting_timeout("the timeout", own.timeout_ms, &found[SETTING_TIMEOUT], &settings->timeout_ms);
    if (status == TRIB_OK)
        status = take_switch(own.switch_address, &found[SETTING_SWITCH], settings);
    if (status == TRIB_OK && own.interface)
        status = take_interface("the interface", own.interface, settings);
    else if (status == TRIB_OK)
        status = take_interface(found[SETTING_INTERFACE].origin, found[SETTING_INTERFACE].text, settings);
    if (status == TRIB_OK)
        status = settings_take_terms(&own, found, settings);
    return status;
}
