#include "client/cli/perf/sweep.h"

#include "client/cli/message.h"
#include "client/cli/options.h"

#include <math.h>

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

static void print_fit(const struct measure_result *results, size_t count)
{
    struct measure_fit fit;

    if (measure_fit(results, count, &fit))
        printf("fit: %.1f us latency + %.4g ns per byte, within %.0f%% of every p50\n", fit.latency_us,
               fit.ns_per_byte, ceil(fit.error * 100));
}

/* A barrier has no result, so it never counts as checked. Every row has the fit of the whole sweep. */
static void print_json(const struct measure_plan *plan, int ranks, const struct measure_result *results,
                       size_t count)
{
    char fitted[160] = "\"fit_latency_us\": null, \"fit_ns_per_byte\": null, \"fit_error\": null";
    struct measure_fit fit;

    if (measure_fit(results, count, &fit))
        snprintf(fitted, sizeof fitted,
                 "\"fit_latency_us\": %.3f, \"fit_ns_per_byte\": %.6g, \"fit_error\": %.3f", fit.latency_us,
                 fit.ns_per_byte, fit.error);
    putchar('[');
    for (const struct measure_result *result = results; result < results + count; result++) {
        printf("%s\n  {\"collective\": \"%s\", \"bytes\": %zu, \"ranks\": %d, \"iterations\": %zu, "
               "\"p50_us\": %.3f, "
               "\"p99_us\": %.3f, \"mean_us\": %.3f, \"gbps\": %.6g, \"checked\": %s, %s}",
               result == results ? "" : ",", measure_name(plan->collective), result->bytes, ranks,
               result->iterations, result->p50_us, result->p99_us, result->mean_us, gbps(result),
               is_barrier(plan) || result->wrong ? "false" : "true", fitted);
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
    if (table && status == EXIT_DONE)
        print_fit(results, done);
    if (peer->rank == 0 && plan->json)
        print_json(plan, peer->size, results, done);
    return status;
}
