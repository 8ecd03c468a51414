/* tribd: the switch. */
#include "control/common/options.h"
#include "control/config/draft.h"
#include "control/daemon/daemon.h"
#include "control/daemon/local.h"
#include "control/daemon/programs.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "Usage: tribd -c FILE [--check]\n"
    "       tribd --init\n"
    "       tribd --local [--workers N] [--pool SIZE] [--port P] [--state DIR] [--http P]\n"
    "                     [-- CMD [ARG...]]\n\n"
    "A software switch that computes on the traffic passing through it.\n\n"
    "  -c, --config FILE  run the switch that FILE describes, until SIGTERM or SIGINT.\n"
    "                     SIGHUP reloads FILE\n"
    "  --check            only check FILE, and this machine against it\n"
    "  --init             print a configuration for this machine's NICs, cores and NUMA nodes\n"
    "  --local            run on 127.0.0.1, with no file or privileges. With CMD: run CMD with\n"
    "                     TRIB_SWITCH, TRIB_JOB and TRIB_CONTROL set, and return its status\n"
    "  --workers N        worker threads (default 1)\n"
    "  --pool SIZE        memory for the engines (default 256M)\n"
    "  --port P           the first of 1 + N UDP ports (default 7640; with CMD, any that are free)\n"
    "  --state DIR        where sequences and durable keys are kept (default\n"
    "                     ~/.local/state/tributary/local-P; with CMD, a folder that ends with it)\n"
    "  --http P           serve the page and the metrics on 127.0.0.1:P; with 0, on any free port\n"
    "  --program 'FILE [KEY=VALUE...]'\n"
    "                     load a program, by its path or installed name; repeatable\n"
    "  --verbose          show the EAL's arguments and DPDK's log\n"
    "  --help, --version\n";

struct request {
    const char *file;
    bool check, init, local, verbose, port_given;
    const char *local_option; /* the last that was given of those that need --local */
    char **command;
};

static bool parse_number(const char *option, const char *text, unsigned max, unsigned *number)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);

    if (!isdigit((unsigned char)*text) || *end || value < 1 || value > max)
        return complain("%s \"%s\": give a whole number from 1 to %u", option, text, max);
    *number = (unsigned)value;
    return true;
}

static bool parse_pool(const char *text, size_t *pool_bytes)
{
    uint64_t bytes;

    if (!text_parse_size(text, &bytes) || bytes < CONF_POOL_MIN || bytes > CONF_POOL_MAX)
        return complain("--pool \"%s\": give a size from %s to %s, such as 256M", text,
                        text_size(CONF_POOL_MIN).text, text_size(CONF_POOL_MAX).text);
    *pool_bytes = bytes;
    return true;
}

static bool take_option(int option, struct request *request, struct conf *conf)
{
    switch (option) {
    case 'c':
        if (request->file)
            return complain("-c is given twice; a switch has one file");
        request->file = optarg;
        return true;
    case 'w':
        request->local_option = "--workers";
        return parse_number("--workers", optarg, DATAPLANE_WORKERS, &conf->unpinned_workers);
    case 'm':
        request->local_option = "--pool";
        return parse_pool(optarg, &conf->pool_bytes);
    case 's':
        request->local_option = "--state";
        if (!*optarg || strlen(optarg) > CONF_PATH_MAX)
            return complain("--state: give a directory's path of 1 to %d bytes", CONF_PATH_MAX);
        snprintf(conf->state_directory, sizeof conf->state_directory, "%s", optarg);
        return true;
    case 'P':
        request->local_option = "--program";
        return daemon_program_option(conf, optarg);
    case 'p':
        request->local_option = "--port";
        request->port_given = true;
        return parse_number("--port", optarg, CONF_UDP_PORT_MAX, &conf->udp_port);
    case 't':
        request->local_option = "--http";
        conf->http.any_port = strcmp(optarg, "0") == 0;
        conf->http.port = 0;
        return conf->http.any_port || parse_number("--http", optarg, UINT16_MAX, &conf->http.port);
    default:
        request->check |= option == 'k';
        request->init |= option == 'i';
        request->local |= option == 'l';
        request->verbose |= option == 'v';
        return true;
    }
}

static bool check_request(const struct request *request)
{
    if (request->init)
        return !(request->file || request->local || request->check || request->local_option ||
                 request->command) ||
               complain("--init stands alone and prints to stdout: tribd --init > FILE");
    if (request->command && !request->local)
        return complain("unexpected \"%s\": a file follows -c, and a command needs --local",
                        request->command[0]);
    if (!request->file == !request->local)
        return complain("give either -c FILE or --local; see tribd --help");
    if (request->local && request->check)
        return complain("--check needs -c FILE");
    if (request->file && request->local_option)
        return complain("%s goes with --local; with -c, the file holds every setting", request->local_option);
    return true;
}

/* The exit status, or -1 to go on. */
static int parse_request(int argc, char **argv, struct request *request, struct conf *conf)
{
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'},  {"check", no_argument, NULL, 'k'},
        {"init", no_argument, NULL, 'i'},          {"local", no_argument, NULL, 'l'},
        {"workers", required_argument, NULL, 'w'}, {"pool", required_argument, NULL, 'm'},
        {"port", required_argument, NULL, 'p'},    {"verbose", no_argument, NULL, 'v'},
        {"help", no_argument, NULL, 'h'},          {"version", no_argument, NULL, 'V'},
        {"state", required_argument, NULL, 's'},   {"program", required_argument, NULL, 'P'},
        {"http", required_argument, NULL, 't'},    {0},
    };

    for (int option; (option = getopt_long(argc, argv, "+:c:h", options, NULL)) != -1;) {
        if (option == 'h' || option == 'V') {
            fputs(option == 'h' ? usage : "tribd " TRIB_BUILD_VERSION "\n", stdout);
            return finish_output(EXIT_SUCCESS);
        }
        if (option == '?' || option == ':') {
            options_complain(option, argv, options);
            return EXIT_USAGE;
        }
        if (!take_option(option, request, conf))
            return EXIT_USAGE;
    }
    if (argc == 1) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    /* An empty "$COMMAND" in a script must not become a switch that never ends. */
    if (optind == argc && strcmp(argv[argc - 1], "--") == 0) {
        complain("a command is missing after --");
        return EXIT_USAGE;
    }
    request->command = optind < argc ? argv + optind : NULL;
    return check_request(request) ? -1 : EXIT_USAGE;
}

static int run_file(const struct request *request, struct conf *conf)
{
    if (!conf_load(conf, request->file) || !conf_load_keys(conf)) {
        complain("%s", conf->error);
        return EXIT_FAILURE;
    }
    if (!request->check)
        return daemon_run(conf, &(struct role){.verbose = request->verbose}) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (!daemon_check(conf))
        return EXIT_FAILURE;
    text_write(stdout, request->file);
    puts(": ok");
    return finish_output(EXIT_SUCCESS);
}

static int print_draft(void)
{
    struct inventory inventory;
    bool good = draft_inspect(&inventory) ||
                complain("cannot list this machine's interfaces and routes: %s", strerror(errno));

    if (good && !draft_write(stdout, &inventory))
        complain("warning: no NIC is free to be a port; the comments say why");
    free(inventory.nics.all);
    return finish_output(good ? EXIT_SUCCESS : EXIT_FAILURE);
}

static int run(const struct request *request, struct conf *conf)
{
    if (request->init)
        return print_draft();
    if (request->file)
        return run_file(request, conf);
    if (!request->command)
        return local_serve(conf, request->verbose);
    if (!request->port_given)
        conf->udp_port = 0;
    return local_run_command(conf, request->command, request->verbose);
}

/* Otherwise a socket could take a closed stream's number, and receive the log. */
static void occupy_closed_streams(void)
{
    int fd;

    do
        fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

int main(int argc, char **argv)
{
    struct request request = {0};
    struct conf *conf = conf_create();

    occupy_closed_streams();
    /* Whole lines, since several switches may share one log. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (!conf) {
        complain("out of memory");
        return EXIT_FAILURE;
    }
    int status = parse_request(argc, argv, &request, conf);
    if (status < 0)
        status = run(&request, conf);
    conf_destroy(conf);
    return status;
}
