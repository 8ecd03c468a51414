/* Inputs, and what plain C makes of them. Floats vary in size, so that a sum in another order differs. */
#include "test/sim/job.h"
#include "test/unit/proto/plain.h"

#include <stdlib.h>

static uint64_t key_of(const struct job *job, const struct step *step, unsigned from, unsigned to)
{
    return mix(job->cluster->world->seed +
               ((uint64_t)job->number << 60 | (uint64_t)step->number << 32 | from << 16 | to));
}

bool step_is(const struct step *step, unsigned trait)
{
    return collective_traits(step->call.collective) & trait;
}

bool step_has_one_input(const struct step *step)
{
    unsigned collective = step->call.collective;

    return collective == COLLECTIVE_BROADCAST || collective == COLLECTIVE_GATHER ||
           collective == COLLECTIVE_GATHERV || collective == COLLECTIVE_ALLGATHER ||
           collective == COLLECTIVE_ALLGATHERV || collective == COLLECTIVE_ALLREDUCE ||
           collective == COLLECTIVE_REDUCE;
}

static bool is_sent_by_root(const struct step *step)
{
    unsigned collective = step->call.collective;

    return collective == COLLECTIVE_BROADCAST || collective == COLLECTIVE_SCATTER ||
           collective == COLLECTIVE_SCATTERV;
}

bool step_has_one_output(const struct step *step)
{
    return step_is(step, TRAIT_REDUCES) || is_sent_by_root(step);
}

size_t step_wire_element(const struct step *step)
{
    return step_is(step, TRAIT_REDUCES) ? plain_element_size(step->call.type, step->call.op) : 1;
}

size_t step_element(const struct step *step)
{
    return step->call.type >= REDUCE_F32_AS_F16 ? sizeof(float) : step_wire_element(step);
}

uint64_t oracle_count(const struct job *job, const struct step *step, unsigned from, unsigned to)
{
    uint64_t most = step->call.count;

    if (step_is(step, TRAIT_ROOTED) && (is_sent_by_root(step) ? from : to) != step->call.root)
        return 0;
    if (!step_is(step, TRAIT_VARIES))
        return most + step->excess;
    from = step_has_one_output(step) ? 0 : from;
    to = step_has_one_input(step) ? 0 : to;
    uint64_t bits = mix(step->symmetric ? key_of(job, step, min_u64(from, to), max_u64(from, to))
                                        : key_of(job, step, from, to));
    uint64_t any = (bits >> 8) % (most + 1);
    const uint64_t counts[] = {[SPREAD_EVEN] = most,
                               [SPREAD_RANDOM] = any,
                               [SPREAD_SPARSE] = bits % 8 ? 0 : any,
                               [SPREAD_SKEWED] = bits % 8 ? any % 24 : most};
    return counts[step->spread] + step->excess;
}

static void fill(uint64_t key, uint8_t *out, size_t bytes)
{
    for (; bytes >= sizeof key; bytes -= sizeof key, out += sizeof key) {
        uint64_t bits = mix(key++);

        memcpy(out, &bits, sizeof bits);
    }
    key = mix(key);
    memcpy(out, &key, bytes);
}

void oracle_block(const struct job *job, const struct step *step, unsigned from, unsigned to, uint8_t *out)
{
    size_t bytes = oracle_count(job, step, from, to);

    if (bytes)
        fill(key_of(job, step, from, step_has_one_input(step) ? 0 : to), out, bytes);
}

uint64_t oracle_vector_count(const struct job *job, const struct step *step)
{
    uint64_t count = 0;

    if (step_has_one_input(step))
        return oracle_count(job, step, 0, step->call.root);
    for (unsigned rank = 0; rank < job->size; rank++)
        count += oracle_count(job, step, 0, rank);
    return count;
}

/* Random bits, with a float's exponent brought between -4 and 3. */
void oracle_vector(const struct job *job, const struct step *step, unsigned rank, uint8_t *out)
{
    unsigned type = step->call.type >= REDUCE_F32_AS_F16 ? REDUCE_F32 : step->call.type;
    size_t element = step_element(step), bytes = oracle_vector_count(job, step) * element;
    unsigned digits = plain_types[type].digits, size = plain_types[type].size;

    fill(key_of(job, step, rank, 0), out, bytes);
    for (size_t at = 0; at < bytes && digits; at += element) {
        uint64_t bits = 0;

        memcpy(&bits, out + at, size);
        bits = (bits & ~plain_infinity(type)) | (plain_bias(type) - 4 + (bits >> digits & 7)) << digits;
        memcpy(out + at, &bits, size);
    }
}

static void convert(unsigned to, uint8_t *out, unsigned from, const uint8_t *in, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;

        memcpy(&bits, in + i * plain_types[from].size, plain_types[from].size);
        bits = plain_encode(to, plain_decode(from, bits));
        memcpy(out + i * plain_types[to].size, &bits, plain_types[to].size);
    }
}

/* What the children of one switch send it. */
struct inputs {
    unsigned count, total;
    const char *vectors[LIMIT_CHILDREN];
    unsigned ranks[LIMIT_CHILDREN];
};

/* Switches pass sums up, but for f16, whose means they weigh again. */
static void average(unsigned type, char *out, const struct inputs *inputs, size_t bytes, bool root)
{
    bool means = type == REDUCE_F16 || type == REDUCE_F32_AS_F16;

    for (size_t at = 0; at < bytes; at += plain_types[type].size) {
        double sum = -0.0;

        for (unsigned i = 0; i < inputs->count; i++) {
            double value = plain_decode(type, plain_load(type, REDUCE_AVG, inputs->vectors[i] + at).value);

            sum = plain_accumulated(type, sum + value * (means ? inputs->ranks[i] : 1));
        }
        uint64_t bits =
            plain_encode(type, root || means ? plain_accumulated(type, sum / inputs->total) : sum);
        memcpy(out + at, &bits, plain_types[type].size);
    }
}

/* The rank itself at height 0, then its leaf, its pod and the top. */
static unsigned place_of(const struct job *job, unsigned rank, unsigned height)
{
    unsigned leaf = job->parts[rank].process->leaf;

    return (unsigned[]){rank, leaf, leaf / job->cluster->fabric.leaves_per_pod, 0}[height];
}

static char *wire_vector(const struct job *job, const struct step *step, unsigned rank, size_t count)
{
    uint8_t *vector = allocate(count * step_element(step));

    oracle_vector(job, step, rank, vector);
    if (step->call.type >= REDUCE_F32_AS_F16)
        convert(step->call.type, vector, REDUCE_F32, vector, count);
    return (char *)vector;
}

/* The result of the switch at that height above its `lowest` rank. It recurses by height, three times. */
// NOLINTNEXTLINE(misc-no-recursion)
static char *reduce_below(const struct job *job, const struct step *step, unsigned height, unsigned lowest,
                          unsigned *ranks)
{
    size_t count = oracle_vector_count(job, step), bytes = count * step_wire_element(step);
    uint64_t seen[LIMIT_RANKS / 64] = {0};
    struct inputs inputs = {0};

    for (unsigned rank = lowest; rank < job->size; rank++) {
        unsigned *below = &inputs.ranks[inputs.count];

        if (place_of(job, rank, height) != place_of(job, lowest, height) ||
            bit_get(seen, place_of(job, rank, height - 1)))
            continue;
        bit_set(seen, place_of(job, rank, height - 1));
        *below = 1;
        inputs.vectors[inputs.count++] = height > 1 ? reduce_below(job, step, height - 1, rank, below)
                                                    : wire_vector(job, step, rank, count);
        inputs.total += *below;
    }
    *ranks = inputs.total;
    if (height > 1 && inputs.count == 1)
        return (char *)inputs.vectors[0];
    char *result = allocate(bytes);
    if (step->call.op == REDUCE_AVG)
        average(step->call.type, result, &inputs, bytes, inputs.total == job->size);
    else if (inputs.count)
        plain_reduce(step->call.type, step->call.op, result, inputs.vectors, inputs.count, bytes);
    for (unsigned i = 0; i < inputs.count; i++)
        free((char *)inputs.vectors[i]);
    return result;
}

const uint8_t *oracle_reduced(const struct job *job, struct step *step)
{
    unsigned ranks;

    if (step->reduced)
        return step->reduced;
    uint8_t *wire = (uint8_t *)reduce_below(job, step, 3, 0, &ranks);
    if (step->call.type < REDUCE_F32_AS_F16)
        return step->reduced = wire;
    size_t count = oracle_vector_count(job, step);
    step->reduced = allocate(count * sizeof(float));
    convert(REDUCE_F32, step->reduced, step->call.type, wire, count);
    free(wire);
    return step->reduced;
}
