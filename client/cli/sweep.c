#include "client/cli/sweep.h"

#include "client/cli/message.h"
#include "client/cli/options.h"

static bool is_barrier(const struct measure_plan *plan)
{
    return plan->collective == COLLECTIVE_BARRIER;
}

static double gbps(const struct measure_result *result)
{
    return result->p50_us > 0 ? (double)result->buffer_bytes * 8 / result->p50_us / 1000 : 0;
}

static void print_heading(const struct measure_plan *plan, int ranks)
{
    unsigned traits = collective_traits(plan->collective);

    printf("%s", measure_name(plan->collective));
    if (traits & TRAIT_REDUCES)
        printf(", %s", trib_op_name(plan->op));
    if (!is_barrier(plan))
        printf(" of %s%s", trib_type_name(plan->type), plan->in_place ? " in place" : "");
    if (traits & TRAIT_ROOTED)
        printf(", root %d", plan->root);
    printf(", %d rank%s\n%12s %11s %12s %12s %12s %9s  %s\n", ranks, ranks == 1 ? "" : "s", "bytes",
           "iterations", "p50 us", "p99 us", "mean us", "Gb/s", "results");
}

/* Flushed, because a sweep can take minutes. */
static void print_row(const struct measure_plan *plan, const struct measure_result *result)
{
    const char *verdict = result->wrong ? "WRONG" : "checked";

    printf("%12zu %11zu %12.1f %12.1f %12.1f %9.3f  %s\n", result->bytes, result->iterations, result->p50_us,
           result->p99_us, result->mean_us, gbps(result), is_barrier(plan) ? "-" : verdict);
    fflush(stdout);
}

/* A barrier has no result, so it never counts as checked. */
static void print_json(const struct measure_plan *plan, int ranks, const struct measure_result *results,
                       size_t count)
{
    putchar('[');
    for (const struct measure_result *result = results; result < results + count; result++) {
        printf("%s\n  {\"collective\": \"%s\", \"bytes\": %zu, \"ranks\": %d, \"iterations\": %zu, "
               "\"p50_us\": %.3f, "
               "\"p99_us\": %.3f, \"mean_us\": %.3f, \"gbps\": %.6g, \"checked\": %s}",
               result == results ? "" : ",", measure_name(plan->collective), result->bytes, ranks,
               result->iterations, result->p50_us, result->p99_us, result->mean_us, gbps(result),
               is_barrier(plan) || result->wrong ? "false" : "true");
    }
    puts("\n]");
}

int sweep_run(const struct measure_peer *peer, const struct measure_plan *plan)
{
    struct measure_result results[MEASURE_MAX_SIZES];
    bool table = peer->rank == 0 && !plan->json;
    int status = options_check_root(plan->root, peer->size);
    size_t done = 0;

    if (status != EXIT_DONE)
        return status;
    if (table)
        print_heading(plan, peer->size);
    for (; done < plan->size_count && status == EXIT_DONE; done++) {
        if (!measure(peer, plan, plan->sizes[done], &results[done])) {
            status = EXIT_FAILED;
            break;
        }
        if (table)
            print_row(plan, &results[done]);
        if (results[done].wrong)
            status = message(EXIT_FAILED, "the results of %zu bytes were wrong", results[done].bytes);
    }
    if (peer->rank == 0 && plan->json)
        print_json(plan, peer->size, results, done);
    return status;
}
