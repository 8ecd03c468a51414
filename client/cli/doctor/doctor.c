/* trib doctor: tries the path to the switch and looks at this host's end of it. It changes nothing. */
#include "client/cli/doctor/findings.h"
#include "client/cli/message.h"
#include "client/cli/perf/pattern.h"
#include "client/cli/status.h"
#include "client/cli/verbs.h"
#include "client/common/process.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    TRIAL_COUNT = 1 << 18, /* enough for whole bursts on every lane */
};

static void find_interface(struct observations *seen)
{
    const char *local = seen->info.local_address;
    struct ifaddrs *all;

    if (getifaddrs(&all) != 0)
        return;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        char text[INET_ADDRSTRLEN];

        if (!one->ifa_addr || one->ifa_addr->sa_family != AF_INET)
            continue;
        inet_ntop(AF_INET, &((const struct sockaddr_in *)one->ifa_addr)->sin_addr, text, sizeof(text));
        if (strlen(text) == strcspn(local, ":") && strncmp(text, local, strlen(text)) == 0) {
            /* An address may carry a label such as eth0:1. */
            snprintf(seen->interface, sizeof(seen->interface), "%.*s", (int)strcspn(one->ifa_name, ":"),
                     one->ifa_name);
            seen->loopback = one->ifa_flags & IFF_LOOPBACK;
        }
    }
    freeifaddrs(all);
}

static bool ask_ethtool(int fd, const char *interface, void *query)
{
    struct ifreq request = {.ifr_data = query};

    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", interface);
    return ioctl(fd, SIOCETHTOOL, &request) == 0;
}

static void read_offloads(struct observations *seen)
{
    static const uint32_t requests[OFFLOAD_COUNT] = {
#define X(name, request, word) request,
        OFFLOADS(X)
#undef X
    };
    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return;
    seen->veth = ask_ethtool(fd, seen->interface, &driver) && strcmp(driver.driver, "veth") == 0;
    for (size_t i = 0; i < OFFLOAD_COUNT; i++) {
        struct ethtool_value value = {.cmd = requests[i]};

        if (ask_ethtool(fd, seen->interface, &value))
            seen->offloads[i] = value.data ? OFFLOAD_ON : OFFLOAD_OFF;
    }
    close(fd);
}

/* Returns NULL, or what went wrong. Doctors on many hosts may run at once, so each has a group of its own. */
static const char *try_allreduce(trib_client *client, const char *local_address)
{
    static float input[TRIAL_COUNT], output[TRIAL_COUNT];
    static char fault[1024];
    const struct pattern pattern = {TRIB_F32, TRIB_SUM, sizeof(float), TRIAL_COUNT, 0, 1, 0};
    char name[64];
    trib_group_options options = {sizeof(options), .name = name, .job = "", .rank = 0, .size = 1};
    trib_group *group = NULL;

    snprintf(name, sizeof(name), "doctor-%s-%d", local_address, getpid());
    pattern_fill(&pattern, 0, input);

    bool joined = trib_group_join(client, &options, &group) == TRIB_OK;
    if (!joined || trib_allreduce(group, input, output, TRIAL_COUNT, TRIB_F32, TRIB_SUM) != TRIB_OK)
        snprintf(fault, sizeof(fault), "%s", trib_last_error());
    else if (pattern_first_wrong(&pattern, 0, output) < TRIAL_COUNT)
        snprintf(fault, sizeof(fault), "the result was wrong");
    if (joined)
        trib_group_leave(group);
    return *fault ? fault : NULL;
}

static void print_allreduce(const char *fault, const trib_client_info *info)
{
    if (fault) {
        finding(stdout, VERDICT_FAILED, "allreduce", "%s", fault);
        finding_fix(stdout,
                    "data uses the 16 UDP ports above the switch's own: let them through any firewall, and "
                    "see \"tribctl drop show\" and \"tribctl pool show\" on the switch");
        return;
    }

    /* A stray resend happens when a process is descheduled. */
    bool lossy = info->datagrams_resent * 10 > info->datagrams_sent;
    finding(stdout, lossy ? VERDICT_SLOW : VERDICT_OK, "allreduce",
            "%zu bytes came back exact; %" PRIu64 " of %" PRIu64 " datagrams were resent",
            TRIAL_COUNT * sizeof(float), info->datagrams_resent, info->datagrams_sent);
    if (lossy)
        finding_fix(stdout, "look for drops in \"tribctl drop show\" and \"ip -s link\", and for a busy CPU");
}

static int examine(trib_client *client)
{
    const char *offload = process_variable("TRIB_UDP_OFFLOAD");
    struct observations seen = {
        .info = TRIB_CLIENT_INFO_INIT,
        .buffer_limited_by_user = process_variable("TRIB_SOCKET_BUFFER") != NULL,
        .offload_disabled_by_user = offload && strcmp(offload, "0") == 0,
    };
    int status = exit_status_for(trib_client_get_info(client, &seen.info));

    if (status != EXIT_DONE)
        return status;
    finding(stdout, VERDICT_OK, "switch", "\"%s\" at %s answers %s in %u us", seen.info.switch_name,
            seen.info.switch_address, seen.info.local_address, seen.info.round_trip_us);
    finding(stdout, VERDICT_OK, "protection", "%s",
            seen.info.encrypted       ? "both ends proved the key, and traffic is encrypted"
            : seen.info.authenticated ? "both ends proved the key; traffic is in the clear"
                                      : "none: the switch is open");
    fflush(stdout);

    /* Only real traffic shows whether the kernel takes whole bursts, so the rest is judged after it. */
    const char *fault = try_allreduce(client, seen.info.local_address);
    trib_client_get_info(client, &seen.info);
    find_interface(&seen);
    read_offloads(&seen);
    findings_print(stdout, &seen);
    print_allreduce(fault, &seen.info);
    return fault ? EXIT_FAILED : EXIT_DONE;
}

int verb_doctor(const struct options *options)
{
    trib_client *client;
    trib_status connected = trib_connect(&options->client, &client);

    if (connected == TRIB_ERR_ARGUMENT)
        return exit_status_for(connected);
    if (connected != TRIB_OK) {
        finding(stdout, VERDICT_FAILED, "switch", "%s", trib_last_error());
        if (connected == TRIB_ERR_UNREACHABLE)
            finding_fix(stdout,
                        "check that tribd runs, that TRIB_SWITCH has the address and udp_port of its file, "
                        "that the address answers ping, and that no firewall drops UDP");
        else if (connected == TRIB_ERR_REFUSED)
            finding_fix(stdout, "check TRIB_TENANT and TRIB_KEY_FILE against \"tenants\", and "
                                "\"max_connections\", in tribd's file");
        return EXIT_FAILED;
    }

    int status = examine(client);
    trib_disconnect(client);
    return status;
}
