/* A float32 sum as a program, to measure beside the built-in one: as its author would first write it, and
 * with the two changes that docs/programs-operators.md suggests for speed. */
#include <trib/program.h>

typedef float loose_float __attribute__((aligned(1)));

static void merge_plainly(void *partials, const void *others, size_t count)
{
    float *sums = partials;
    const float *terms = others;

    for (size_t i = 0; i < count; i++)
        sums[i] += terms[i];
}

#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static void
merge(void *partials, const void *others, size_t count)
{
    float *restrict sums = partials;
    const loose_float *restrict terms = others;

    for (size_t i = 0; i < count; i++)
        sums[i] += terms[i];
}

#define OF_FLOATS \
    .input_size = 4, .partial_size = 4, .output_size = 4, .input_type = "f32", .output_type = "f32"

static const struct trib_operator operators[] = {
    {.name = "f32sum", .flags = TRIB_OPERATOR_UNALIGNED, OF_FLOATS, .merge = merge},
    {.name = "plainsum", OF_FLOATS, .merge = merge_plainly},
    {0}};

TRIB_PROGRAM(.summary = "Sums floats, for the benchmarks", .operators = operators);
