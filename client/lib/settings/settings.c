#include "client/lib/settings/settings.h"

#include "client/common/text.h"
#include "client/lib/error.h"
#include "client/lib/settings/key.h"
#include "client/lib/settings/launcher.h"
#include "proto/text.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

enum {
    TIMEOUT_MIN_MS = 500,
    OPTIONS_MAX_BYTES = 4096, /* more than any version will have: the struct was not initialised */
};

trib_status settings_adopt(const char *what, const void *given, void *own, size_t own_size)
{
    size_t size;

    if (!given)
        return TRIB_OK;
    memcpy(&size, given, sizeof(size));
    if (size < sizeof(size) || size > OPTIONS_MAX_BYTES || size % sizeof(size) != 0)
        return error_set(TRIB_ERR_ARGUMENT, "%s: struct_size is %zu; start from the struct's _INIT value",
                         what, size);
    for (size_t at = own_size; at < size; at++) {
        if (((const char *)given)[at] != 0)
            return error_set(TRIB_ERR_ARGUMENT,
                             "%s: a field is set that libtrib %s does not know; upgrade it", what,
                             trib_version());
    }
    memcpy(own, given, size < own_size ? size : own_size);
    return TRIB_OK;
}

static trib_status take_name(const char *origin, const char *text, char name[LIMIT_NAME + 1])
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

/* `*ms` comes in as the default. */
static trib_status take_timeout(const char *option, uint32_t option_ms, const struct setting *setting,
                                uint32_t *ms)
{
    if (option_ms) {
        *ms = option_ms;
    } else if (*setting->text && !text_seconds_to_ms(setting->text, ms)) {
        return error_set(TRIB_ERR_ARGUMENT, "%s: \"%s\" is not a number of seconds, such as 10 or 0.5",
                         setting->origin, setting->text);
    }
    if (*ms >= TIMEOUT_MIN_MS && *ms <= LIMIT_TIMEOUT_MS)
        return TRIB_OK;
    return error_set(TRIB_ERR_ARGUMENT, "%s: too %s; it must be from 0.5 to %d seconds",
                     option_ms ? option : setting->origin, *ms < TIMEOUT_MIN_MS ? "short" : "long",
                     LIMIT_TIMEOUT_MS / 1000);
}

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
    if (colon && (!text_to_unsigned(colon + 1, &port) || port < 1 || port > UINT16_MAX))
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
    return error_set(TRIB_ERR_ARGUMENT,
                     "no switch is named: set TRIB_SWITCH to host or host:port, put "
                     "\"switch = host\" into ~/.config/trib/client.conf, or run under \"tribd --local --\"");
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
    trib_status status = settings_adopt("trib_client_options", options, &own, sizeof(own));

    if (status == TRIB_OK)
        status = settings_read(found);
    if (status == TRIB_OK && own.tenant)
        status = take_name("the tenant's name", own.tenant, settings->tenant);
    else if (status == TRIB_OK && *tenant->text)
        status = take_name(tenant->origin, tenant->text, settings->tenant);
    if (status == TRIB_OK)
        status = take_timeout("the timeout", own.timeout_ms, &found[SETTING_TIMEOUT], &settings->timeout_ms);
    if (status == TRIB_OK)
        status = take_switch(own.address, &found[SETTING_SWITCH], settings);
    if (status == TRIB_OK && own.interface)
        status = take_interface("the interface", own.interface, settings);
    else if (status == TRIB_OK)
        status = take_interface(found[SETTING_INTERFACE].origin, found[SETTING_INTERFACE].text, settings);
    if (status == TRIB_OK)
        status = settings_take_terms(&own, found, settings);
    return status;
}

/* Which variables say who this process is. */
struct identity {
    const char *rank, *size;
    const struct launcher *launcher; /* NULL if there is none */
    bool ranked_by_launcher;
};

/* TRIB_RANK and TRIB_SIZE win, unless the launcher only passed them on to all of its ranks alike. */
static struct identity find_identity(void)
{
    struct identity identity = {"TRIB_RANK", "TRIB_SIZE", launcher_find(), false};
    const struct launcher *launcher = identity.launcher;

    if (!launcher)
        return identity;
    identity.ranked_by_launcher =
        !text_from_environment(identity.rank) || launcher_inherited(launcher, identity.rank);
    if (identity.ranked_by_launcher)
        identity.rank = launcher->rank;
    if (!text_from_environment(identity.size) ||
        (identity.ranked_by_launcher && launcher_inherited(launcher, identity.size)))
        identity.size = launcher->size;
    return identity;
}

static trib_status take_number(const char *what, int option, const char *variable, uint32_t *value)
{
    const char *text = text_from_environment(variable);

    if (option < -1)
        return error_set(TRIB_ERR_ARGUMENT, "the %s is %d; it must not be negative", what, option);
    if (option >= 0) {
        *value = (uint32_t)option;
        return TRIB_OK;
    }
    if (!text)
        return error_set(TRIB_ERR_ARGUMENT,
                         "the %s is not known: set TRIB_RANK and TRIB_SIZE (0 and 1 for a "
                         "lone process), or start under torchrun, mpirun or srun",
                         what);
    if (!text_to_unsigned(text, value) || *value > INT32_MAX)
        return error_set(TRIB_ERR_ARGUMENT, "%s: \"%.80s\" is not a whole number from 0 to %d", variable,
                         text, LIMIT_RANKS);
    return TRIB_OK;
}

static trib_status take_rank_and_size(const trib_group_options *options, const struct identity *identity,
                                      struct group_settings *settings)
{
    trib_status status = take_number("group's size", options->size, identity->size, &settings->size);

    if (status != TRIB_OK)
        return status;
    if (settings->size < 1 || settings->size > LIMIT_RANKS)
        return error_set(TRIB_ERR_ARGUMENT, "%s is %u; a group has 1 to %d ranks",
                         options->size < 0 ? identity->size : "the group's size", settings->size,
                         LIMIT_RANKS);
    if (settings->size == 1 && options->rank == -1 && !text_from_environment(identity->rank))
        return TRIB_OK;
    status = take_number("rank", options->rank, identity->rank, &settings->rank);
    if (status == TRIB_OK && settings->rank >= settings->size)
        return error_set(TRIB_ERR_ARGUMENT, "%s is %u; the ranks of a group of %u are 0 to %u",
                         options->rank < 0 ? identity->rank : "the rank", settings->rank, settings->size,
                         settings->size - 1);
    return status;
}

/* A launcher that numbers the ranks also starts a job of its own, below TRIB_JOB if that is set. */
static trib_status take_job(const char *option, const struct identity *identity, char job[LIMIT_NAME + 1])
{
    const char *outer = text_from_environment("TRIB_JOB");

    if (option)
        return *option ? take_name("the job's name", option, job) : TRIB_OK;

    trib_status status = outer ? take_name("TRIB_JOB", outer, job) : TRIB_OK;
    if (status != TRIB_OK || !identity->launcher || (outer && !identity->ranked_by_launcher))
        return status;
    if (launcher_job(identity->launcher, outer, job) || outer)
        return TRIB_OK;
    return error_set(TRIB_ERR_ARGUMENT,
                     "cannot tell this run of %s from others: set TRIB_JOB to a name that only "
                     "its ranks share",
                     identity->launcher->name);
}

static trib_status take_group_name(const char *option, struct group_settings *settings)
{
    if (!option && !*settings->job)
        return error_set(TRIB_ERR_ARGUMENT,
                         "the group has neither a name nor a job: name it (trib --group NAME), "
                         "set TRIB_JOB, or start under torchrun, mpirun or srun");
    return take_name("the group's name", option ? option : "world", settings->name);
}

trib_status settings_for_group(const trib_group_options *options, struct group_settings *settings)
{
    trib_group_options own = TRIB_GROUP_OPTIONS_INIT;
    struct identity identity = find_identity();
    struct setting found[SETTING_COUNT];

    *settings = (struct group_settings){.join_timeout_ms = DEFAULT_JOIN_TIMEOUT_MS};
    trib_status status = settings_adopt("trib_group_options", options, &own, sizeof(own));

    if (status == TRIB_OK)
        status = settings_read(found);
    if (status == TRIB_OK)
        status = take_timeout("the join timeout", own.join_timeout_ms, &found[SETTING_JOIN_TIMEOUT],
                              &settings->join_timeout_ms);
    if (status == TRIB_OK)
        status = take_rank_and_size(&own, &identity, settings);
    if (status == TRIB_OK)
        status = take_job(own.job, &identity, settings->job);
    if (status == TRIB_OK)
        status = take_group_name(own.name, settings);
    return status;
}
