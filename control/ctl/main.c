/* tribctl: asks a running tribd over its control socket and prints the answer. */
#include "control/common/channel.h"
#include "control/common/options.h"
#include "control/ctl/display.h"
#include "control/ctl/state.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    TIMEOUT_S = 10
};

static const struct {
    const char *name;
    const char *summary;
} nouns[] = {
#define X(noun, summary) {#noun, summary},
    CHANNEL_NOUNS(X)
#undef X
};

struct command {
    bool json;
    const char *socket;
    const char *switch_name;
    const char *noun;
    bool reload;
    const char *backup, *directory; /* the file to write, or with a directory to restore */
    uint64_t skip;
    bool skip_given;
};

static void print_usage(FILE *stream)
{
    fputs("Usage: tribctl [--json] [--socket PATH] [--switch NAME] NOUN show\n"
          "       tribctl [--json] [--socket PATH] [--switch NAME] config reload\n"
          "       tribctl [--json] [--socket PATH] [--switch NAME] state backup FILE\n"
          "       tribctl [--json] [--skip N] state restore FILE DIRECTORY\n\n"
          "Shows the state of a running tribd, or copies its state directory to a new FILE.\n"
          "A reload applies all of tribd's changed file or none of it, and lists the changes.\n"
          "A restore needs no switch. It fills a new DIRECTORY, and moves every sequence and\n"
          "token forward, past what may have been issued since the backup.\n\nNouns:\n",
          stream);
    for (size_t i = 0; i < sizeof nouns / sizeof *nouns; i++)
        fprintf(stream, "  %-15s%s\n", nouns[i].name, nouns[i].summary);
    fputs("\nOptions:\n"
          "  --json         print an array of objects, with exact numbers\n"
          "  --socket PATH  the control socket. Default: $TRIB_CONTROL, else\n"
          "                 " CHANNEL_DEFAULT_PATH ", else that of your `tribd --local`\n"
          "  --switch NAME  use NAME.sock in that socket's folder\n"
          "  --skip N       move them N further, if large ranges or advances came after it\n"
          "  --help, --version\n",
          stream);
}

static bool take_state_verb(int count, char **words, struct command *command)
{
    bool restore = strcmp(words[1], "restore") == 0;

    if (!restore && strcmp(words[1], "backup") != 0)
        return complain("unknown verb \"%s\"; state has show, backup and restore", words[1]);
    if (count != 3 + restore || !*words[2] || !*words[count - 1])
        return complain("usage: tribctl state %s", restore ? "restore FILE DIRECTORY" : "backup FILE");
    command->backup = words[2];
    command->directory = restore ? words[3] : NULL;
    return true;
}

static bool take_skip(const char *text, struct command *command)
{
    char *end;

    errno = 0;
    command->skip = strtoull(text, &end, 10);
    command->skip_given = true;
    return (isdigit((unsigned char)*text) && !*end && !errno) ||
           complain("--skip \"%s\": give a whole number below 2^64", text);
}

static bool take_words(int count, char **words, struct command *command)
{
    struct suggestion suggestion = {.written = words[0]};
    bool known = false;

    for (size_t i = 0; i < sizeof nouns / sizeof *nouns; i++) {
        suggestion_offer(&suggestion, nouns[i].name);
        known |= strcmp(nouns[i].name, words[0]) == 0;
    }
    if (strcmp(words[0], "reload") == 0)
        return complain("the noun comes first: tribctl config reload");
    if (!known && count > 1 && strcmp(words[0], "show") == 0)
        return complain("the noun comes first: tribctl %s show", words[1]);
    if (!known)
        return complain("unknown noun \"%s\"; %s", words[0], suggestion_text(&suggestion).text);
    if (count < 2)
        return complain("a verb is missing: tribctl %s show", words[0]);
    if (strcmp(words[1], "show") != 0 && strcmp(words[0], "state") == 0)
        return take_state_verb(count, words, command);
    bool config = strcmp(words[0], "config") == 0;
    command->reload = config && strcmp(words[1], "reload") == 0;
    if (strcmp(words[1], "show") != 0 && !command->reload)
        return complain("unknown verb \"%s\"; try: tribctl %s show%s", words[1], words[0],
                        config ? ", or tribctl config reload" : "");
    if (count > 2)
        return complain("unexpected \"%s\": `%s %s` takes no arguments", words[2], words[0], words[1]);
    return true;
}

/* The exit status, or -1 to go on. */
static int parse_command(int argc, char **argv, struct command *command)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"socket", required_argument, NULL, 's'},
        {"switch", required_argument, NULL, 'w'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {"skip", required_argument, NULL, 'k'},
        {0},
    };

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        switch (option) {
        case 'j':
            command->json = true;
            break;
        case 's':
            command->socket = optarg;
            break;
        case 'w':
            command->switch_name = optarg;
            break;
        case 'k':
            if (!take_skip(optarg, command))
                return EXIT_USAGE;
            break;
        case 'h':
            print_usage(stdout);
            return EXIT_SUCCESS;
        case 'V':
            puts("tribctl " TRIB_BUILD_VERSION);
            return EXIT_SUCCESS;
        default:
            options_complain(option, argv, options);
            return EXIT_USAGE;
        }
    }
    if (optind == argc) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    command->noun = argv[optind];
    bool good = take_words(argc - optind, argv + optind, command) &&
                (!command->skip_given || command->directory || complain("--skip goes with `state restore`"));
    return good ? -1 : EXIT_USAGE;
}

static struct phrase beside(const char *socket, const char *switch_name)
{
    const char *slash = strrchr(socket, '/');
    struct phrase path = {""};

    if (switch_name)
        phrase_add(&path, "%.*s%s.sock", slash ? (int)(slash + 1 - socket) : 0, socket, switch_name);
    else
        phrase_add(&path, "%s", socket);
    return path;
}

/* Leaves in `path` the socket that was reached, or the one to blame. */
static int find_switch(const struct command *command, struct phrase *path)
{
    const char *named = command->socket ? command->socket : getenv("TRIB_CONTROL");
    bool chosen = command->socket || (named && *named);

    *path = beside(chosen ? named : CHANNEL_DEFAULT_PATH, command->switch_name);
    int fd = channel_connect(path->text, TIMEOUT_S * 1000);
    if (fd >= 0 || chosen)
        return fd;

    int cause = errno;
    struct phrase local = channel_local_folder();
    if (channel_folder_is_private(local.text)) {
        phrase_add(&local, "/%s.sock", command->switch_name ? command->switch_name : CHANNEL_LOCAL_NAME);
        fd = channel_connect(local.text, TIMEOUT_S * 1000);
    }
    if (fd >= 0)
        *path = local;
    errno = cause;
    return fd;
}

static void explain_failure(const char *path, int cause)
{
    if (cause == ENOENT)
        complain("no switch is running at %s; start tribd, or name its socket with --socket or TRIB_CONTROL",
                 path);
    else if (cause == ECONNREFUSED)
        complain("no switch is running at %s: nothing listens there; start tribd again", path);
    else if (cause == EACCES || cause == EPERM)
        complain("%s: permission denied; run tribctl as the user who started tribd, or as root", path);
    else if (cause == EAGAIN)
        complain("the switch at %s did not answer within %d s; is tribd stopped?", path, TIMEOUT_S);
    else if (cause == EPROTO || cause == ECONNRESET || cause == EPIPE)
        complain("%s gave no complete answer; tribd has ended, or this is another program's socket", path);
    else
        complain("cannot reach the switch at %s: %s", path, strerror(cause));
}

static void print_rows(const struct command *command, const json_t *rows)
{
    if (command->json) {
        json_dumpf(rows, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
        putchar('\n');
    } else if (!json_array_size(rows) && command->reload) {
        complain("nothing has changed");
    } else if (!json_array_size(rows)) {
        complain("no %s entries", command->noun);
    } else if (strcmp(command->noun, "switch") == 0 || strcmp(command->noun, "state") == 0) {
        display_record(stdout, json_array_get(rows, 0));
    } else {
        display_table(stdout, rows);
    }
}

static int report(const struct command *command, json_t *rows)
{
    if (!rows)
        return EXIT_FAILURE;
    print_rows(command, rows);
    json_decref(rows);
    return EXIT_SUCCESS;
}

static int run(const struct command *command)
{
    struct phrase path;

    if (command->directory)
        return report(command, state_restore(command->backup, command->directory, command->skip));
    int fd = find_switch(command, &path);
    json_t *reply = fd < 0 ? NULL : channel_ask(fd, command->noun, command->reload ? "reload" : "show");
    const char *refusal = json_string_value(json_object_get(reply, "error"));
    int status = reply && !refusal ? EXIT_SUCCESS : EXIT_FAILURE;

    if (!reply)
        explain_failure(path.text, errno);
    else if (refusal && command->reload)
        complain("%s", refusal);
    else if (refusal)
        complain("the switch at %s refused: %s", path.text, refusal);
    else if (command->backup)
        status = report(command, state_backup(json_object_get(reply, "result"), command->backup));
    else
        print_rows(command, json_object_get(reply, "result"));
    json_decref(reply);
    if (fd >= 0)
        close(fd);
    return status;
}

int main(int argc, char **argv)
{
    struct command command = {0};

    setvbuf(stderr, NULL, _IOLBF, 0);
    int status = parse_command(argc, argv, &command);
    return finish_output(status < 0 ? run(&command) : status);
}
