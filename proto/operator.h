/* Programs' reduction operators: how a group names them, and how their code is called. Hosts lift and finish,
 * and everything in between carries and merges partials. Any thread. */
#ifndef PROTO_OPERATOR_H
#define PROTO_OPERATOR_H

#include "client/include/trib/program.h"
#include "proto/reduce.h"

enum {
    OPERATORS_MAX = 8, /* of one group */
    OPERATOR_NAME_SIZE = TRIB_PROGRAM_NAME_MAX + 1,
    OPERATOR_ELEMENT_MAX = 1024,
    OPERATOR_ALIGN = 8,
    OPERATOR_TYPE = 15, /* in place of a type: the operator is an index into the group's set */
    OPERATOR_TEXT_SIZE = 128,
};

/* What all ranks and switches of a group must agree on. */
struct operator_id {
    char name[OPERATOR_NAME_SIZE];
    uint32_t version;
    uint16_t input_size, partial_size, output_size;
};

/* In the order of their names. */
struct operator_set {
    uint16_t count;
    struct operator_id ids[OPERATORS_MAX];
    const struct trib_operator *code[OPERATORS_MAX]; /* this process's own; it does not travel */
};

struct operator_id operator_id_of(const struct trib_operator *code);
bool operator_id_equal(const struct operator_id *a, const struct operator_id *b);

/* Whether it could be a real one. Its name is then safe to show. */
bool operator_id_valid(const struct operator_id *id);

/* "version 1 (8-byte inputs, 280-byte partials, 8-byte outputs)". */
const char *operator_id_text(char out[OPERATOR_TEXT_SIZE], const struct operator_id *id);

/* The index of the one with this name, or `count`. */
unsigned operator_set_find(const struct operator_set *set, const char *name);

/* For a set that has room and lacks the name. */
void operator_set_add(struct operator_set *set, const struct trib_operator *code);

struct failure;

/* False, with the first difference as a mismatch of the two ranks, unless they are equal. */
bool operator_sets_agree(const struct operator_set *a, unsigned rank_a, const struct operator_set *b,
                         unsigned rank_b, struct failure *conflict);

/* Its elements are partials. */
struct reducer operator_reducer(const struct trib_operator *code);

/* For hosts. They take any addresses, in any floating-point environment. */
void operator_lift(const struct trib_operator *code, void *partials, const void *inputs, size_t count);
void operator_finish(const struct trib_operator *code, void *outputs, const void *partials, size_t count);

void operator_merge_copied(const struct trib_operator *code, void *partials, const void *others,
                           size_t count);

/* `partials` is aligned, while `others` may lie anywhere in a packet. */
static inline void operator_merge(const struct trib_operator *code, void *partials, const void *others,
                                  size_t count)
{
    if (code->flags & TRIB_OPERATOR_UNALIGNED || (uintptr_t)others % OPERATOR_ALIGN == 0)
        code->merge(partials, others, count);
    else
        operator_merge_copied(code, partials, others, count);
}

#endif
