/* Checks what a program declares. */
#include "proto/program/image.h"
#include "proto/reduce.h"

#include <stdlib.h>
#include <string.h>

#define END_OF(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

struct listing {
    const char *noun;
    const void *theirs;
    size_t their_size;
    void *ours;
    size_t our_size;
    unsigned most;
};

bool program_name_is_valid(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");

    return name[0] >= 'a' && name[0] <= 'z' && !name[length] && length <= TRIB_PROGRAM_NAME_MAX;
}

/* False if a newer header's fields are in use, since this build would ignore them. */
static bool adopt(void *ours, size_t our_size, const void *theirs, size_t their_size, struct failure *why)
{
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    for (size_t i = our_size; i < their_size; i++) {
        if (((const char *)theirs)[i]) {
            *why =
                failure_of(FAULT_REFUSED, "it uses features of a newer <trib/program.h>; upgrade Tributary");
            return false;
        }
    }
    return true;
}

/* Every entry of every list begins with its name. */
static const char *name_at(const void *list, size_t size, unsigned index)
{
    return *(const char *const *)((const char *)list + index * size);
}

static bool adopt_list(struct listing list, unsigned *count, struct failure *why)
{
    for (const char *name; list.theirs && (name = name_at(list.theirs, list.their_size, *count)); ++*count) {
        if (*count == list.most) {
            *why = failure_of(FAULT_REFUSED, "it has more than %u %ss, or their list does not end with {0}",
                              list.most, list.noun);
            return false;
        }
        if (!program_name_is_valid(name)) {
            *why = failure_of(FAULT_REFUSED, "%s \"%s\" needs a name of " PROGRAM_NAME_RULE, list.noun, name);
            return false;
        }
        for (unsigned i = 0; i < *count; i++) {
            if (strcmp(name, name_at(list.ours, list.our_size, i)) == 0) {
                *why = failure_of(FAULT_REFUSED, "it has two %ss named \"%s\"; rename one", list.noun, name);
                return false;
            }
        }
        if (!adopt((char *)list.ours + *count * list.our_size, list.our_size,
                   (const char *)list.theirs + *count * list.their_size, list.their_size, why))
            return false;
    }
    return true;
}

static bool adopt_lists(struct program_image *image, struct failure *why)
{
    struct trib_program *declared = &image->declared;
    struct listing operators = {"operator",       declared->operators,      declared->operator_size,
                                image->operators, sizeof *image->operators, TRIB_PROGRAM_OPERATORS_MAX};
    struct listing settings = {"setting",       declared->settings,      declared->setting_size,
                               image->settings, sizeof *image->settings, TRIB_PROGRAM_SETTINGS_MAX};
    struct listing counters = {"counter",       declared->counters,      declared->counter_size,
                               image->counters, sizeof *image->counters, TRIB_PROGRAM_COUNTERS_MAX};

    declared->operators = image->operators;
    declared->settings = image->settings;
    declared->counters = image->counters;
    return adopt_list(operators, &image->operator_count, why) &&
           adopt_list(settings, &image->setting_count, why) &&
           adopt_list(counters, &image->counter_count, why);
}

static bool fits(uint32_t element_size)
{
    return element_size >= 1 && element_size <= PROGRAM_ELEMENT_MAX;
}

static bool is_row_of(const char *type_name, uint32_t element_size)
{
    for (unsigned type = 1; type_name && reduce_type_name(type); type++) {
        if (strcmp(type_name, reduce_type_name(type)) == 0)
            return element_size % reduce_type_size(type) == 0;
    }
    return !type_name;
}

static bool is_built_in(const char *name)
{
    for (unsigned op = 1; reduce_op_name(op); op++) {
        if (strcmp(name, reduce_op_name(op)) == 0)
            return true;
    }
    return strcmp(name, "count") == 0; /* of combines */
}

static const char *flaw_of(const struct trib_operator *op)
{
    if (!fits(op->input_size) || !fits(op->partial_size) || !fits(op->output_size))
        return "needs an input_size, a partial_size and an output_size of 1 to 1024 bytes";
    if (!op->merge)
        return "has no `merge`";
    if (!op->lift && op->input_size != op->partial_size)
        return "needs `lift`, since its inputs and partials differ in size";
    if (!op->finish && op->output_size != op->partial_size)
        return "needs `finish`, since its partials and outputs differ in size";
    if (!is_row_of(op->input_type, op->input_size) || !is_row_of(op->output_type, op->output_size))
        return "needs an input_type and an output_type such as \"f64\" that divide its sizes, or none";
    if (is_built_in(op->name))
        return "has the name of a built-in operator; rename it";
    if (op->flags & ~(uint32_t)(TRIB_OPERATOR_ANY_ORDER | TRIB_OPERATOR_UNALIGNED))
        return "has flags that this version does not know";
    return NULL;
}

static bool is_tally(const char *name)
{
    bool found = false;

#define X(identifier, text, meaning) found |= strcmp(name, text) == 0;
    PROGRAM_TALLIES(X)
#undef X
    return found;
}

static bool check_parts(const struct program_image *image, struct failure *why)
{
    for (const struct trib_operator *op = image->operators; op->name; op++) {
        if (flaw_of(op)) {
            *why = failure_of(FAULT_REFUSED, "operator \"%s\" %s", op->name, flaw_of(op));
            return false;
        }
    }
    for (const struct trib_setting *setting = image->settings; setting->name; setting++) {
        if ((unsigned)setting->type > TRIB_SETTING_ADDRESS) {
            *why = failure_of(FAULT_REFUSED, "setting \"%s\" has a type that this version does not know",
                              setting->name);
            return false;
        }
    }
    for (const struct trib_counter *counter = image->counters; counter->name; counter++) {
        if (is_tally(counter->name)) {
            *why = failure_of(FAULT_REFUSED, "the switch itself counts \"%s\"; rename that counter",
                              counter->name);
            return false;
        }
    }
    if (image->declared.state_size > TRIB_PROGRAM_STATE_MAX) {
        *why = failure_of(FAULT_REFUSED, "its state_size is over %d bytes", TRIB_PROGRAM_STATE_MAX);
        return false;
    }
    if (image->operator_count || image->declared.answer || image->declared.datagram)
        return true;
    *why = failure_of(FAULT_REFUSED, "it offers nothing; give it `operators`, `answer` or `datagram`");
    return false;
}

/* Every program has the fields of the first release. */
static bool check_abi(const struct trib_program *declared, struct failure *why)
{
    if (declared->abi != TRIB_PROGRAM_ABI)
        *why = failure_of(FAULT_REFUSED,
                          "it was built for program ABI version %u, and this is version %u; rebuild it with "
                          "this release's <trib/program.h>",
                          declared->abi, TRIB_PROGRAM_ABI);
    else if (declared->size < END_OF(struct trib_program, flush) ||
             declared->operator_size < END_OF(struct trib_operator, finish) ||
             declared->setting_size < END_OF(struct trib_setting, most) ||
             declared->counter_size < END_OF(struct trib_counter, gauge))
        *why = failure_of(FAULT_REFUSED, "its `trib_program` lacks the sizes; define it with TRIB_PROGRAM()");
    else
        return true;
    return false;
}

struct program_image *program_image_of(const struct trib_program *declared, struct failure *why)
{
    struct program_image *image = calloc(1, sizeof *image);

    if (!image) {
        *why = failure_of(FAULT_SYSTEM, "out of memory");
        return NULL;
    }
    if (check_abi(declared, why) &&
        adopt(&image->declared, sizeof image->declared, declared, declared->size, why) &&
        adopt_lists(image, why) && check_parts(image, why))
        return image;
    free(image);
    return NULL;
}

const struct trib_operator *program_image_operator(const struct program_image *image, const char *name)
{
    for (const struct trib_operator *op = image->operators; op->name; op++) {
        if (strcmp(op->name, name) == 0)
            return op;
    }
    return NULL;
}
