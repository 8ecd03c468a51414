/* ratelimit: a token bucket for each key, shared by every host that calls this switch.
 *
 *     trib call ratelimit KEY [TOKENS] && do-the-work
 *
 * It takes TOKENS (1) from the key's bucket and replies with how many are left. If there are too few it takes
 * none, says no, and replies with the seconds until there will be enough. */
#include <inttypes.h>
#include <stdio.h>
#include <trib/program.h>

#define MILLISECOND UINT64_C(1000000)
#define MOST 1000000000

enum {
    RATE,
    PERIOD,
    BURST
};
static const struct trib_setting settings[] = {
    [RATE] = {"rate", "Tokens that a bucket gains in each period", TRIB_SETTING_INTEGER, "100", 1, MOST},
    [PERIOD] = {"period", "In seconds", TRIB_SETTING_INTEGER, "1", 1, 366 * 86400},
    [BURST] = {"burst", "Tokens in a full bucket; 0 for as many as `rate`", TRIB_SETTING_INTEGER, "0", 0,
               MOST},
    {0},
};

enum {
    GRANTED,
    DENIED,
    TOKENS
};
static const struct trib_counter counters[] = {
    [GRANTED] = {.name = "granted", .help = "Requests that got their tokens"},
    [DENIED] = {.name = "denied", .help = "Requests that found too few"},
    [TOKENS] = {.name = "tokens", .help = "Tokens handed out"},
    {0},
};

/* Time is counted in ticks of 1/rate nanoseconds. A token then takes a whole number of them, so no rounding
 * can add up. A bucket is one such number: when it will be full again. */
typedef unsigned __int128 ticks;

/* More than MOST if the request is no number, or too large a one. */
static uint64_t tokens_wanted(const char *text, size_t size)
{
    uint64_t tokens = 0;

    if (size && text[size - 1] == '\n')
        size--;
    for (size_t i = 0; i < size && tokens <= MOST; i++)
        tokens = text[i] >= '0' && text[i] <= '9' ? 10 * tokens + (uint64_t)(text[i] - '0') : MOST + 1;
    return size ? tokens : 1;
}

static ticks divide_up(ticks dividend, ticks divisor)
{
    return (dividend + divisor - 1) / divisor;
}

static enum trib_answer take(struct trib_context *context, struct trib_question *question)
{
    uint64_t rate = trib_setting(context, RATE)->integer, burst = trib_setting(context, BURST)->integer;
    uint64_t wanted = tokens_wanted(question->request, question->request_size);

    burst = burst ? burst : rate;
    if (wanted > burst) {
        question->reply_size = sprintf(
            question->reply, "ask for a whole number of tokens from 0 to %" PRIu64 ", its `burst`", burst);
        return TRIB_ANSWER_INVALID;
    }

    ticks *full_at = question->state, now = (ticks)context->now_ns * rate;
    ticks token = (ticks)trib_setting(context, PERIOD)->integer * 1000 * MILLISECOND;
    ticks then = (*full_at > now ? *full_at : now) + wanted * token, latest = now + burst * token;

    if (then > latest) {
        ticks wait_ms = divide_up(then - latest, (ticks)rate * MILLISECOND);

        question->reply_size = sprintf(question->reply, "%" PRIu64 ".%03u", (uint64_t)(wait_ms / 1000),
                                       (unsigned)(wait_ms % 1000));
        trib_count(context, DENIED, 1);
        return TRIB_ANSWER_NO;
    }

    /* A full bucket is the same as a new one, so only the keys in use take memory. */
    ticks until = divide_up(then, rate);
    *full_at = then;
    question->keep_until_ns = until < TRIB_KEEP_FOREVER ? (uint64_t)until : TRIB_KEEP_FOREVER;
    question->reply_size = sprintf(question->reply, "%" PRIu64, (uint64_t)((latest - then) / token));
    trib_count(context, GRANTED, 1);
    trib_count(context, TOKENS, wanted);
    return TRIB_ANSWER_YES;
}

TRIB_PROGRAM(.summary = "A token bucket for each key", .memory = 16 << 20, .settings = settings,
             .counters = counters, .answer = take, .state_size = sizeof(ticks));
