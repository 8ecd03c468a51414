/* Inputs, and what plain C makes of them. Floats vary in size, so that a sum in another order differs. */
#include "proto/reduce.h"
#include "test/sim/job.h"

#include <stdlib.h>

union element {
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
};

static union element input_at(const struct job *job, unsigned step, unsigned rank, uint64_t index)
{
    uint64_t bits = mix(job->cluster->world->seed +
                        ((uint64_t)job->number << 60 | (uint64_t)step << 45 | (uint64_t)rank << 32 | index));
    double real = (double)((int64_t)bits | 1) / (double)(UINT64_C(1) << 40 << (bits >> 1 & 15));

    switch (job->steps[step].call.type) {
    case REDUCE_I32:
        return (union element){.i32 = (int32_t)bits};
    case REDUCE_I64:
        return (union element){.i64 = (int64_t)bits};
    case REDUCE_F32:
        return (union element){.f32 = (float)real};
    default:
        return (union element){.f64 = real};
    }
}

static void store(void *out, uint64_t index, size_t size, union element element)
{
    if (size == 4)
        memcpy((uint8_t *)out + 4 * index, &element, 4);
    else
        memcpy((uint8_t *)out + 8 * index, &element, 8);
}

void oracle_input(const struct job *job, unsigned step, unsigned rank, void *out)
{
    const struct call *call = &job->steps[step].call;
    size_t size = reduce_type_size(call->type);

    for (uint64_t i = 0; i < call->count; i++)
        store(out, i, size, input_at(job, step, rank, i));
}

#define APPLY(op, a, b, sum) ((op) == REDUCE_SUM ? (sum) : ((op) == REDUCE_MIN) == ((b) < (a)) ? (b) : (a))

static union element apply(const struct call *call, union element a, union element b)
{
    switch (call->type) {
    case REDUCE_I32:
        return (union element){
            .i32 = APPLY(call->op, a.i32, b.i32, (int32_t)((uint32_t)a.i32 + (uint32_t)b.i32))};
    case REDUCE_I64:
        return (union element){
            .i64 = APPLY(call->op, a.i64, b.i64, (int64_t)((uint64_t)a.i64 + (uint64_t)b.i64))};
    case REDUCE_F32:
        return (union element){.f32 = APPLY(call->op, a.f32, b.f32, a.f32 + b.f32)};
    default:
        return (union element){.f64 = APPLY(call->op, a.f64, b.f64, a.f64 + b.f64)};
    }
}

/* A running result for each leaf or pod, in the order in which they first appear. */
struct level {
    union element *values;
    bool *started;
    unsigned *order, count;
};

static struct level level_create(unsigned size)
{
    return (struct level){allocate(size * sizeof(union element)), allocate(size),
                          allocate(size * sizeof(unsigned)), 0};
}

static void level_add(struct level *level, const struct call *call, unsigned place, union element value)
{
    if (!level->started[place])
        level->order[level->count++] = place;
    level->values[place] = level->started[place] ? apply(call, level->values[place], value) : value;
    level->started[place] = true;
}

static union element reduce_at(const struct job *job, unsigned step, uint64_t index, struct level levels[3])
{
    const struct call *call = &job->steps[step].call;
    unsigned fan_in[] = {job->cluster->fabric.leaves_per_pod, job->cluster->fabric.pods};

    for (unsigned rank = 0; rank < job->size; rank++)
        level_add(&levels[0], call, job->parts[rank].process->leaf, input_at(job, step, rank, index));
    for (unsigned height = 0; height < 3; height++) {
        struct level *level = &levels[height];

        for (unsigned i = 0; i < level->count; i++) {
            if (height < 2)
                level_add(level + 1, call, level->order[i] / fan_in[height], level->values[level->order[i]]);
            level->started[level->order[i]] = false;
        }
        level->count = 0;
    }
    return levels[2].values[0];
}

const void *oracle_result(struct job *job, unsigned step)
{
    struct step *wanted = &job->steps[step];
    size_t size = reduce_type_size(wanted->call.type);

    if (wanted->expected)
        return wanted->expected;
    struct level levels[] = {level_create(job->cluster->fabric.leaf_count),
                             level_create(job->cluster->fabric.pods), level_create(1)};
    wanted->expected = allocate(wanted->call.count * size);
    for (uint64_t i = 0; i < wanted->call.count; i++)
        store(wanted->expected, i, size, reduce_at(job, step, i, levels));
    for (unsigned height = 0; height < 3; height++) {
        free(levels[height].values);
        free(levels[height].started);
        free(levels[height].order);
    }
    return wanted->expected;
}
