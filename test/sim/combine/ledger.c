/* The records of a simulated combine, and their totals in plain arithmetic. */
#include "test/sim/combine/shuffle.h"

#include <math.h>
#include <stdlib.h>

enum {
    NUMBER_BYTES = 3,
    LONG_EVERY = 97
};

/* A key starts with its number. The first 257 have nothing more, and are as short as can be. */
size_t ledger_key(const struct shuffle *shuffle, unsigned key, uint8_t *bytes)
{
    uint64_t random = mix(key + shuffle->world->seed);
    size_t size = NUMBER_BYTES + random % (shuffle->longest_key - NUMBER_BYTES + 1);

    if (key <= 256)
        size = key > 0;
    else if (shuffle->long_keys && key % LONG_EVERY == 0)
        size = random % 32 ? ITEM_KEY_MAX + random % 700 : ITEM_LONG_KEY_MAX - random / 32 % 2;
    for (size_t i = 0; i < size; i++)
        bytes[i] = i < NUMBER_BYTES ? key >> 8 * i : (random >> i % 56) + i;
    return size;
}

static unsigned number_of(const uint8_t *bytes, size_t size)
{
    if (size < NUMBER_BYTES)
        return size ? (uint8_t)(bytes[0] - 1) + 1 : 0;
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16;
}

unsigned ledger_receiver(const struct shuffle *shuffle, unsigned key)
{
    static uint8_t bytes[ITEM_LONG_KEY_MAX];

    return shuffle->by_hash ? combiner_receiver_of(&shuffle->recipe, bytes, ledger_key(shuffle, key, bytes))
                            : key % shuffle->recipe.receivers;
}

/* Doubles are quarters, so that their sums are exact in any order. */
static uint64_t draw_value(const struct shuffle *shuffle, uint8_t field)
{
    static const double odd[] = {0.0, -0.0, -0.0, INFINITY, -INFINITY, NAN, -NAN};
    struct world *world = shuffle->world;
    uint64_t bits;

    if (field < FIELD_SUM_F64)
        return (int64_t)world_random(world) >> world_between(world, shuffle->huge_values ? 0 : 24, 63);
    double real = world_chance(world, 0.05) ? odd[world_scale(world, 0, 6)]
                                            : ((double)world_between(world, 0, 2000) - 1000) / 4;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

void ledger_draw(struct shuffler *rank)
{
    const struct shuffle *shuffle = rank->shuffle;

    rank->key = (shuffle->skewed ? world_scale : world_between)(shuffle->world, 0, shuffle->key_count - 1);
    for (unsigned i = 0; i < shuffle->recipe.field_count; i++)
        rank->values[i] = draw_value(shuffle, shuffle->recipe.fields[i]);
}

static double add_real(uint8_t field, double a, double b)
{
    if (field == FIELD_SUM_F64 || isnan(a) || isnan(b))
        return a + b;
    bool less = a < b || (a == b && signbit(a));
    return less == (field == FIELD_MIN_F64) ? a : b;
}

static __int128 add_integer(uint8_t field, __int128 a, __int128 b)
{
    switch (field) {
    case FIELD_MIN:
        return a < b ? a : b;
    case FIELD_MAX:
        return a > b ? a : b;
    case FIELD_AND:
        return a & b;
    case FIELD_OR:
        return a | b;
    case FIELD_XOR:
        return a ^ b;
    default:
        return a + b;
    }
}

static void enter(const struct shuffle *shuffle, struct ledger *ledger, unsigned key, const uint64_t *values)
{
    bool first = ledger->counts[key]++ == 0;

    for (unsigned i = 0; i < shuffle->recipe.field_count; i++) {
        union total *total = &ledger->totals[(size_t)key * shuffle->recipe.field_count + i];
        uint8_t field = shuffle->recipe.fields[i];
        int64_t integer = field == FIELD_COUNT && ledger == &shuffle->sent ? 1 : (int64_t)values[i];
        double real;

        memcpy(&real, &values[i], sizeof real);
        if (field >= FIELD_SUM_F64)
            total->real = first ? real : add_real(field, total->real, real);
        else
            total->integer = first ? integer : add_integer(field, total->integer, integer);
    }
}

void ledger_sent(struct shuffler *rank)
{
    enter(rank->shuffle, &rank->shuffle->sent, rank->key, rank->values);
}

void ledger_received(struct shuffler *rank, const struct item *record)
{
    static uint8_t bytes[ITEM_LONG_KEY_MAX];
    struct shuffle *shuffle = rank->shuffle;
    unsigned key = number_of(record->key, record->key_size);

    if (shuffle->garbled)
        return;
    world_require(shuffle->world,
                  key < shuffle->key_count && ledger_key(shuffle, key, bytes) == record->key_size &&
                      memcmp(bytes, record->key, record->key_size) == 0 &&
                      ledger_receiver(shuffle, key) == rank->membership.rank,
                  "rank %u got a key that is not its own", rank->membership.rank);
    for (unsigned i = 0; i < shuffle->recipe.field_count; i++) {
        double real;

        memcpy(&real, &record->values[i], sizeof real);
        world_require(shuffle->world,
                      shuffle->recipe.fields[i] < FIELD_SUM_F64 || !isnan(real) ||
                          record->values[i] == UINT64_C(0x7FF8) << 48,
                      "a NaN of key %u is not the canonical one", key);
    }
    enter(shuffle, &shuffle->received, key, record->values);
}

static bool same_total(uint8_t field, union total a, union total b)
{
    if (field < FIELD_SUM_F64)
        return a.integer == b.integer;
    return isnan(a.real) ? isnan(b.real) : a.real == b.real && !signbit(a.real) == !signbit(b.real);
}

unsigned ledger_check(const struct shuffler *rank)
{
    const struct shuffle *shuffle = rank->shuffle;
    size_t fields = shuffle->recipe.field_count;
    unsigned keys = 0;
    uint64_t sent = 0;

    for (unsigned key = 0; key < shuffle->key_count; key++) {
        if (!(shuffle->sent.counts[key] | shuffle->received.counts[key]) ||
            ledger_receiver(shuffle, key) != rank->membership.rank)
            continue;
        bool same = shuffle->sent.counts[key] && shuffle->received.counts[key];
        for (size_t i = 0; i < fields; i++)
            same &= same_total(shuffle->recipe.fields[i], shuffle->sent.totals[key * fields + i],
                               shuffle->received.totals[key * fields + i]);
        world_require(shuffle->world, same, "rank %u has a wrong total for key %u", rank->membership.rank,
                      key);
        sent += shuffle->sent.counts[key];
        keys++;
    }
    world_require(shuffle->world, rank->combiner.records_received + rank->combiner.records_merged == sent,
                  "rank %u counted its records wrongly", rank->membership.rank);
    return keys;
}

void ledger_init(struct shuffle *shuffle)
{
    struct ledger *ledgers[] = {&shuffle->sent, &shuffle->received};

    for (unsigned i = 0; i < 2; i++) {
        ledgers[i]->counts = allocate(shuffle->key_count * sizeof(uint64_t));
        ledgers[i]->totals = allocate(sizeof(union total) * shuffle->key_count * shuffle->recipe.field_count);
    }
}

void ledger_free(struct shuffle *shuffle)
{
    free(shuffle->sent.counts);
    free(shuffle->sent.totals);
    free(shuffle->received.counts);
    free(shuffle->received.totals);
}
