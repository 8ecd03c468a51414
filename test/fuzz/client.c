/* Fuzz targets for what users give libtrib, the trib command and the MPI library. */
#include "client/cli/combine/format.h"
#include "client/cli/message.h"
#include "client/cli/numbers/input.h"
#include "client/cli/numbers/number.h"
#include "client/cli/options.h"
#include "client/cli/values.h"
#include "client/lib/operator.h"
#include "client/lib/settings/settings.h"
#include "client/mpi/policy.h"
#include "test/fuzz/listing.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WORDS_MAX = 40
};

/* The linker sends these calls here, so that no input makes the program ask a name server or read a file. */
int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **found);
bool __wrap_shared_key_read(struct shared_key *key, const char *path, struct failure *why);
bool __real_shared_key_read(struct shared_key *key, const char *path, struct failure *why);

int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **found)
{
    (void)host, (void)service, (void)hints, (void)found;
    return EAI_NONAME;
}

bool __wrap_shared_key_read(struct shared_key *key, const char *path, struct failure *why)
{
    (void)path, (void)why;
    *key = (struct shared_key){.present = true};
    return true;
}

/* No input loads code either. The operator "pairs" takes two doubles, and there is no other. */
trib_status trib_op_load(const char *source, trib_op *op)
{
    loaded_ops[0].info = (trib_op_info){"pairs", 1, TRIB_F64, TRIB_F64, 16, 16, 16, NULL};
    loaded_op_count = 1;
    *op = TRIB_OP_FIRST_LOADED;
    return strcmp(source, "pairs") == 0 ? TRIB_OK : TRIB_ERR_ARGUMENT;
}

/* Each line is a word, and a NULL follows the last. Returns the block to free. */
static char *split(const uint8_t *data, size_t size, char *words[WORDS_MAX + 1])
{
    char *text = fuzz_copy(data, size, size + 1), *rest = text;

    for (unsigned i = 0; i < WORDS_MAX; i++)
        words[i] = strsep(&rest, "\n");
    words[WORDS_MAX] = NULL;
    return text;
}

static void read_settings(void)
{
    struct client_settings client;
    struct group_settings group;

    if (settings_for_client(NULL, &client) == TRIB_OK)
        fuzz_require(client.udp_port && client.timeout_ms && *client.tenant, "accepted settings are usable");
    if (settings_for_group(NULL, &group) == TRIB_OK)
        fuzz_require(group.rank < group.size && group.size <= LIMIT_RANKS,
                     "an accepted rank is in its group");
}

static void fuzz_client_file(const uint8_t *data, size_t size)
{
    setenv("TRIB_CONFIG", fuzz_file(data, size), 1);
    read_settings();
}

/* Each line is NAME=value. The C library would keep a copy of every value that setenv() was ever given. */
static void fuzz_environment(const uint8_t *data, size_t size)
{
    char *words[1 + WORDS_MAX + 1] = {"TRIB_CONFIG=/dev/null"}, **own = environ;
    char *text = split(data, size, words + 1), error[256];
    struct policy policy;

    environ = words;
    read_settings();
    if (policy_read(&policy, error, sizeof error))
        policy_decide(&policy, size % KIND_COUNT, 4, size);
    environ = own;
    free(text);
}

static void fuzz_key_file(const uint8_t *data, size_t size)
{
    struct shared_key key;
    struct failure why;

    if (__real_shared_key_read(&key, fuzz_file(data, size), &why))
        fuzz_require(size / 2 >= KEY_SIZE, "a key has all its digits");
}

/* The first byte picks the type. */
static void fuzz_numbers(const uint8_t *data, size_t size)
{
    struct numbers numbers = {.type = size ? 1 + data[0] % TRIB_BF16 : TRIB_I32};
    char text[NUMBER_TEXT_BYTES], again[NUMBER_TEXT_BYTES], element[sizeof(uint64_t)];

    input_read(fuzz_file(data + (size > 0), size - (size > 0)), &numbers);
    for (size_t i = 0; i < numbers.count; i++) {
        number_format(numbers.type, numbers.values + i * trib_type_size(numbers.type), text);
        fuzz_require(number_parse(numbers.type, text, element) == NUMBER_OK, "a printed number can be read");
        number_format(numbers.type, element, again);
        fuzz_require(strcmp(text, again) == 0, "a printed number reads back as itself");
    }
    free(numbers.values);
}

/* The first two lines are --op and --type, and the rest is the file. */
static void fuzz_records(const uint8_t *data, size_t size)
{
    static struct lines lines;
    char *text = fuzz_copy(data, size, size + 1), *rest = text, *line;
    const char *ops = strsep(&rest, "\n"), *types = strsep(&rest, "\n");
    trib_value values[FORMAT_VALUES_MAX];
    struct format format = {0};
    trib_record record;

    memset(&lines, 0, offsetof(struct lines, text));
    if (rest && format_choose(&format, *ops ? ops : NULL, *types ? types : NULL) == EXIT_DONE &&
        reader_open(&lines.reader, fuzz_file(data + (rest - text), size - (rest - text))) == EXIT_DONE) {
        while (lines_next(&lines, &line) == EXIT_DONE && line &&
               format_read(&format, &lines, line, &record, values) == EXIT_DONE)
            format_print(&format, &record);
    }
    reader_close(&lines.reader);
    free(text);
}

static int take_options(const struct options *options)
{
    size_t counts[4];

    if (options->counts)
        values_counts(options->counts, counts, COUNT(counts));
    for (size_t i = 0; i < options->operand_count; i++)
        values_number(options->operands[i], &(uint64_t){0});
    return EXIT_DONE;
}

/* The first two bytes pick the sets of options, and each line after them is a word. */
static void fuzz_options(const uint8_t *data, size_t size)
{
    char *words[WORDS_MAX + 1];

    if (size < 2)
        return;
    char *text = split(data + 2, size - 2, words);
    options_run(&(struct verb){"verb", "OPERAND", "", data[0] | data[1] << 8, TRIB_F32, take_options,
                               .more_operands = MAX_OPERANDS - 1, .collective = COLLECTIVE_ALLREDUCE},
                words);
    free(text);
}

const struct target targets[] = {{"client-file", fuzz_client_file}, {"environment", fuzz_environment},
                                 {"key-file", fuzz_key_file},       {"numbers", fuzz_numbers},
                                 {"records", fuzz_records},         {"options", fuzz_options},
                                 {"listing", fuzz_listing},         {0}};
