/* `tribctl capture`: reads the switch's rings and writes pcapng. control/common/capture.h has the exchange.
 */
#include "control/common/capture.h"

#include "control/common/channel.h"
#include "control/common/row.h"
#include "control/ctl/ctl.h"
#include "control/ctl/pcapng.h"
#include "dataplane/clocks.h"
#include "dataplane/mirror/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    POLL_MS = 5,
    PATIENCE_S = 5, /* after a signal, with a reader or a switch that does nothing */
};

struct capture {
    const json_t *arguments;
    char filter[CHANNEL_REQUEST_MAX / 2];
    json_t *ports;
    unsigned interfaces[DATAPLANE_PORTS]; /* by port number */
    struct mirror_memory memory;

    const char *path; /* NULL for stdout */
    int output;
    off_t written;
    int write_error;

    uint64_t packets, wanted;
    uint64_t lost[DATAPLANE_PORTS]; /* before the packets that were read */
    bool switch_stopped;
    struct pcapng blocks;
};

static int link_fd = -1;
static volatile sig_atomic_t asked_to_end, out_of_patience;

static void on_signal(int number)
{
    int cause = errno;

    if (number == SIGALRM)
        out_of_patience = true;
    if (number == SIGALRM || !asked_to_end)
        alarm(PATIENCE_S);
    asked_to_end = true;
    shutdown(link_fd, SHUT_WR);
    errno = cause;
}

/* Without SA_RESTART, so that they cut a blocked write short. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGALRM};
    struct sigaction action = {.sa_handler = on_signal};

    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &action, NULL);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static bool join_filter(struct capture *capture)
{
    const json_t *words = json_object_get(capture->arguments, "filter");
    size_t length = 0;

    for (size_t i = 0; i < json_array_size(words); i++) {
        length += (size_t)snprintf(capture->filter + length, sizeof capture->filter - length, "%s%s",
                                   i ? " " : "", json_string_value(json_array_get(words, i)));
        if (length >= sizeof capture->filter)
            return complain("the filter is longer than %zu bytes; shorten it", sizeof capture->filter - 1);
    }
    return true;
}

/* libpcap asks Linux for a packet's direction or interface by loads from negative offsets. Anywhere else such
 * a filter would silently match nothing. */
static bool needs_kernel(const struct bpf_program *program)
{
    for (const struct bpf_insn *each = program->bf_insns; each < program->bf_insns + program->bf_len; each++)
        if (BPF_CLASS(each->code) == BPF_LD && BPF_MODE(each->code) == BPF_ABS && each->k > INT32_MAX)
            return true;
    return false;
}

/* Here and not in tribd, since a host's name in it has to be looked up. */
static bool send_filter(const char *text)
{
    pcap_t *compiler = pcap_open_dead(DLT_EN10MB, MIRROR_SNAP_MAX);
    struct bpf_program program = {0};
    bool good = false;

    if (!compiler)
        return complain("out of memory");
    if (pcap_compile(compiler, &program, text, 1, PCAP_NETMASK_UNKNOWN) != 0)
        complain("filter \"%.200s\": %s; see man pcap-filter, and name a file with -w", text,
                 pcap_geterr(compiler));
    else if (needs_kernel(&program))
        complain("a filter cannot use inbound, outbound or ifindex; give --direction or --port");
    else if (program.bf_len > MIRROR_FILTER_MAX)
        complain("the filter needs %u instructions, and the limit is %d; simplify it", program.bf_len,
                 MIRROR_FILTER_MAX);
    else
        good = send(link_fd, program.bf_insns, program.bf_len * sizeof *program.bf_insns, 0) >= 0 ||
               complain("cannot send the filter: %s", strerror(errno));
    pcap_freecode(&program);
    pcap_close(compiler);
    return good;
}

static bool map_rings(struct capture *capture)
{
    struct capture_offer offer;
    int fd = -1;

    if (channel_read(link_fd, &offer, sizeof offer, &fd) != sizeof offer || fd < 0 ||
        offer.layout != CAPTURE_LAYOUT)
        return complain(
            "the switch gave no packets that this tribctl can read; use the one that came with tribd");

    void *start =
        mmap(NULL, mirror_size(offer.capacity, offer.rings), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        complain("cannot map the switch's copies of packets: %s", strerror(errno));
    else
        capture->memory = (struct mirror_memory){start, offer.capacity, offer.rings};
    close(fd);
    return start != MAP_FAILED;
}

static bool start(struct capture *capture, const struct invocation *invocation)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return complain("cannot make a socket: %s", strerror(errno));
    link_fd = pair[0];
    if (join_filter(capture) && (!*capture->filter || send_filter(capture->filter))) {
        json_t *arguments = json_copy(invocation->arguments);

        json_object_del(arguments, "write"); /* whose name need not be UTF-8 */
        capture->ports =
            ctl_ask(invocation, &(struct question){"capture", "", arguments, &pair[1], NULL}, NULL);
        json_decref(arguments);
    }
    close(pair[1]);
    return capture->ports && map_rings(capture);
}

/* A file that could not take a block is cut back to the one before. */
static bool flush(struct capture *capture)
{
    struct pcapng *blocks = &capture->blocks;

    for (size_t at = 0; at < blocks->length && !capture->write_error;) {
        ssize_t length = write(capture->output, blocks->bytes + at, blocks->length - at);

        if (length >= 0)
            at += (size_t)length;
        else if (errno == EAGAIN && poll(&(struct pollfd){capture->output, POLLOUT, 0}, 1, -1) > 0)
            continue;
        else if (errno != EINTR || out_of_patience)
            capture->write_error = errno;
    }
    if (!capture->write_error)
        capture->written += (off_t)blocks->length;
    else if (capture->path && ftruncate(capture->output, capture->written) != 0)
        capture->written = 0;
    blocks->length = 0;
    return !capture->write_error;
}

static unsigned number_of(const struct capture *capture, size_t interface)
{
    return (unsigned)integer_in(json_array_get(capture->ports, interface), "number") % DATAPLANE_PORTS;
}

/* Only once the switch has agreed, so that a slip leaves an earlier file alone. */
static bool open_output(struct capture *capture)
{
    struct phrase names = {""};

    catch_signals();
    capture->output =
        capture->path ? open(capture->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : STDOUT_FILENO;
    if (capture->output < 0)
        return complain("cannot write %s: %s; choose another file", capture->path, strerror(errno));
    pcapng_section(&capture->blocks, "tribctl " TRIB_BUILD_VERSION);
    for (size_t i = 0; i < json_array_size(capture->ports); i++) {
        const json_t *row = json_array_get(capture->ports, i);
        struct phrase description =
            phrase_of("%s of %s (%s)", text_in(row, "port"), text_in(row, "switch"), text_in(row, "kind"));

        capture->interfaces[number_of(capture, i)] = (unsigned)i;
        pcapng_interface(&capture->blocks,
                         &(struct pcapng_interface){
                             text_in(row, "port"), description.text, capture->filter,
                             (unsigned)argument_number(capture->arguments, "snaplen", MIRROR_SNAP_MAX)});
        flush(capture);
        phrase_list(&names, text_in(row, "port"));
    }
    complain("capturing on %s", names.text);
    return true;
}

/* Until the rings are empty. False if no more is wanted. */
static bool drain(struct capture *capture)
{
    struct mirror_ring *ring = NULL;

    while (capture->packets < capture->wanted) {
        const struct mirror_record *record = mirror_oldest(&capture->memory, &ring);

        if (!record)
            return flush(capture);
        pcapng_packet(&capture->blocks, capture->interfaces[record->port], record);
        capture->lost[record->port] += record->lost;
        capture->packets++;
        mirror_release(ring, record);
        if (pcapng_is_full(&capture->blocks) && !flush(capture))
            break;
    }
    return false;
}

static void follow(struct capture *capture)
{
    for (bool over = false; drain(capture) && !over;) {
        char last;

        over = out_of_patience;
        if (poll(&(struct pollfd){link_fd, POLLIN, 0}, 1, POLL_MS) > 0) {
            over = true;
            capture->switch_stopped = recv(link_fd, &last, 1, MSG_DONTWAIT) != 1;
        }
    }
    shutdown(link_fd, SHUT_WR);
}

/* Returns the number of lost packets. Those after the last one that was wanted are no loss. */
static uint64_t close_output(struct capture *capture)
{
    uint64_t now = clock_wall(), all = 0;

    flush(capture);
    for (size_t i = 0; i < json_array_size(capture->ports); i++) {
        unsigned port = number_of(capture, i);
        uint64_t lost = capture->packets == capture->wanted ? capture->lost[port]
                                                            : mirror_totals(&capture->memory, port).lost;

        pcapng_statistics(&capture->blocks, (unsigned)i, now, lost);
        all += lost;
    }
    flush(capture);
    if (capture->path && close(capture->output) != 0 && !capture->write_error)
        capture->write_error = errno;
    return all;
}

static int report(const struct capture *capture, const struct invocation *invocation, uint64_t lost)
{
    const char *name = capture->path ? capture->path : "standard output";

    if (capture->write_error == EINTR)
        return !complain("gave up on %s, which is not being read", name);
    if (capture->write_error && capture->write_error != EPIPE) /* a reader that has had enough is no fault */
        return !complain("cannot write %s: %s; the capture ends early", name, strerror(capture->write_error));
    complain("%" PRIu64 " packet%s captured, %" PRIu64 " lost%s", capture->packets,
             capture->packets == 1 ? "" : "s", lost,
             lost ? " because they came faster than they were written; use a filter, --port or --snaplen"
                  : "");
    if (invocation->json && capture->path)
        ctl_print(invocation, json_pack("[{so sI sI}]", "file", text_json(capture->path), "packets",
                                        (json_int_t)capture->packets, "lost", (json_int_t)lost));
    if (capture->switch_stopped)
        return !complain("the switch has stopped, which ended the capture");
    return EXIT_SUCCESS;
}

int ctl_capture(const struct invocation *invocation)
{
    static struct capture capture;
    const char *path = argument_text(invocation->arguments, "write");
    int status = EXIT_FAILURE;

    capture.arguments = invocation->arguments;
    capture.path = path && strcmp(path, "-") != 0 ? path : NULL;
    capture.wanted = (uint64_t)argument_number(invocation->arguments, "count", INT64_MAX);
    if (!capture.path && isatty(STDOUT_FILENO)) {
        complain("pcapng is not for a terminal; give -w FILE, or pipe it into `tshark -r -`");
        return EXIT_USAGE;
    }
    if (start(&capture, invocation) && open_output(&capture)) {
        follow(&capture);
        status = report(&capture, invocation, close_output(&capture));
    }
    json_decref(capture.ports);
    return status;
}
