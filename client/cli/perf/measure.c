#include "client/cli/perf/measure.h"

#include "client/cli/message.h"
#include "client/cli/perf/pattern.h"
#include "client/common/shape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    SMALL_BYTES = 1024, /* up to here a barrier would cost as much as the call, so calls run back to back */
    SMALL_BATCH = 1000,
    SMALL_BATCH_BYTES = 16 << 20,
    SMALL_ITERATIONS = 1000,
    LARGE_ITERATIONS_MIN = 5,
    LARGE_ITERATIONS_MAX = 200,
    LARGE_TOTAL_BYTES = 256 << 20,
    ALIGNMENT = 4096,
    UNWRITTEN = 0xff, /* no right result looks like this */
};

/* One of the two buffers. It holds a slot for each call of a batch, and in place both are in one slot. */
struct buffer {
    char *start;
    size_t blocks, stride;
};

struct run {
    const struct measure_peer *peer;
    const struct measure_plan *plan;
    struct measure_call call;
    size_t batch; /* calls between two barriers */
    struct buffer input, output;
    int64_t *times_ns; /* of every call, the warm-up first */
    bool wrong;
};

const char *measure_name(unsigned collective)
{
    if (collective == COLLECTIVE_REDUCE_SCATTER)
        return "reduce-scatter";
    return collective == COLLECTIVE_REDUCE_SCATTERV ? "reduce-scatterv" : collective_name(collective);
}

static int64_t now_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static size_t default_iterations(size_t bytes, size_t buffer_bytes)
{
    if (bytes <= SMALL_BYTES)
        return SMALL_ITERATIONS;

    size_t iterations = LARGE_TOTAL_BYTES / buffer_bytes;
    if (iterations < LARGE_ITERATIONS_MIN)
        return LARGE_ITERATIONS_MIN;
    return iterations < LARGE_ITERATIONS_MAX ? iterations : LARGE_ITERATIONS_MAX;
}

static char *block_of(const struct run *run, const struct buffer *buffer, size_t slot, size_t block)
{
    return buffer->start + slot * buffer->stride + block * run->call.bytes;
}

/* What the sender has for the receiver. A block that is only moved is a reduction over one rank, and starts
 * at a position of its own. */
static struct pattern pattern_between(const struct run *run, int sender, int receiver)
{
    const struct measure_plan *plan = run->plan;
    struct pattern pattern = {plan->type, plan->op, plan->element_size, run->call.count, 0, 1, 0};
    uint32_t route = shape_of(plan->collective).input & HOLDS_EACH ? (uint32_t)receiver : 0;

    if (collective_traits(plan->collective) & TRAIT_REDUCES) {
        pattern.rank = sender;
        pattern.size = run->peer->size;
    } else {
        route = route * (uint32_t)run->peer->size + (uint32_t)sender;
    }
    pattern.origin = route * 0x2545f491U;
    return pattern;
}

static void prepare(const struct run *run, size_t first, size_t calls)
{
    for (size_t slot = 0; slot < calls; slot++) {
        if (!run->call.in_place || run->output.blocks > run->input.blocks)
            memset(block_of(run, &run->output, slot, 0), UNWRITTEN, run->output.blocks * run->call.bytes);
        for (size_t block = 0; block < run->input.blocks; block++) {
            struct pattern pattern = pattern_between(run, run->peer->rank, (int)block);

            pattern_fill(&pattern, first + slot, block_of(run, &run->input, slot, block));
        }
    }
}

static bool time_calls(const struct run *run, size_t first, size_t calls)
{
    struct measure_call call = run->call;
    int64_t start = now_ns();

    for (size_t slot = 0; slot < calls; slot++) {
        call.input = block_of(run, &run->input, slot, 0);
        call.output = block_of(run, &run->output, slot, 0);
        if (!run->peer->run(run->peer->context, &call))
            return false;

        int64_t end = now_ns();
        run->times_ns[first + slot] = end - start;
        start = end;
    }
    return true;
}

static void check(struct run *run, size_t call, size_t slot)
{
    bool from_each = shape_of(run->plan->collective).output & HOLDS_EACH;

    for (size_t block = 0; block < run->output.blocks && !run->wrong; block++) {
        struct pattern pattern =
            pattern_between(run, from_each ? (int)block : run->call.root, run->peer->rank);
        size_t element = pattern_first_wrong(&pattern, call, block_of(run, &run->output, slot, block));

        run->wrong = element < pattern.count;
        if (run->wrong)
            message(EXIT_FAILED, "rank %d got a wrong result: call %zu of %zu bytes, element %zu",
                    run->peer->rank, call, run->call.bytes, block * pattern.count + element);
    }
}

static bool barrier(const struct measure_peer *peer)
{
    return peer->run(peer->context, &(struct measure_call){.collective = COLLECTIVE_BARRIER});
}

static bool allreduce(const struct measure_peer *peer, void *values, size_t count, trib_type type, trib_op op)
{
    return peer->run(peer->context,
                     &(struct measure_call){COLLECTIVE_ALLREDUCE, values, values, count,
                                            count * trib_type_size(type), type, op, .in_place = true});
}

/* The barriers keep one rank's filling and checking from competing with another's timed call for a core. */
static bool run_calls(struct run *run, size_t total)
{
    for (size_t first = 0; first < total; first += run->batch) {
        size_t calls = total - first < run->batch ? total - first : run->batch;

        prepare(run, first, calls);
        if (!barrier(run->peer) || !time_calls(run, first, calls) || !barrier(run->peer))
            return false;
        for (size_t slot = 0; slot < calls; slot++)
            check(run, first + slot, slot);
    }
    return true;
}

static int compare_times(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;

    return (first > second) - (first < second);
}

/* A call on its own takes as long as its slowest rank. Back to back, one stall falls into different calls on
 * different ranks, where taking the slowest would count it twice, so there the ranks are averaged. */
static bool summarise(const struct run *run, int64_t *times_ns, struct measure_result *result)
{
    const struct measure_peer *peer = run->peer;
    bool averaged = run->batch > 1;
    double ns_per_us = averaged ? 1000.0 * peer->size : 1000.0, total = 0;
    size_t count = result->iterations;
    int32_t wrong = run->wrong;

    if (!allreduce(peer, times_ns, count, TRIB_I64, averaged ? TRIB_SUM : TRIB_MAX) ||
        !allreduce(peer, &wrong, 1, TRIB_I32, TRIB_MAX))
        return false;
    qsort(times_ns, count, sizeof(*times_ns), compare_times);
    for (size_t i = 0; i < count; i++)
        total += (double)times_ns[i];

    size_t below = (count - 1) / 2, above = count / 2, p99 = (count * 99 + 99) / 100 - 1;
    result->p50_us = ((double)times_ns[below] + (double)times_ns[above]) / 2 / ns_per_us;
    result->p99_us = (double)times_ns[p99] / ns_per_us;
    result->mean_us = total / (double)count / ns_per_us;
    result->wrong = wrong || run->wrong;
    return true;
}

/* The kernel would promise more memory than exists, and kill the process when it is touched. */
static char *allocate(size_t bytes)
{
    size_t pages = bytes / (size_t)sysconf(_SC_PAGESIZE);

    return pages < (size_t)sysconf(_SC_PHYS_PAGES)
               ? aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 1) * ALIGNMENT)
               : NULL;
}

/* With a root, a rank may return before the others have begun, so calls in a row would only fill queues. */
static size_t batch_for(const struct measure_plan *plan, size_t bytes, size_t buffer_bytes)
{
    if (bytes > SMALL_BYTES || collective_traits(plan->collective) & TRAIT_ROOTED)
        return 1;
    return buffer_bytes > SMALL_BATCH_BYTES / SMALL_BATCH ? SMALL_BATCH_BYTES / buffer_bytes : SMALL_BATCH;
}

/* Returns the memory that both buffers lie in, or NULL. */
static char *lay_out(struct run *run)
{
    const struct measure_peer *peer = run->peer;
    struct buffer *input = &run->input, *output = &run->output;
    struct shape shape = shape_of(run->call.collective);

    input->blocks = shape_blocks(shape.input, (unsigned)peer->size, peer->rank == run->call.root);
    output->blocks = shape_blocks(shape.output, (unsigned)peer->size, peer->rank == run->call.root);
    input->stride = input->blocks * run->call.bytes;
    output->stride = output->blocks * run->call.bytes;
    run->call.in_place = run->call.collective == COLLECTIVE_BROADCAST ||
                         (run->plan->in_place && input->blocks && output->blocks);
    if (!run->call.in_place) {
        size_t output_offset = (run->batch * input->stride + ALIGNMENT) / ALIGNMENT * ALIGNMENT;

        input->start = allocate(output_offset + run->batch * output->stride);
        output->start = input->start ? input->start + output_offset : NULL;
        return input->start;
    }

    struct buffer *larger = input->blocks > output->blocks ? input : output;
    struct buffer *smaller = larger == input ? output : input;
    bool within = larger->blocks > smaller->blocks && larger->blocks > 1 &&
                  !(collective_traits(run->call.collective) & TRAIT_REDUCES);

    larger->start = allocate(run->batch * larger->stride);
    smaller->start = larger->start && within ? block_of(run, larger, 0, (size_t)peer->rank) : larger->start;
    smaller->stride = larger->stride;
    return larger->start;
}

/* Returns the memory that both lists lie in, or NULL. */
static trib_block *list_blocks(struct measure_call *call, size_t ranks)
{
    trib_block *blocks = calloc(ranks, sizeof(trib_block) + sizeof(size_t));

    if (!blocks)
        return NULL;
    size_t *counts = (size_t *)(blocks + ranks);
    for (size_t rank = 0; rank < ranks; rank++) {
        blocks[rank] = (trib_block){rank * call->bytes, call->bytes};
        counts[rank] = call->count;
    }
    call->counts = counts;
    call->blocks = blocks;
    return blocks;
}

static size_t buffer_bytes_for(const struct measure_peer *peer, const struct measure_plan *plan, size_t bytes)
{
    struct shape shape = shape_of(plan->collective);
    size_t blocks = (shape.input | shape.output) & HOLDS_EACH ? (size_t)peer->size : 1;

    return bytes <= SIZE_MAX / 4 / blocks ? bytes * blocks : SIZE_MAX;
}

bool measure(const struct measure_peer *peer, const struct measure_plan *plan, size_t bytes,
             struct measure_result *result)
{
    size_t buffer_bytes = buffer_bytes_for(peer, plan, bytes);
    size_t iterations = plan->iterations ? (size_t)plan->iterations : default_iterations(bytes, buffer_bytes);
    size_t warmup = plan->warmup >= 0 ? (size_t)plan->warmup : (iterations + 9) / 10;
    struct run run = {
        .peer = peer,
        .plan = plan,
        .call = {plan->collective, NULL, NULL, bytes / plan->element_size, bytes, plan->type, plan->op,
                 .root = plan->root},
        .batch = batch_for(plan, bytes, buffer_bytes),
        .times_ns = calloc(warmup + iterations, sizeof(int64_t)),
    };
    char *memory = buffer_bytes < SIZE_MAX ? lay_out(&run) : NULL;
    trib_block *lists = list_blocks(&run.call, (size_t)peer->size);
    bool finished = false;

    *result = (struct measure_result){.bytes = bytes, .buffer_bytes = buffer_bytes, .iterations = iterations};
    if (memory && lists && run.times_ns)
        finished = run_calls(&run, warmup + iterations) && summarise(&run, run.times_ns + warmup, result);
    else
        message(EXIT_FAILED, "this host has too little memory to measure %zu bytes; try a smaller size%s",
                bytes, plan->in_place ? "" : " or --in-place");
    free(memory);
    free(lists);
    free(run.times_ns);
    return finished;
}

bool measure_fit(const struct measure_result *results, size_t count, struct measure_fit *fit)
{
    const struct measure_result *end = results + count;
    double weights = 0, mean_bytes = 0, mean_us = 0, spread = 0, together = 0;
    bool differ = false;

    for (const struct measure_result *one = results; one < end; one++) {
        if (one->p50_us <= 0 || one->wrong)
            return false;
        differ |= one->bytes != results->bytes;
        weights += 1 / (one->p50_us * one->p50_us);
        mean_bytes += (double)one->bytes / (one->p50_us * one->p50_us);
        mean_us += 1 / one->p50_us;
    }
    if (!differ)
        return false;
    mean_bytes /= weights;
    mean_us /= weights;
    for (const struct measure_result *one = results; one < end; one++) {
        double offset = ((double)one->bytes - mean_bytes) / one->p50_us;

        spread += offset * offset / weights;
        together += offset * (1 - mean_us / one->p50_us) / weights;
    }

    double us_per_byte = fmax(together / spread, 0), latency_us = mean_us - us_per_byte * mean_bytes;
    if (latency_us < 0) { /* the best line through the origin */
        latency_us = 0;
        us_per_byte = (together + mean_bytes * mean_us) / (spread + mean_bytes * mean_bytes);
    }
    *fit = (struct measure_fit){latency_us, us_per_byte * 1000, 0};
    for (const struct measure_result *one = results; one < end; one++)
        fit->error =
            fmax(fit->error, fabs((latency_us + us_per_byte * (double)one->bytes) / one->p50_us - 1));
    return true;
}
