#include "client/cli/doctor/findings.h"

#include "client/cli/message.h"

#include <stdarg.h>

enum {
    MTU_MAX = 9000,
    ENOUGH_BUFFER = 1 << 20,
    ADVISED_BUFFER = 4 << 20,
};

static void print_rest(FILE *out, const char *format, va_list arguments)
{
    char text[2048];

    vsnprintf(text, sizeof(text), format, arguments);
    message_escape(out, text);
    fputc('\n', out);
}

void finding(FILE *out, enum verdict verdict, const char *topic, const char *format, ...)
{
    static const char *const words[] = {
        [VERDICT_OK] = "ok", [VERDICT_SLOW] = "slow", [VERDICT_FAILED] = "FAILED"};
    va_list arguments;

    fprintf(out, "%-8s%-11s", words[verdict], topic);
    va_start(arguments, format);
    print_rest(out, format, arguments);
    va_end(arguments);
}

void finding_fix(FILE *out, const char *format, ...)
{
    va_list arguments;

    fprintf(out, "%8s%-11s", "", "fix:");
    va_start(arguments, format);
    print_rest(out, format, arguments);
    va_end(arguments);
}

static uint32_t least(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static void judge_mtu(FILE *out, const struct observations *seen)
{
    const char *interface = *seen->interface ? seen->interface : "INTERFACE";
    uint32_t host = least(seen->info.host_mtu, MTU_MAX), port = least(seen->info.switch_mtu, MTU_MAX);
    bool lost_on_the_way = seen->info.mtu < least(host, port), uneven = host != port && !seen->loopback;

    finding(out, lost_on_the_way || uneven ? VERDICT_SLOW : VERDICT_OK, "mtu",
            "%u bytes crossed both ways; this host allows %u and the switch's port %u", seen->info.mtu,
            seen->info.host_mtu, seen->info.switch_mtu);
    if (lost_on_the_way)
        finding_fix(out,
                    "something between them drops larger packets: raise its MTU to %u, or run "
                    "\"ip link set %s mtu %u\"",
                    least(host, port), interface, seen->info.mtu);
    else if (uneven && host < port)
        finding_fix(out, "ip link set %s mtu %u", interface, port);
    else if (uneven)
        finding_fix(out, "set \"mtu = %u;\" for this host's port in tribd's file", host);
}

static void judge_buffers(FILE *out, const struct observations *seen)
{
    bool small = least(seen->info.receive_buffer, seen->info.send_buffer) < ENOUGH_BUFFER;

    finding(out, small ? VERDICT_SLOW : VERDICT_OK, "buffers",
            "the kernel granted %u bytes to receive and %u to send%s", seen->info.receive_buffer,
            seen->info.send_buffer, small ? ", which limits the data in flight" : "");
    if (small && seen->buffer_limited_by_user)
        finding_fix(out, "unset TRIB_SOCKET_BUFFER");
    else if (small)
        finding_fix(out, "sysctl -w net.core.rmem_max=%d net.core.wmem_max=%d", ADVISED_BUFFER,
                    ADVISED_BUFFER);
}

static void judge_bursts(FILE *out, const struct observations *seen)
{
    bool whole = seen->info.segmentation && seen->info.coalescing;

    finding(out, whole ? VERDICT_OK : VERDICT_SLOW, "bursts", "UDP_SEGMENT is %s and UDP_GRO is %s",
            seen->info.segmentation ? "on" : "off", seen->info.coalescing ? "on" : "off");
    if (!whole)
        finding_fix(out, seen->offload_disabled_by_user ? "unset TRIB_UDP_OFFLOAD"
                                                        : "use Linux 5.0 or later, with tx-checksumming on");
}

static void judge_offloads(FILE *out, const struct observations *seen)
{
    static const struct {
        const char *name, *word;
        bool receives;
    } offloads[OFFLOAD_COUNT] = {
#define X(name, request, word) {name, word, (request) == ETHTOOL_GGRO},
        OFFLOADS(X)
#undef X
    };

    for (size_t i = 0; i < OFFLOAD_COUNT; i++) {
        bool off = seen->offloads[i] == OFFLOAD_OFF;
        /* A veth hands over each burst whole, so there is nothing to coalesce. */
        bool harmless = off && offloads[i].receives && seen->veth;

        if (seen->offloads[i] == OFFLOAD_UNKNOWN) {
            finding(out, VERDICT_OK, "offloads", "%s could not be read, so it was not checked",
                    offloads[i].name);
            continue;
        }
        finding(out, off && !harmless ? VERDICT_SLOW : VERDICT_OK, "offloads", "%s has %s %s%s",
                seen->interface, offloads[i].name, off ? "off" : "on",
                harmless ? ", which a veth does not need" : "");
        if (off && !harmless)
            finding_fix(out, "ethtool -K %s %s on", seen->interface, offloads[i].word);
    }
}

void findings_print(FILE *out, const struct observations *seen)
{
    judge_mtu(out, seen);
    judge_buffers(out, seen);
    judge_bursts(out, seen);
    judge_offloads(out, seen);
}
