/* One rank, steered by jobs.py. It reads a command a line and answers each with "STATUS TEXT".
 * It computes nothing: inputs and expected results are patterns from files, repeated to fill a buffer. */
#include <err.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <trib.h>

enum {
    WRONG = -1, /* beside the values of trib_status */
    GUARD = 64,
    FILLER = 0xa5,
};

struct pattern {
    unsigned char *bytes;
    size_t size;
};

struct call {
    trib_type type;
    trib_op op;
    size_t count, bytes, phase, shift;
    bool in_place;
    struct pattern given, expected;
    unsigned char *input, *output;
};

static trib_client *client;
static trib_group *group;
static trib_request *request;
static struct call call;
static char remark[1024];

static const char *word(void)
{
    const char *text = strtok(NULL, "\t\n");

    if (!text)
        errx(2, "the command lacks an argument");
    return text;
}

static size_t number(void)
{
    return strtoull(word(), NULL, 10);
}

static void *allocate(size_t size)
{
    void *memory = malloc(size);

    if (!memory)
        err(1, "cannot allocate %zu bytes", size);
    return memory;
}

static void load(struct pattern *pattern, const char *path)
{
    FILE *file = fopen(path, "rb");
    struct stat about;

    if (!file || fstat(fileno(file), &about) != 0)
        err(1, "%s", path);
    free(pattern->bytes);
    *pattern = (struct pattern){allocate(about.st_size), about.st_size};
    if (fread(pattern->bytes, pattern->size, 1, file) != 1)
        errx(1, "%s: cannot read it", path);
    fclose(file);
}

static void read_call(void)
{
    call.type = (trib_type)number();
    call.op = (trib_op)number();
    call.count = number();
    call.bytes = call.count * trib_type_size(call.type);
    call.phase = number();
    call.shift = number();
    call.in_place = number();
    load(&call.given, word());
    load(&call.expected, word());
}

/* The part of the repeated pattern that belongs at this offset of a buffer. */
static struct pattern piece_at(const struct pattern *pattern, size_t offset)
{
    size_t from = (call.phase * trib_type_size(call.type) + offset) % pattern->size;
    size_t size = pattern->size - from, left = call.bytes - offset;

    return (struct pattern){pattern->bytes + from, size < left ? size : left};
}

static unsigned char *new_buffer(void)
{
    unsigned char *buffer = allocate(GUARD + call.shift + call.bytes + GUARD);

    buffer += GUARD + call.shift;
    memset(buffer - GUARD, FILLER, GUARD);
    memset(buffer + call.bytes, FILLER, GUARD);
    return buffer;
}

/* Spoils it first, so that a replay from a buffer that the call has given back shows. */
static void free_buffer(unsigned char *buffer)
{
    explicit_bzero(buffer, call.bytes);
    free(buffer - call.shift - GUARD);
}

static void prepare(void)
{
    call.input = new_buffer();
    call.output = call.in_place ? call.input : new_buffer();
    for (size_t offset = 0; offset < call.bytes;) {
        struct pattern piece = piece_at(&call.given, offset);

        memcpy(call.input + offset, piece.bytes, piece.size);
        offset += piece.size;
    }
}

static bool holds(const char *name, const unsigned char *buffer, const struct pattern *pattern)
{
    for (size_t offset = 0; offset < call.bytes;) {
        struct pattern piece = piece_at(pattern, offset);

        if (memcmp(buffer + offset, piece.bytes, piece.size) != 0) {
            while (buffer[offset] == *piece.bytes++)
                offset++;
            snprintf(remark, sizeof remark, "the %s is wrong at byte %zu of %zu", name, offset, call.bytes);
            return false;
        }
        offset += piece.size;
    }
    for (size_t i = 0; i < GUARD; i++) {
        if ((buffer - GUARD)[i] != FILLER || buffer[call.bytes + i] != FILLER) {
            snprintf(remark, sizeof remark, "memory beside the %s was overwritten", name);
            return false;
        }
    }
    return true;
}

static int conclude(trib_status status)
{
    bool wrong = status == TRIB_OK && !(holds("output", call.output, &call.expected) &&
                                        (call.in_place || holds("input", call.input, &call.given)));

    free_buffer(call.input);
    if (!call.in_place)
        free_buffer(call.output);
    return wrong ? WRONG : (int)status;
}

static int reduce_once(void)
{
    prepare();
    return conclude(trib_allreduce(group, call.input, call.output, call.count, call.type, call.op));
}

static int do_connect(void)
{
    return trib_connect(NULL, &client);
}

static int do_join(void)
{
    return trib_group_join(client, NULL, &group);
}

static int do_leave(void)
{
    trib_status status = trib_group_leave(group);

    group = NULL;
    return status;
}

static int do_barrier(void)
{
    return trib_barrier(group);
}

static int do_allreduce(void)
{
    read_call();
    return reduce_once();
}

static int do_start(void)
{
    read_call();
    prepare();
    return trib_iallreduce(group, call.input, call.output, call.count, call.type, call.op, &request);
}

static int do_wait(void)
{
    return conclude(trib_wait(request));
}

/* Goes on with fresh data until some rank has another command waiting. The ranks vote, to stop together. */
static int do_repeat(void)
{
    int status = TRIB_OK;

    read_call();
    for (int32_t stop = 0; status == TRIB_OK && !stop; call.phase++) {
        status = reduce_once();
        stop = poll(&(struct pollfd){.events = POLLIN}, 1, 0) > 0;
        if (status == TRIB_OK)
            status = trib_allreduce(group, &stop, &stop, 1, TRIB_I32, TRIB_MAX);
    }
    return status;
}

static int do_info(void)
{
    trib_client_info own = TRIB_CLIENT_INFO_INIT;
    trib_group_info shared = TRIB_GROUP_INFO_INIT;
    trib_status status = trib_client_get_info(client, &own);

    if (status == TRIB_OK && group)
        status = trib_group_get_info(group, &shared);
    if (status == TRIB_OK)
        snprintf(remark, sizeof remark,
                 "switch=%s mtu=%u receive_buffer=%u segmentation=%d coalescing=%d sent=%" PRIu64
                 " received=%" PRIu64 " resent=%" PRIu64 " reconnections=%" PRIu64
                 " epoch=%u lanes=%u chunk=%u",
                 own.switch_name, own.mtu, own.receive_buffer, own.segmentation, own.coalescing,
                 own.datagrams_sent, own.datagrams_received, own.datagrams_resent, own.reconnections,
                 shared.epoch, shared.lanes, shared.chunk_size);
    return status;
}

static int obey(const char *verb)
{
    static const struct {
        const char *verb;
        int (*run)(void);
    } commands[] = {{"connect", do_connect}, {"join", do_join},           {"leave", do_leave},
                    {"barrier", do_barrier}, {"allreduce", do_allreduce}, {"start", do_start},
                    {"wait", do_wait},       {"repeat", do_repeat},       {"info", do_info}};

    for (size_t i = 0; verb && i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(verb, commands[i].verb) == 0)
            return commands[i].run();
    }
    errx(2, "there is no such command");
}

int main(void)
{
    char line[4096];

    /* do_repeat() must see a waiting command in the pipe. */
    setvbuf(stdin, NULL, _IONBF, 0);
    while (fgets(line, sizeof line, stdin)) {
        *remark = '\0';
        int status = obey(strtok(line, "\t\n"));

        printf("%d %s\n", status, status > TRIB_PENDING ? trib_last_error() : remark);
        fflush(stdout);
    }
    /* Tests that care how a group ends ask with "leave". */
    trib_disconnect(client);
    return 0;
}
