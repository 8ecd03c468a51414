#include "proto/operator.h"

#include "proto/failure.h"
#include "proto/number.h"
#include "proto/program/image.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    BATCH_BYTES = OPERATOR_ALIGN * OPERATOR_ELEMENT_MAX
};

typedef void conversion(void *to, const void *from, size_t count);

struct operator_id operator_id_of(const struct trib_operator *code)
{
    struct operator_id id = {"", code->version, code->input_size, code->partial_size, code->output_size};

    snprintf(id.name, sizeof id.name, "%s", code->name);
    return id;
}

bool operator_id_equal(const struct operator_id *a, const struct operator_id *b)
{
    return strcmp(a->name, b->name) == 0 && a->version == b->version && a->input_size == b->input_size &&
           a->partial_size == b->partial_size && a->output_size == b->output_size;
}

static bool is_size(unsigned size)
{
    return size > 0 && size <= OPERATOR_ELEMENT_MAX;
}

bool operator_id_valid(const struct operator_id *id)
{
    return program_name_is_valid(id->name) && is_size(id->input_size) && is_size(id->partial_size) &&
           is_size(id->output_size);
}

const char *operator_id_text(char out[OPERATOR_TEXT_SIZE], const struct operator_id *id)
{
    snprintf(out, OPERATOR_TEXT_SIZE,
             "version %" PRIu32 " (%u-byte inputs, %u-byte partials, %u-byte outputs)", id->version,
             id->input_size, id->partial_size, id->output_size);
    return out;
}

unsigned operator_set_find(const struct operator_set *set, const char *name)
{
    unsigned index = 0;

    while (index < set->count && strcmp(set->ids[index].name, name) != 0)
        index++;
    return index;
}

void operator_set_add(struct operator_set *set, const struct trib_operator *code)
{
    unsigned index = set->count++;

    for (; index && strcmp(set->ids[index - 1].name, code->name) > 0; index--) {
        set->ids[index] = set->ids[index - 1];
        set->code[index] = set->code[index - 1];
    }
    set->ids[index] = operator_id_of(code);
    set->code[index] = code;
}

static bool is_within(const struct operator_set *part, unsigned rank, const struct operator_set *whole,
                      unsigned other_rank, struct failure *conflict)
{
    for (const struct operator_id *id = part->ids; id < part->ids + part->count; id++) {
        unsigned index = operator_set_find(whole, id->name);
        char ours[OPERATOR_TEXT_SIZE], theirs[OPERATOR_TEXT_SIZE];

        if (index == whole->count)
            *conflict = failure_of(FAULT_MISMATCH,
                                   "rank %u joined with the operator \"%s\", but rank %u without it; all "
                                   "ranks must name the same operators",
                                   rank, id->name, other_rank);
        else if (!operator_id_equal(id, &whole->ids[index]))
            *conflict = failure_of(FAULT_MISMATCH,
                                   "rank %u has the operator \"%s\" in %s, but rank %u in %s; give all hosts "
                                   "the same program",
                                   rank, id->name, operator_id_text(ours, id), other_rank,
                                   operator_id_text(theirs, &whole->ids[index]));
        else
            continue;
        return false;
    }
    return true;
}

bool operator_sets_agree(const struct operator_set *a, unsigned rank_a, const struct operator_set *b,
                         unsigned rank_b, struct failure *conflict)
{
    return is_within(a, rank_a, b, rank_b, conflict) && is_within(b, rank_b, a, rank_a, conflict);
}

struct reducer operator_reducer(const struct trib_operator *code)
{
    return (struct reducer){.element_size = code->partial_size,
                            .partial_size = code->partial_size,
                            .memory_size = code->partial_size,
                            .any_order = code->flags & TRIB_OPERATOR_ANY_ORDER,
                            .lift = reduce_copy,
                            .program = code};
}

/* A multiple of OPERATOR_ALIGN, so that each batch is aligned as the first is. */
static size_t batch_count(size_t element_size)
{
    return BATCH_BYTES / element_size / OPERATOR_ALIGN * OPERATOR_ALIGN;
}

void operator_merge_copied(const struct trib_operator *code, void *partials, const void *others, size_t count)
{
    _Alignas(64) uint8_t aligned[BATCH_BYTES];
    size_t size = code->partial_size, batch = count * size <= BATCH_BYTES ? count : batch_count(size);

    for (size_t done = 0; done < count; done += batch) {
        size_t part = min_u64(batch, count - done);

        memcpy(aligned, (const uint8_t *)others + done * size, part * size);
        code->merge((uint8_t *)partials + done * size, aligned, part);
    }
}

static void convert_copied(conversion *function, uint8_t *to, size_t to_size, const uint8_t *from,
                           size_t from_size, size_t count)
{
    _Alignas(64) uint8_t source[BATCH_BYTES], target[BATCH_BYTES];
    size_t batch = batch_count(max_u64(to_size, from_size));

    for (size_t done = 0; done < count; done += batch) {
        size_t part = min_u64(batch, count - done);

        memcpy(source, from + done * from_size, part * from_size);
        memset(target, 0, part * to_size);
        function(target, source, part);
        memcpy(to + done * to_size, target, part * to_size);
    }
}

/* The target starts as zeros, so that padding which the program skips tells nobody what the memory held. */
static void convert(conversion *function, void *to, size_t to_size, const void *from, size_t from_size,
                    size_t count)
{
    union reduce_environment saved;

    if (!function) {
        memcpy(to, from, count * to_size);
        return;
    }
    reduce_enter(&saved);
    if (((uintptr_t)to | (uintptr_t)from) % OPERATOR_ALIGN)
        convert_copied(function, to, to_size, from, from_size, count);
    else
        function(memset(to, 0, count * to_size), from, count);
    reduce_leave(&saved);
}

void operator_lift(const struct trib_operator *code, void *partials, const void *inputs, size_t count)
{
    convert(code->lift, partials, code->partial_size, inputs, code->input_size, count);
}

void operator_finish(const struct trib_operator *code, void *outputs, const void *partials, size_t count)
{
    convert(code->finish, outputs, code->output_size, partials, code->partial_size, count);
}
