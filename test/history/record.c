/* usage: trib-record NAME SEED FILE
 *
 * A client that makes random requests until its input ends, and records them in FILE for trib-history. Each
 * is written as unknown before it starts and rewritten when it ends, so the file is true whenever the client
 * is killed. Times are nanoseconds of CLOCK_MONOTONIC. */
#include "trib.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    LINE_BYTES = 256, /* padded with empty lines. It divides a page, so no signal can tear a write */
    DEPTH = 4,
    KEYS = 6,
    LEASE_MS = 2000,
    LOCK_TIMEOUT_MS = 20,
    NS_PER_MS = 1000000,
};

struct call {
    off_t place;
    uint64_t start_ns;
    char asked[96];
    trib_request *request;
    trib_atomic_op op; /* 0 for a sequence */
    trib_atomic_result result;
    uint64_t first; /* stays 0 for an advance */
};

static const char *name;
static unsigned seed;
static int file;
static trib_space *space;

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&seed) % limit;
}

static uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* An `end_ns` of 0 is no bound. Without a `result` the call had no effect, and its line is a comment. */
static void record(const struct call *call, uint64_t end_ns, const char *result)
{
    char line[LINE_BYTES], end[24] = "-";

    if (end_ns)
        snprintf(end, sizeof(end), "%" PRIu64, end_ns);

    int length = snprintf(line, sizeof(line), "%s%" PRIu64 " %s %s %s = %s", result ? "" : "# ",
                          call->start_ns, end, name, call->asked, result ? result : "refused");
    memset(line + length, '\n', sizeof(line) - (size_t)length);
    if (pwrite(file, line, sizeof(line), call->place) != sizeof(line))
        err(1, "writing the history");
}

static void begin(struct call *call)
{
    static off_t next_place;

    call->place = next_place;
    next_place += LINE_BYTES;
    call->start_ns = now_ns();
    record(call, 0, "?");
}

/* Whether the status is TRIB_OK. Any other that the tests' faults can cause is recorded here. */
static bool succeeded(const struct call *call, trib_status status)
{
    if (status == TRIB_ERR_UNKNOWN_OUTCOME || status == TRIB_ERR_NOT_AN_INTEGER)
        record(call, now_ns(), status == TRIB_ERR_NOT_AN_INTEGER ? "type" : "?");
    else if (status == TRIB_ERR_TIMEOUT || status == TRIB_ERR_UNREACHABLE)
        record(call, now_ns(), NULL);
    else if (status != TRIB_OK)
        errx(1, "%s: %s", call->asked, trib_last_error());
    return status == TRIB_OK;
}

static trib_status start_sequence(struct call *call)
{
    static uint64_t used;
    char sequence[] = {'s', (char)('0' + below(2)), '\0'};
    bool advance = below(20) == 0;
    uint64_t operand = advance ? used += below(200) : 1 + below(3);

    snprintf(call->asked, sizeof(call->asked), "%s %s %" PRIu64, advance ? "advance" : "next", sequence,
             operand + advance);
    begin(call);
    if (advance)
        return trib_iseq_advance(space, sequence, operand, NULL, &call->request);
    return trib_iseq_next(space, sequence, operand, &call->first, &call->request);
}

/* Few values, so that comparisons often hold. */
static trib_status start_atomic(struct call *call)
{
    static const char *const values[] = {"nil", "0", "1", "-2", "77", "word"};
    static const char *const comparisons[] = {[TRIB_EQ] = "eq", [TRIB_GE] = "ge", [TRIB_LE] = "le"};
    trib_atomic_args args = TRIB_ATOMIC_ARGS_INIT;
    char key[] = {'k', (char)('0' + below(KEYS)), '\0'}, rest[64] = "";
    const char *value = values[1 + below(5)], *expected = values[below(6)];

    args.op = call->op = TRIB_READ + below(TRIB_FAXOR);
    args.key = key;
    args.key_size = strlen(key);
    args.value = value;
    args.value_size = strlen(value);
    args.expected = expected == values[0] ? NULL : expected;
    args.expected_size = args.expected ? strlen(expected) : 0;
    args.operand = (int64_t)below(200) - 50;
    args.compare = TRIB_EQ + below(TRIB_LE);
    args.bound = below(2);
    if (args.op == TRIB_WRITE || args.op == TRIB_CAS)
        snprintf(rest, sizeof(rest), "%s %s", args.op == TRIB_CAS ? expected : "", value);
    else if (args.op >= TRIB_FAA)
        snprintf(rest, sizeof(rest), "%" PRId64, args.operand);
    else if (args.op >= TRIB_CAADD)
        snprintf(rest, sizeof(rest), "%" PRId64 " %s %" PRId64, args.operand, comparisons[args.compare],
                 args.bound);
    snprintf(call->asked, sizeof(call->asked), "%s %s %s", trib_atomic_op_name(args.op), key, rest);
    begin(call);
    return trib_iatomic(space, &args, &call->result, &call->request);
}

static void finish(struct call *call)
{
    const trib_atomic_result *result = &call->result;
    char text[64] = "ok", expected[16];

    if (!succeeded(call, trib_wait(call->request)))
        return;

    const char *value = result->found ? result->value : "nil", *applied = result->applied ? "yes" : "no";
    if (call->first)
        snprintf(text, sizeof(text), "%" PRIu64, call->first);
    else if (call->op == TRIB_READ || call->op == TRIB_DELETE)
        snprintf(text, sizeof(text), "%.24s", call->op == TRIB_READ ? value : applied);
    else if (call->op == TRIB_CAS && sscanf(call->asked, "cas %*s %15s", expected) == 1)
        snprintf(text, sizeof(text), "%s %.24s", applied, result->applied ? expected : value);
    else if (call->op >= TRIB_CAADD)
        snprintf(text, sizeof(text), "%s %" PRId64, call->op < TRIB_FAA ? applied : "", result->old);
    record(call, now_ns(), text);
}

static void pipeline(void)
{
    struct call calls[DEPTH] = {0};
    unsigned count = 1 + below(DEPTH);

    for (struct call *call = calls; call < calls + count; call++) {
        if (!succeeded(call, below(4) ? start_atomic(call) : start_sequence(call)))
            call->request = NULL;
    }
    for (struct call *call = calls; call < calls + count; call++) {
        if (call->request)
            finish(call);
    }
}

static void record_belief(const struct call *call, uint64_t granted_ns, trib_lock *lock, uint64_t until_ns)
{
    char text[64];

    snprintf(text, sizeof(text), "%" PRIu64 " %" PRIu64, trib_lock_token(lock), until_ns);
    record(call, granted_ns, text);
}

/* Relies on the lock for as long as the library says that it may, even if this client is stopped or killed.
 */
static void pipeline_under_lock(void)
{
    char lock_name[] = {'l', (char)('0' + below(3)), '\0'};
    trib_lock_mode mode = below(2) ? TRIB_SHARED : TRIB_EXCLUSIVE;
    struct call call = {0};
    uint64_t until_ns = 0;
    trib_lock *lock;

    snprintf(call.asked, sizeof(call.asked), "lock %s %s", lock_name,
             mode == TRIB_SHARED ? "shared" : "exclusive");
    begin(&call);
    if (!succeeded(&call, trib_lock_acquire(space, lock_name, mode, below(2) * LOCK_TIMEOUT_MS, &lock)))
        return;

    uint64_t granted_ns = now_ns();
    for (int round = 0; round < 2; round++) {
        uint64_t asked_ns = now_ns();
        uint32_t remaining_ms;

        if (trib_lock_check(lock, &remaining_ms) == TRIB_OK)
            until_ns = asked_ns + (uint64_t)remaining_ms * NS_PER_MS;
        record_belief(&call, granted_ns, lock, until_ns);
        pipeline();
    }

    uint64_t released_ns = now_ns();
    record_belief(&call, granted_ns, lock, released_ns < until_ns ? released_ns : until_ns);
    trib_lock_release(lock);
}

int main(int argc, char **argv)
{
    trib_space_options options = TRIB_SPACE_OPTIONS_INIT;
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    trib_client *client;

    if (argc != 4)
        errx(2, "give NAME SEED FILE");
    name = argv[1];
    seed = (unsigned)strtoul(argv[2], NULL, 10);
    file = open(argv[3], O_WRONLY | O_CREAT | O_TRUNC, 0644);
    if (file < 0)
        err(1, "%s", argv[3]);
    options.lease_ms = LEASE_MS;
    if (trib_connect(NULL, &client) != TRIB_OK || trib_space_open(client, &options, &space) != TRIB_OK)
        errx(1, "%s", trib_last_error());
    while (poll(&input, 1, 0) == 0) {
        if (below(3))
            pipeline();
        else
            pipeline_under_lock();
    }
    trib_disconnect(client);
    return 0;
}
