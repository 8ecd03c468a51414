#include "client/mpi/offload/element.h"

#include <stdbool.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The classes by which MPI says what an operator takes. */
enum family {
    SIGNED = 1 << 0,
    UNSIGNED = 1 << 1,
    FORTRAN_INTEGER = 1 << 2, /* and the types that all languages share */
    REAL = 1 << 3,
    COMPLEX = 1 << 4,
    LOGICAL = 1 << 5,
    BYTE = 1 << 6,
    INTEGER_PAIR = 1 << 7,
    REAL_PAIR = 1 << 8,
    INTEGERS = SIGNED | UNSIGNED | FORTRAN_INTEGER,
    PAIRS = INTEGER_PAIR | REAL_PAIR,
};

/* Sizes are asked of MPI, because those of Fortran's types depend on how it was built. */
static const struct {
    MPI_Datatype type;
    enum family family;
} types[] = {
    {MPI_DOUBLE, REAL},
    {MPI_FLOAT, REAL},
    {MPI_INT, SIGNED},
    {MPI_LONG, SIGNED},
    {MPI_LONG_LONG, SIGNED},
    {MPI_SHORT, SIGNED},
    {MPI_SIGNED_CHAR, SIGNED},
    {MPI_INT8_T, SIGNED},
    {MPI_INT16_T, SIGNED},
    {MPI_INT32_T, SIGNED},
    {MPI_INT64_T, SIGNED},
    {MPI_UNSIGNED, UNSIGNED},
    {MPI_UNSIGNED_LONG, UNSIGNED},
    {MPI_UNSIGNED_LONG_LONG, UNSIGNED},
    {MPI_UNSIGNED_SHORT, UNSIGNED},
    {MPI_UNSIGNED_CHAR, UNSIGNED},
    {MPI_UINT8_T, UNSIGNED},
    {MPI_UINT16_T, UNSIGNED},
    {MPI_UINT32_T, UNSIGNED},
    {MPI_UINT64_T, UNSIGNED},
    {MPI_AINT, FORTRAN_INTEGER},
    {MPI_OFFSET, FORTRAN_INTEGER},
    {MPI_COUNT, FORTRAN_INTEGER},
    {MPI_BYTE, BYTE},
    {MPI_C_BOOL, LOGICAL},
    {MPI_CXX_BOOL, LOGICAL},
    {MPI_C_FLOAT_COMPLEX, COMPLEX},
    {MPI_C_DOUBLE_COMPLEX, COMPLEX},
    {MPI_CXX_FLOAT_COMPLEX, COMPLEX},
    {MPI_CXX_DOUBLE_COMPLEX, COMPLEX},
    {MPI_DOUBLE_INT, REAL_PAIR},
    {MPI_FLOAT_INT, REAL_PAIR},
    {MPI_LONG_INT, INTEGER_PAIR},
    {MPI_2INT, INTEGER_PAIR},
    {MPI_SHORT_INT, INTEGER_PAIR},
    {MPI_INTEGER, FORTRAN_INTEGER},
    {MPI_REAL, REAL},
    {MPI_DOUBLE_PRECISION, REAL},
    {MPI_COMPLEX, COMPLEX},
    {MPI_DOUBLE_COMPLEX, COMPLEX},
    {MPI_LOGICAL, LOGICAL},
    {MPI_2INTEGER, INTEGER_PAIR},
#ifdef MPI_INTEGER8 /* Open MPI has these only if it was built for Fortran */
    {MPI_INTEGER1, FORTRAN_INTEGER},
    {MPI_INTEGER2, FORTRAN_INTEGER},
    {MPI_INTEGER4, FORTRAN_INTEGER},
    {MPI_INTEGER8, FORTRAN_INTEGER},
    {MPI_REAL4, REAL},
    {MPI_REAL8, REAL},
    {MPI_COMPLEX8, COMPLEX},
    {MPI_COMPLEX16, COMPLEX},
#endif
};

/* Truth values go through the bitwise operators, which keep whatever pattern the compiler uses for true. */
static const struct {
    MPI_Op op;
    unsigned families;
    trib_op own;
} operators[] = {
    {MPI_SUM, INTEGERS | REAL | COMPLEX, TRIB_SUM},
    {MPI_MIN, INTEGERS | REAL, TRIB_MIN},
    {MPI_MAX, INTEGERS | REAL, TRIB_MAX},
    {MPI_PROD, INTEGERS | REAL, TRIB_PROD},
    {MPI_MINLOC, PAIRS, TRIB_MINLOC},
    {MPI_MAXLOC, PAIRS, TRIB_MAXLOC},
    {MPI_LAND, SIGNED | UNSIGNED, TRIB_LAND},
    {MPI_LOR, SIGNED | UNSIGNED, TRIB_LOR},
    {MPI_LXOR, SIGNED | UNSIGNED, TRIB_LXOR},
    {MPI_LAND, LOGICAL, TRIB_BAND},
    {MPI_LOR, LOGICAL, TRIB_BOR},
    {MPI_LXOR, LOGICAL, TRIB_BXOR},
    {MPI_BAND, INTEGERS | BYTE, TRIB_BAND},
    {MPI_BOR, INTEGERS | BYTE, TRIB_BOR},
    {MPI_BXOR, INTEGERS | BYTE, TRIB_BXOR},
};

static unsigned family_of(MPI_Datatype type)
{
    for (size_t i = 0; i < COUNT(types) && type != MPI_DATATYPE_NULL; i++) {
        if (types[i].type == type)
            return types[i].family;
    }
    return 0;
}

static trib_type number_type(unsigned family, size_t bytes)
{
    static const trib_type reals[9] = {[4] = TRIB_F32, [8] = TRIB_F64};
    static const trib_type naturals[9] = {[1] = TRIB_U8, [2] = TRIB_U16, [4] = TRIB_U32, [8] = TRIB_U64};
    static const trib_type integers[9] = {[1] = TRIB_I8, [2] = TRIB_I16, [4] = TRIB_I32, [8] = TRIB_I64};

    if (bytes >= COUNT(reals))
        return 0;
    if (family & (REAL | COMPLEX | REAL_PAIR))
        return reals[bytes];
    return family == UNSIGNED ? naturals[bytes] : integers[bytes];
}

static bool describe(MPI_Datatype type, unsigned family, struct element *element)
{
    MPI_Aint lower, extent;
    int size;

    PMPI_Type_size(type, &size);
    PMPI_Type_get_extent(type, &lower, &extent);
    element->parts = family == COMPLEX ? 2 : 1;

    size_t number = family & PAIRS ? size - sizeof(int32_t) : size / element->parts;
    element->type = number_type(family, number);
    element->size = element->type ? trib_element_size(element->type, element->op) : 0;
    element->value = size == extent ? 0 : number;
    return element->size && element->size * element->parts == (size_t)extent;
}

enum outcome element_find(MPI_Datatype type, MPI_Op op, struct element *element)
{
    unsigned family = family_of(type);
    bool predefined = false;

    for (size_t i = 0; i < COUNT(operators); i++) {
        predefined |= operators[i].op == op;
        if (operators[i].op == op && operators[i].families & family) {
            element->op = operators[i].own;
            return describe(type, family, element) ? OUTCOME_OFFLOADED : OUTCOME_TYPE;
        }
    }
    return predefined ? OUTCOME_TYPE : OUTCOME_OPERATOR;
}

void element_copy_pairs(const struct element *element, char *to, const char *from, size_t count)
{
    size_t index = element->size / 2;

    for (size_t at = 0; at < count * element->size; at += element->size) {
        memcpy(to + at, from + at, element->value);
        memcpy(to + at + index, from + at + index, sizeof(int32_t));
    }
}
