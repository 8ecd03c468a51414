/* Chooses among the kernel tables at run time, and names types and operators. */
#include "proto/kernels/kernels.h"

static const struct {
    const char *name;
    unsigned size;
} types[KERNEL_TYPE_END] = {
#define X(identifier, number, name, type) [number] = {name, sizeof(type)},
    REDUCE_TYPES(X)
#undef X
};

static const char *const op_names[KERNEL_OP_END] = {
#define X(identifier, number, name) [number] = (name),
    REDUCE_OPS(X)
#undef X
};

static const char *const isa_names[REDUCE_ISA_COUNT] = {
    [REDUCE_PORTABLE] = "portable",
    [REDUCE_SSE] = "sse4.2",
    [REDUCE_AVX2] = "avx2",
    [REDUCE_AVX512] = "avx512",
};

/* NULL if this CPU does not run `isa`. The features are those that meson.build compiles each table with. */
static const struct kernel_table *table_for(enum reduce_isa isa)
{
    switch (isa) {
    case REDUCE_PORTABLE:
        return &kernels_portable;
#ifdef __x86_64__
    case REDUCE_SSE:
        return __builtin_cpu_supports("sse4.2") ? &kernels_sse : NULL;
    case REDUCE_AVX2:
        return __builtin_cpu_supports("avx2") ? &kernels_avx2 : NULL;
    case REDUCE_AVX512:
        return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") ? &kernels_avx512
                                                                                        : NULL;
#endif
    default:
        return NULL;
    }
}

enum reduce_isa reduce_best_isa(void)
{
    enum reduce_isa isa = REDUCE_ISA_COUNT - 1;

    while (!table_for(isa))
        isa--;
    return isa;
}

const char *reduce_isa_name(enum reduce_isa isa)
{
    return (unsigned)isa < REDUCE_ISA_COUNT ? isa_names[isa] : NULL;
}

const struct reducer *reduce_find(unsigned type, unsigned op, enum reduce_isa isa)
{
    const struct kernel_table *table = table_for(isa);

    if (!table || type >= KERNEL_TYPE_END || op >= KERNEL_OP_END || !table->pairs[type][op].merge)
        return NULL;
    return &table->pairs[type][op];
}

const char *reduce_type_name(unsigned type)
{
    return type < KERNEL_TYPE_END ? types[type].name : NULL;
}

const char *reduce_op_name(unsigned op)
{
    return op < KERNEL_OP_END ? op_names[op] : NULL;
}

unsigned reduce_type_size(unsigned type)
{
    return type < KERNEL_TYPE_END ? types[type].size : 0;
}
