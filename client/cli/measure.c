#include "client/cli/measure.h"

#include "client/cli/message.h"
#include "client/cli/pattern.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    SMALL_BYTES = 1024, /* up to here a barrier would cost as much as the call, so calls run back to back */
    SMALL_BATCH = 1000,
    SMALL_ITERATIONS = 1000,
    LARGE_ITERATIONS_MIN = 5,
    LARGE_ITERATIONS_MAX = 200,
    LARGE_TOTAL_BYTES = 256 << 20,
    ALIGNMENT = 4096,
};

struct run {
    const struct measure_peer *peer;
    const struct measure_plan *plan;
    struct pattern pattern;
    size_t bytes;
    size_t batch;         /* calls between two barriers, each with a slot of its own in the buffers */
    char *input, *output; /* the same if in place */
    int64_t *times_ns;    /* of every call, the warm-up first */
    bool wrong;
};

static int64_t now_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static size_t default_iterations(size_t bytes)
{
    if (bytes <= SMALL_BYTES)
        return SMALL_ITERATIONS;

    size_t iterations = LARGE_TOTAL_BYTES / bytes;
    if (iterations < LARGE_ITERATIONS_MIN)
        return LARGE_ITERATIONS_MIN;
    return iterations < LARGE_ITERATIONS_MAX ? iterations : LARGE_ITERATIONS_MAX;
}

/* No right result holds a zero, so an output that the call did not write cannot pass. */
static void prepare(const struct run *run, size_t first, size_t calls)
{
    if (run->output != run->input)
        memset(run->output, 0, calls * run->bytes);
    for (size_t i = 0; i < calls; i++)
        pattern_fill(&run->pattern, first + i, run->input + i * run->bytes);
}

static bool time_calls(const struct run *run, size_t first, size_t calls)
{
    const struct measure_peer *peer = run->peer;
    const struct measure_plan *plan = run->plan;
    int64_t start = now_ns();

    for (size_t i = 0; i < calls; i++) {
        size_t slot = i * run->bytes;

        if (plan->barrier ? !peer->barrier(peer->context)
                          : !peer->allreduce(peer->context, run->input + slot, run->output + slot,
                                             run->pattern.count, plan->type, plan->op))
            return false;

        int64_t end = now_ns();
        run->times_ns[first + i] = end - start;
        start = end;
    }
    return true;
}

static void check(struct run *run, size_t first, size_t calls)
{
    for (size_t i = 0; i < calls && !run->wrong; i++) {
        size_t element = pattern_first_wrong(&run->pattern, first + i, run->output + i * run->bytes);

        run->wrong = element < run->pattern.count;
        if (run->wrong)
            message(EXIT_FAILED, "rank %d got a wrong result: call %zu of %zu bytes, element %zu",
                    run->peer->rank, first + i, run->bytes, element);
    }
}

/* The barriers keep one rank's filling and checking from competing with another's timed call for a core. */
static bool run_calls(struct run *run, size_t total)
{
    const struct measure_peer *peer = run->peer;

    for (size_t first = 0; first < total; first += run->batch) {
        size_t calls = total - first < run->batch ? total - first : run->batch;

        prepare(run, first, calls);
        if (!peer->barrier(peer->context) || !time_calls(run, first, calls) || !peer->barrier(peer->context))
            return false;
        check(run, first, calls);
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

    if (!peer->allreduce(peer->context, times_ns, times_ns, count, TRIB_I64,
                         averaged ? TRIB_SUM : TRIB_MAX) ||
        !peer->allreduce(peer->context, &wrong, &wrong, 1, TRIB_I32, TRIB_MAX))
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

bool measure(const struct measure_peer *peer, const struct measure_plan *plan, size_t bytes,
             struct measure_result *result)
{
    size_t iterations = plan->iterations ? (size_t)plan->iterations : default_iterations(bytes);
    size_t warmup = plan->warmup >= 0 ? (size_t)plan->warmup : (iterations + 9) / 10;
    struct run run = {
        .peer = peer,
        .plan = plan,
        .pattern = {plan->type, plan->op, plan->element_size, bytes / plan->element_size, peer->rank,
                    peer->size},
        .bytes = bytes,
        .batch = bytes <= SMALL_BYTES ? SMALL_BATCH : 1,
        .times_ns = calloc(warmup + iterations, sizeof(int64_t)),
    };
    size_t output_offset = plan->in_place ? 0 : (run.batch * bytes + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
    bool finished = false;

    *result = (struct measure_result){.bytes = bytes, .iterations = iterations};
    run.input = allocate(output_offset + run.batch * bytes);
    if (run.input && run.times_ns) {
        run.output = run.input + output_offset;
        finished = run_calls(&run, warmup + iterations) && summarise(&run, run.times_ns + warmup, result);
    } else {
        message(EXIT_FAILED, "this host has too little memory to measure %zu bytes; try a smaller size%s",
                bytes, plan->in_place ? "" : " or --in-place");
    }
    free(run.input);
    free(run.times_ns);
    return finished;
}
