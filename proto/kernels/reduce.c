/* Chooses among the kernel tables at run time, and names types and operators. */
#include "proto/kernels/kernels.h"

#include <stdatomic.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#include <xmmintrin.h>
#endif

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

static const struct kernel_table *const tables[REDUCE_ISA_COUNT] = {
    [REDUCE_PORTABLE] = &kernels_portable,
#ifdef __x86_64__
    [REDUCE_SSE] = &kernels_sse,
    [REDUCE_AVX2] = &kernels_avx2,
    [REDUCE_AVX512] = &kernels_avx512,
#endif
};

/* The features are those that meson.build compiles each table with. */
static enum reduce_isa ask_cpu(void)
{
#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx;

    __builtin_cpu_init();
    if (!__builtin_cpu_supports("sse4.2"))
        return REDUCE_PORTABLE;
    if (!__builtin_cpu_supports("avx2") || !__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_F16C))
        return REDUCE_SSE;
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") ? REDUCE_AVX512
                                                                                    : REDUCE_AVX2;
#else
    return REDUCE_PORTABLE;
#endif
}

/* CPUID takes microseconds in a virtual machine, so the answer is kept. */
enum reduce_isa reduce_best_isa(void)
{
    static _Atomic enum reduce_isa known = REDUCE_ISA_COUNT;
    enum reduce_isa isa = atomic_load_explicit(&known, memory_order_relaxed);

    if (isa == REDUCE_ISA_COUNT)
        known = isa = ask_cpu();
    return isa;
}

const char *reduce_isa_name(enum reduce_isa isa)
{
    return (unsigned)isa < REDUCE_ISA_COUNT ? isa_names[isa] : NULL;
}

const struct reducer *reduce_find(unsigned type, unsigned op, enum reduce_isa isa)
{
    if ((unsigned)isa > reduce_best_isa() || type >= KERNEL_TYPE_END || op >= KERNEL_OP_END)
        return NULL;
    const struct reducer *reducer = &tables[isa]->reducers[type][op];

    return reducer->merge ? reducer : NULL;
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

/* On x86-64 the kernels use only SSE's state, which is far cheaper to switch than the x87's. */
void reduce_enter(union reduce_environment *saved)
{
#ifdef __x86_64__
    saved->control = _mm_getcsr();
    if ((saved->control & ~_MM_EXCEPT_MASK) != _MM_MASK_MASK)
        _mm_setcsr(_MM_MASK_MASK);
#else
    fegetenv(&saved->whole);
    fesetenv(FE_DFL_ENV);
#endif
}

void reduce_leave(const union reduce_environment *saved)
{
#ifdef __x86_64__
    if (_mm_getcsr() != saved->control)
        _mm_setcsr(saved->control);
#else
    fesetenv(&saved->whole);
#endif
}

void reduce_copy(void *partial, const void *input, size_t bytes, const void *soon)
{
    (void)soon;
    if (bytes > 0)
        memcpy(partial, input, bytes);
}

void reduce_narrow(const struct reducer *reducer, void *wire, const void *memory, size_t bytes)
{
    union reduce_environment saved;

    if (!reducer->narrow) {
        reduce_copy(wire, memory, bytes, memory);
        return;
    }
    reduce_enter(&saved);
    reducer->narrow(wire, memory, bytes);
    reduce_leave(&saved);
}

void reduce_widen(const struct reducer *reducer, void *memory, const void *wire, size_t bytes)
{
    union reduce_environment saved;

    if (!reducer->widen) {
        reduce_copy(memory, wire, bytes, wire);
        return;
    }
    reduce_enter(&saved);
    reducer->widen(memory, wire, bytes, wire);
    reduce_leave(&saved);
}
