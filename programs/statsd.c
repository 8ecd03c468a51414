/* Adds up StatsD counters and gauges on their way to a collector. A datagram is either absorbed whole or
 * passed unchanged. What is held waits in a queue, oldest first, with a hash table beside it. */
#include <trib/program.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MILLISECOND UINT64_C(1000000)
#define SUM_MAX INT64_C(1000000000000000) /* one more datagram leaves it exact in a collector's double */

enum {
    SERVER,
    INTERVAL_MS
};
enum {
    LINES_IN,
    LINES_OUT,
    HELD,
    NO_ROOM
};
enum {
    QUOTA_MIN = 4096,
    KEY_SIZE = 200,
    VALUE_SIZE = 32,
    DIGITS_MAX = 11,
    DATAGRAM_MAX = 1232 /* fits every port */
};

/* "hits:3|c|@0.1" has the key "hits:|c|@0.1". Keeping rates apart leaves the scaling to the collector. */
struct line {
    char key[KEY_SIZE], value[VALUE_SIZE];
    bool gauge, absolute;
};

struct metric {
    struct metric *next; /* in its bucket */
    uint64_t due;
    int64_t sum;          /* of a counter, or of a gauge's changes since it was set */
    char set[VALUE_SIZE]; /* a gauge's last absolute value, as it was written */
    char key[KEY_SIZE];
};

struct table {
    struct metric *queue, **buckets;
    size_t capacity, first, count, gauges;
    uint32_t seed; /* so that senders cannot choose names that collide */
};

static bool is_gauge(const char *key)
{
    return strstr(key, "|g");
}

/* Whether all of the text is DIGITS or DIGITS.DIGITS. */
static bool is_decimal(const char *text)
{
    size_t whole = strspn(text, "0123456789");
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, "0123456789") : 0;

    return whole && !text[fraction ? whole + 1 + fraction : whole];
}

/* Takes the next line off the text. False unless every collector would read it as this does: they rewrite
 * other characters in names, and adding fractions here would round differently. */
static bool parse(const char **text, const char *end, struct line *line)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    const char *newline = memchr(*text, '\n', (size_t)(end - *text));
    size_t length = (size_t)((newline ? newline : end) - *text);

    if (length >= KEY_SIZE || memchr(*text, '\0', length))
        return false;
    memcpy(line->key, *text, length);
    line->key[length] = '\0';
    *text = newline ? newline + 1 : end;

    char *colon = line->key + strspn(line->key, plain), *type = strchr(colon, '|');
    if (colon == line->key || *colon != ':' || !type || type - colon > VALUE_SIZE)
        return false;
    *type = '\0';
    memcpy(line->value, colon + 1, (size_t)(type - colon));
    *type = '|';
    type = memmove(colon + 1, type, strlen(type) + 1);

    const char *digits = line->value + (*line->value == '+' || *line->value == '-');
    line->gauge = strcmp(type, "|g") == 0;
    line->absolute = line->gauge && digits == line->value;
    if (!is_decimal(digits) || (!line->absolute && (strchr(digits, '.') || strlen(digits) > DIGITS_MAX)))
        return false;
    return line->gauge || strcmp(type, "|c") == 0 ||
           (strncmp(type, "|c|@", 4) == 0 && is_decimal(type + 4) && strpbrk(type, "123456789"));
}

/* The link that points to the key's metric, or to NULL. */
static struct metric **find(const struct table *table, const char *key)
{
    uint32_t hash = table->seed; /* FNV-1a */

    for (const char *c = key; *c; c++)
        hash = (hash ^ (uint8_t)*c) * 16777619;

    struct metric **link = &table->buckets[hash % table->capacity];
    while (*link && strcmp((*link)->key, key) != 0)
        link = &(*link)->next;
    return link;
}

static struct metric *queued(const struct table *table, size_t place)
{
    return &table->queue[(table->first + place) % table->capacity];
}

/* One line or two, each with its newline. */
static size_t print(char *out, const struct metric *metric)
{
    const char *type = strchr(metric->key, '|');
    int name = (int)(type - metric->key), length = 0;

    if (*metric->set)
        length = sprintf(out, "%.*s%s%s\n", name, metric->key, metric->set, type);
    if (!*metric->set || metric->sum)
        length += sprintf(out + length, "%.*s%s%" PRId64 "%s\n", name, metric->key,
                          is_gauge(type) && metric->sum >= 0 ? "+" : "", metric->sum, type);
    return (size_t)length;
}

/* Emits one datagram of the oldest metrics. They leave the table only if it was sent. */
static bool emit_oldest(struct trib_context *context)
{
    struct table *table = context->state;
    char out[DATAGRAM_MAX + 2 * (KEY_SIZE + VALUE_SIZE) + 2];
    size_t length = 0, taken = 0;

    for (; taken < table->count; taken++) {
        size_t more = print(out + length, queued(table, taken));

        if (length + more > DATAGRAM_MAX)
            break;
        length += more;
    }
    if (!taken || !trib_emit(context, 0, out, length - 1))
        return false;
    for (; taken; taken--, table->first++, table->count--) {
        const struct metric *metric = queued(table, 0);

        *find(table, metric->key) = metric->next;
        table->gauges -= is_gauge(metric->key);
        trib_count(context, LINES_OUT, *metric->set && metric->sum ? 2 : 1);
    }
    trib_gauge(context, HELD, table->count);
    return true;
}

static void flush(struct trib_context *context)
{
    while (emit_oldest(context))
        continue;
}

/* A millisecond between datagrams spares the collector's socket buffer. */
static void timer(struct trib_context *context)
{
    const struct table *table = context->state;

    if (table->count && queued(table, 0)->due <= context->now_ns)
        emit_oldest(context);
    if (table->count)
        context->wake_at_ns =
            queued(table, 0)->due > context->now_ns ? queued(table, 0)->due : context->now_ns + MILLISECOND;
}

static bool can_absorb(struct trib_context *context, const char *text, const char *end)
{
    const struct table *table = context->state;
    size_t room = table->capacity - table->count;
    struct line line;

    do {
        if (!parse(&text, end, &line))
            return false;

        const struct metric *metric = *find(table, line.key);
        if (metric ? llabs(metric->sum) > SUM_MAX : room-- == 0) {
            trib_count(context, NO_ROOM, 1);
            return false;
        }
    } while (text < end);
    return true;
}

static void absorb(struct trib_context *context, const struct line *line)
{
    struct table *table = context->state;
    struct metric **link = find(table, line->key);

    if (!*link) {
        *link = queued(table, table->count++);
        **link = (struct metric){.due = context->now_ns +
                                        trib_setting(context, INTERVAL_MS)->integer * MILLISECOND};
        memcpy((*link)->key, line->key, strlen(line->key));
        table->gauges += line->gauge;
        trib_gauge(context, HELD, table->count);
        if (table->count == 1)
            context->wake_at_ns = (*link)->due;
    }
    if (line->absolute)
        memcpy((*link)->set, line->value, strlen(line->value) + 1);
    (*link)->sum = line->absolute ? 0 : (*link)->sum + strtoll(line->value, NULL, 10);
    trib_count(context, LINES_IN, 1);
}

static enum trib_verdict handle(struct trib_context *context, const struct trib_datagram *datagram)
{
    const struct table *table = context->state;
    const char *text = datagram->data, *end = text + datagram->size;
    struct line line;

    if (can_absorb(context, text, end)) {
        while (text < end && parse(&text, end, &line))
            absorb(context, &line);
        return TRIB_ABSORB;
    }
    /* It may set a gauge that is held, under any spelling, so older values must arrive first. */
    for (; table->gauges && text + 1 < end; text++) {
        if (text[0] == '|' && text[1] == 'g') {
            while (table->gauges && emit_oldest(context))
                continue;
            break;
        }
    }
    return TRIB_PASS;
}

static const char *start(struct trib_context *context)
{
    if (context->memory < QUOTA_MIN)
        return "its quota is too small for a table; give it at least 4K";

    struct table *table = context->state = trib_allocate(context, sizeof *table);
    size_t capacity = context->memory / (sizeof(struct metric) + sizeof(struct metric *)) / 8 * 8;
    if (!table)
        return "no memory for its table";
    table->capacity = capacity;
    table->seed = (uint32_t)context->now_ns;
    table->queue = trib_allocate(context, capacity * sizeof(struct metric));
    table->buckets = (struct metric **)trib_allocate(context, capacity * sizeof(struct metric *));
    if (!table->queue || !table->buckets)
        return "no memory for its table";
    trib_match(context, trib_setting(context, SERVER)->address);
    return NULL;
}

static const struct trib_setting settings[] = {
    [SERVER] = {.name = "server", .help = "the collector", .type = TRIB_SETTING_ADDRESS},
    [INTERVAL_MS] = {"interval_ms", "how long a metric is held", TRIB_SETTING_INTEGER, "1000", 1, 3600000},
    {0},
};

static const struct trib_counter counters[] = {
    [LINES_IN] = {.name = "lines_in", .help = "Lines that it absorbed"},
    [LINES_OUT] = {.name = "lines_out", .help = "Lines that it emitted"},
    [HELD] = {.name = "held", .help = "Metrics that wait to be emitted", .gauge = true},
    [NO_ROOM] = {.name = "no_room", .help = "Datagrams that passed because its table was full"},
    {0},
};

TRIB_PROGRAM(.summary = "Adds up StatsD counters and gauges on their way to a collector",
             .settings = settings, .counters = counters, .start = start, .timer = timer, .datagram = handle,
             .flush = flush);
