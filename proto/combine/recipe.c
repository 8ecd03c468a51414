#include "proto/combine/recipe.h"

#include <stdio.h>

/* NULL for a built-in field. */
static const struct operator_id *id_at(const struct recipe *recipe, unsigned at)
{
    return recipe->fields[at] >= FIELD_PROGRAM ? &recipe->operators.ids[recipe->fields[at] - FIELD_PROGRAM]
                                               : NULL;
}

static const struct trib_operator *code_at(const struct recipe *recipe, unsigned at)
{
    return recipe->operators.code[recipe->fields[at] - FIELD_PROGRAM];
}

static unsigned width_at(const struct recipe *recipe, unsigned at)
{
    return id_at(recipe, at) ? recipe_words(id_at(recipe, at)->partial_size) : 1;
}

bool recipe_valid(const struct recipe *recipe)
{
    for (unsigned at = 0; at < recipe->field_count;) {
        unsigned field = recipe->fields[at];

        if (field == FIELD_NONE || (field >= FIELD_END && field - FIELD_PROGRAM >= recipe->operators.count))
            return false;
        for (unsigned end = at + width_at(recipe, at); at < end; at++) {
            if (at == recipe->field_count || recipe->fields[at] != field)
                return false;
        }
    }
    return true;
}

void recipe_merge_programs(const struct recipe *recipe, uint64_t *values, const uint64_t *others)
{
    for (unsigned at = 0; at < recipe->field_count; at += width_at(recipe, at)) {
        if (id_at(recipe, at))
            code_at(recipe, at)->merge(&values[at], &others[at], 1);
    }
}

void recipe_lift(const struct recipe *recipe, uint64_t *values, const void *inputs)
{
    const uint8_t *input = inputs;

    for (unsigned at = 0; at < recipe->field_count; at += width_at(recipe, at)) {
        const struct operator_id *id = id_at(recipe, at);

        if (id) {
            values[at + width_at(recipe, at) - 1] = 0;
            operator_lift(code_at(recipe, at), &values[at], input, 1);
        } else {
            memcpy(&values[at], input, sizeof *values);
            values[at] = field_lift(recipe->fields[at], values[at]);
        }
        input += (id ? recipe_words(id->input_size) : 1) * sizeof *values;
    }
}

static unsigned output_width_at(const struct recipe *recipe, unsigned at)
{
    return id_at(recipe, at) ? recipe_words(id_at(recipe, at)->output_size) : 1;
}

void recipe_finish(const struct recipe *recipe, uint64_t *values)
{
    uint64_t partials[RECIPE_WORDS_MAX];

    memcpy(partials, values, recipe->field_count * sizeof *values);
    for (unsigned at = 0; at < recipe->field_count; at += width_at(recipe, at)) {
        values[output_width_at(recipe, at) - 1] = id_at(recipe, at) ? 0 : partials[at];
        if (id_at(recipe, at))
            operator_finish(code_at(recipe, at), values, &partials[at], 1);
        values += output_width_at(recipe, at);
    }
}

unsigned recipe_output_words(const struct recipe *recipe)
{
    unsigned words = 0;

    for (unsigned at = 0; at < recipe->field_count; at += width_at(recipe, at))
        words += output_width_at(recipe, at);
    return words;
}

bool recipe_equal(const struct recipe *a, const struct recipe *b)
{
    return a->receivers == b->receivers && a->field_count == b->field_count &&
           memcmp(a->fields, b->fields, a->field_count) == 0;
}

const char *recipe_text(char out[RECIPE_TEXT_SIZE], const struct recipe *recipe)
{
    static const char *const names[] = {
#define X(identifier, name) [FIELD_##identifier] = (name),
        COMBINE_FIELDS(X)
#undef X
    };

    if (!recipe->receivers)
        return "joined for collectives";
    int used =
        snprintf(out, RECIPE_TEXT_SIZE, "opened a combine of (%s", recipe->field_count ? "" : "keys alone");
    unsigned count = 0, shown = 0;
    for (unsigned at = 0; at < recipe->field_count; at += width_at(recipe, at), count++) {
        unsigned field = recipe->fields[at];
        const char *name =
            field < FIELD_END ? names[field] : recipe->operators.ids[field - FIELD_PROGRAM].name;

        if (shown == count &&
            used + strlen(name) + sizeof ", , ... 100 in all) for 4096 receivers" <= RECIPE_TEXT_SIZE)
            used += snprintf(out + used, RECIPE_TEXT_SIZE - used, "%s%s", shown++ ? ", " : "", name);
    }
    if (shown < count)
        used += snprintf(out + used, RECIPE_TEXT_SIZE - used, ", ... %u in all", count);
    snprintf(out + used, RECIPE_TEXT_SIZE - used, ") for %u receiver%s", recipe->receivers,
             recipe->receivers == 1 ? "" : "s");
    return out;
}
