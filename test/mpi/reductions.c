/* Every reduction, and every datatype with every operator that MPI allows it. The expected values are the
 * host MPI's own, from MPI_Reduce_local. */
#include "test/mpi/program.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    ARITHMETIC = 1,
    ADDITIVE = 2,
    LOGICAL = 4,
    BITWISE = 8,
    LOCATING = 16,
    FORTRAN_INTEGER = ARITHMETIC | ADDITIVE | BITWISE,
    C_INTEGER = FORTRAN_INTEGER | LOGICAL,
    REAL = ARITHMETIC | ADDITIVE,
};

enum form {
    ALLREDUCE,
    REDUCE,
    REDUCE_SCATTER_BLOCK,
    REDUCE_SCATTER,
    FORMS
};

/* `kind` is how a value is made: i signed, u unsigned, b boolean, f float. */
struct type {
    MPI_Datatype handle;
    unsigned operators;
    char kind;
    size_t width;
};

struct trial {
    MPI_Comm comm;
    const struct type *type;
    MPI_Op op;
    enum form form;
    bool in_place;
    int count, root;
};

static size_t extent_of(const struct type *type)
{
    MPI_Aint lower, extent;

    MPI_Type_get_extent(type->handle, &lower, &extent);
    return (size_t)extent;
}

/* Floats are small and whole, so that no order of summing rounds. MPICH 4.0 compares unsigned numbers as if
 * they were signed, and Open MPI 4.1 errs for MPI_UNSIGNED_LONG and MPI_OFFSET, so those keep their top bit
 * clear. */
static void put_value(const struct trial *trial, char *place, uint64_t random)
{
    const struct type *type = trial->type;
    bool few = type->kind == 'f' || type->operators == LOCATING || random % 4 == 0;
    int64_t number = type->kind == 'b' ? (int64_t)(random >> 8 & 1)
                     : few             ? (int64_t)(random >> 8 & 3) - (type->kind != 'u')
                                       : (int64_t)random;
    float narrow = (float)number + 2;
    double wide = narrow;

    memcpy(place,
           type->kind != 'f'  ? (void *)&number
           : type->width == 4 ? (void *)&narrow
                              : (void *)&wide,
           type->width);
    if (type->kind == 'u' && (trial->op == MPI_MIN || trial->op == MPI_MAX))
        place[type->width - 1] &= 0x7f;
}

/* The padding of pairs is the caller's, and gets `padding`. */
static char *input_of(const struct trial *trial, int rank, size_t count, int padding)
{
    const struct type *type = trial->type;
    size_t extent = extent_of(type), bytes = count * extent;
    char *input = memset(allocate(bytes), padding, bytes);
    uint64_t state = (uint64_t)rank * 977 + count;

    for (size_t at = 0; at < bytes; at += type->operators == LOCATING ? extent : type->width) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        put_value(trial, input + at, state ^ state >> 33);
        if (type->operators == LOCATING)
            memcpy(input + at + extent / 2, &(int){(int)(state >> 60) - 8}, sizeof(int));
    }
    return input;
}

static void copy_elements(const struct type *type, char *to, const char *from, size_t count)
{
    size_t extent = extent_of(type);

    for (size_t at = 0; at < count * extent; at += extent) {
        memcpy(to + at, from + at, type->operators == LOCATING ? type->width : extent);
        if (type->operators == LOCATING)
            memcpy(to + at + extent / 2, from + at + extent / 2, sizeof(int));
    }
}

static char *result_of(const struct trial *trial, size_t count)
{
    char *result = input_of(trial, 0, count, 0);

    for (int rank = 1; rank < size_of(trial->comm); rank++) {
        char *input = input_of(trial, rank, count, 0);

        MPI_Reduce_local(input, result, (int)count, trial->type->handle, trial->op);
        free(input);
    }
    return result;
}

static void call(const struct trial *trial, const void *input, void *output, const count_t *counts)
{
    MPI_Datatype type = trial->type->handle;
    const void *from = trial->in_place ? MPI_IN_PLACE : input;

    if (trial->form == ALLREDUCE)
        WIDEST(MPI_Allreduce)(from, output, trial->count, type, trial->op, trial->comm);
    else if (trial->form == REDUCE && rank_in(trial->comm) == trial->root)
        WIDEST(MPI_Reduce)(from, output, trial->count, type, trial->op, trial->root, trial->comm);
    else if (trial->form == REDUCE)
        WIDEST(MPI_Reduce)(input, NULL, trial->count, type, trial->op, trial->root, trial->comm);
    else if (trial->form == REDUCE_SCATTER_BLOCK)
        WIDEST(MPI_Reduce_scatter_block)(from, output, trial->count, type, trial->op, trial->comm);
    else
        WIDEST(MPI_Reduce_scatter)(from, output, counts, type, trial->op, trial->comm);
}

static void run_trial(const struct trial *trial)
{
    int rank = rank_in(trial->comm);
    bool scatters = trial->form >= REDUCE_SCATTER_BLOCK;
    count_t counts[MAX_RANKS] = {0};
    size_t extent = extent_of(trial->type), total = scatters ? 0 : trial->count, first = 0;

    for (int other = 0; other < size_of(trial->comm); other++) {
        counts[other] =
            trial->form == REDUCE_SCATTER ? (other + trial->root) % 3 * trial->count : trial->count;
        first += scatters && other < rank ? counts[other] : 0;
        total += scatters ? counts[other] : 0;
    }

    size_t wanted = trial->form == REDUCE && rank != trial->root ? 0 : counts[rank];
    char *input = input_of(trial, rank, total, 0x11), *result = result_of(trial, total);
    char *output = input_of(trial, trial->in_place ? rank : MAX_RANKS, total, 0x22);
    char *expected = memcpy(allocate(total * extent), output, total * extent);

    call(trial, input, output, counts);
    /* The host's MPI may overwrite padding, but the library must not. */
    if (!getenv("LD_PRELOAD"))
        memcpy(expected, output, wanted * extent);
    copy_elements(trial->type, expected, result + first * extent, wanted);

    char name[MPI_MAX_OBJECT_NAME];
    MPI_Type_get_name(trial->type->handle, name, &(int){0});
    EXPECT(memcmp(output, expected, (trial->in_place ? wanted : total) * extent) == 0,
           "form %d of %d %s with operator %d is wrong: in place %d", trial->form, trial->count, name,
           (int)MPI_Op_c2f(trial->op), trial->in_place);
    free(input);
    free(result);
    free(output);
    free(expected);
}

void sweep_reductions(MPI_Comm comm, int count)
{
    const struct type numbers = {MPI_INT64_T, C_INTEGER, 'i', 8}, pairs = {MPI_DOUBLE_INT, LOCATING, 'f', 8};

    for (int step = 0; step < FORMS * 4; step++) {
        run_trial(&(struct trial){comm, step & 1 ? &pairs : &numbers, step & 1 ? MPI_MAXLOC : MPI_SUM,
                                  (enum form)(step / 4), step & 2, count, step % size_of(comm)});
    }
}

void sweep_operators(MPI_Comm comm)
{
    const struct type types[] = {
        {MPI_SIGNED_CHAR, C_INTEGER, 'i', 1},
        {MPI_SHORT, C_INTEGER, 'i', 2},
        {MPI_INT, C_INTEGER, 'i', 4},
        {MPI_LONG, C_INTEGER, 'i', 8},
        {MPI_LONG_LONG, C_INTEGER, 'i', 8},
        {MPI_INT8_T, C_INTEGER, 'i', 1},
        {MPI_INT16_T, C_INTEGER, 'i', 2},
        {MPI_INT32_T, C_INTEGER, 'i', 4},
        {MPI_INT64_T, C_INTEGER, 'i', 8},
        {MPI_UNSIGNED_CHAR, C_INTEGER, 'u', 1},
        {MPI_UNSIGNED_SHORT, C_INTEGER, 'u', 2},
        {MPI_UNSIGNED, C_INTEGER, 'u', 4},
        {MPI_UNSIGNED_LONG, C_INTEGER, 'u', 8},
        {MPI_UNSIGNED_LONG_LONG, C_INTEGER, 'u', 8},
        {MPI_UINT8_T, C_INTEGER, 'u', 1},
        {MPI_UINT16_T, C_INTEGER, 'u', 2},
        {MPI_UINT32_T, C_INTEGER, 'u', 4},
        {MPI_UINT64_T, C_INTEGER, 'u', 8},
        {MPI_AINT, FORTRAN_INTEGER, 'i', 8},
        {MPI_OFFSET, FORTRAN_INTEGER, 'u', 8},
        {MPI_COUNT, FORTRAN_INTEGER, 'i', 8},
        {MPI_INTEGER, FORTRAN_INTEGER, 'i', 4},
        {MPI_INTEGER1, FORTRAN_INTEGER, 'i', 1},
        {MPI_INTEGER2, FORTRAN_INTEGER, 'i', 2},
        {MPI_INTEGER4, FORTRAN_INTEGER, 'i', 4},
        {MPI_INTEGER8, FORTRAN_INTEGER, 'i', 8},
        {MPI_FLOAT, REAL, 'f', 4},
        {MPI_DOUBLE, REAL, 'f', 8},
        {MPI_REAL, REAL, 'f', 4},
        {MPI_DOUBLE_PRECISION, REAL, 'f', 8},
        {MPI_REAL4, REAL, 'f', 4},
        {MPI_REAL8, REAL, 'f', 8},
        {MPI_C_FLOAT_COMPLEX, ADDITIVE, 'f', 4},
        {MPI_C_DOUBLE_COMPLEX, ADDITIVE, 'f', 8},
        {MPI_CXX_FLOAT_COMPLEX, ADDITIVE, 'f', 4},
        {MPI_CXX_DOUBLE_COMPLEX, ADDITIVE, 'f', 8},
        {MPI_COMPLEX, ADDITIVE, 'f', 4},
        {MPI_DOUBLE_COMPLEX, ADDITIVE, 'f', 8},
        {MPI_COMPLEX8, ADDITIVE, 'f', 4},
        {MPI_COMPLEX16, ADDITIVE, 'f', 8},
        {MPI_C_BOOL, LOGICAL, 'b', 1},
        {MPI_CXX_BOOL, LOGICAL, 'b', 1},
        {MPI_LOGICAL, LOGICAL, 'b', 4},
        {MPI_BYTE, BITWISE, 'u', 1},
        {MPI_FLOAT_INT, LOCATING, 'f', 4},
        {MPI_DOUBLE_INT, LOCATING, 'f', 8},
        {MPI_LONG_INT, LOCATING, 'i', 8},
        {MPI_SHORT_INT, LOCATING, 'i', 2},
        {MPI_2INT, LOCATING, 'i', 4},
        {MPI_2INTEGER, LOCATING, 'i', 4},
    };
    const struct {
        MPI_Op handle;
        unsigned needs;
    } operators[] = {
        {MPI_SUM, ADDITIVE}, {MPI_PROD, ARITHMETIC}, {MPI_MIN, ARITHMETIC},  {MPI_MAX, ARITHMETIC},
        {MPI_LAND, LOGICAL}, {MPI_LOR, LOGICAL},     {MPI_LXOR, LOGICAL},    {MPI_BAND, BITWISE},
        {MPI_BOR, BITWISE},  {MPI_BXOR, BITWISE},    {MPI_MINLOC, LOCATING}, {MPI_MAXLOC, LOCATING},
    };

    for (const struct type *type = types; type < types + COUNT(types); type++) {
        for (size_t i = 0; i < COUNT(operators); i++) {
            if (type->operators & operators[i].needs)
                run_trial(&(struct trial){comm, type, operators[i].handle, ALLREDUCE, .count = 67});
        }
    }

    unsigned long top = rank_in(comm) ? 1 : UINT64_MAX;
    MPI_Allreduce(MPI_IN_PLACE, &top, 1, MPI_UNSIGNED_LONG, MPI_MAX, comm);
    EXPECT(top == UINT64_MAX || !getenv("LD_PRELOAD"), "an unsigned maximum is %lu", top);
}
