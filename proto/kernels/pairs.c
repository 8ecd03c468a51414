/* minloc and maxloc. They compare bits as integers, which serves every type and every instruction set. */
#include "proto/kernels/kernels.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

struct form {
    size_t size, value_size, index_at;
    enum pair_kind kind;
    uint64_t infinity;
};

struct candidate {
    uint64_t value;
    int32_t index;
};

INLINE struct candidate load(struct form form, const char *from)
{
    struct candidate candidate = {0};

    memcpy(&candidate.value, from, form.value_size);
    memcpy(&candidate.index, from + form.index_at, sizeof(candidate.index));
    return candidate;
}

/* The value is zero-extended, which clears the padding after it. */
INLINE void store(struct form form, char *to, struct candidate candidate)
{
    uint64_t index = (uint32_t)candidate.index;

    memcpy(to, &candidate.value, form.index_at);
    memcpy(to + form.index_at, &index, form.size - form.index_at);
}

INLINE uint64_t sign_bit(struct form form)
{
    return UINT64_C(1) << (8 * form.value_size - 1);
}

INLINE bool is_nan(struct form form, uint64_t value)
{
    return form.kind == PAIR_FLOAT && (value & ~sign_bit(form)) > form.infinity;
}

/* The better value has the lower key. Both zeros have one key, and so have all NaNs. */
INLINE uint64_t key_of(struct form form, uint64_t value, bool highest)
{
    uint64_t sign = sign_bit(form), key = form.kind == PAIR_SIGNED ? value ^ sign : value;

    if (form.kind == PAIR_FLOAT)
        key = value & sign ? sign - (value & ~sign) : sign + value;
    return is_nan(form, value) ? 0 : highest ? ~key : key;
}

INLINE void merge(struct form form, char *partial, const char *input, size_t bytes, bool highest)
{
    for (size_t at = 0; at < bytes; at += form.size) {
        struct candidate old = load(form, partial + at), new = load(form, input + at);
        uint64_t old_key = key_of(form, old.value, highest), new_key = key_of(form, new.value, highest);

        /* Zeros with the same index are told apart as in min and max, so that order never matters. */
        bool better_zero = (new.value > old.value) != highest;
        bool wins_tie = (new.index < old.index) | ((new.index == old.index) & better_zero);
        uint64_t wins = -(uint64_t)((new_key < old_key) | ((new_key == old_key) & wins_tie));

        /* Masks, since a branch on unordered data is mispredicted half of the time. */
        old.value ^= (old.value ^ new.value) & wins;
        old.index ^= (old.index ^ new.index) & (int32_t)wins;
        store(form, partial + at, old);
    }
}

INLINE void finish(struct form form, char *partial, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += form.size) {
        struct candidate candidate = load(form, partial + at);

        if (is_nan(form, candidate.value))
            candidate.value = form.infinity | form.infinity >> 1; /* sets the quiet bit */
        store(form, partial + at, candidate);
    }
}

#define X(type, integer, kind, infinity)                                                                 \
    static const struct form form_##type = {sizeof(struct pair_##type), sizeof(integer),                 \
                                            offsetof(struct pair_##type, index), PAIR_##kind, infinity}; \
    void pairs_minloc_##type(void *partial, const void *input, size_t bytes, const void *soon)           \
    {                                                                                                    \
        (void)soon;                                                                                      \
        merge(form_##type, partial, input, bytes, false);                                                \
    }                                                                                                    \
    void pairs_maxloc_##type(void *partial, const void *input, size_t bytes, const void *soon)           \
    {                                                                                                    \
        (void)soon;                                                                                      \
        merge(form_##type, partial, input, bytes, true);                                                 \
    }                                                                                                    \
    void pairs_finish_##type(void *partial, size_t bytes)                                                \
    {                                                                                                    \
        finish(form_##type, partial, bytes);                                                             \
    }
PAIR_TYPES(X)
#undef X
