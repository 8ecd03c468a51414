#include "proto/combine/recipe.h"

#include <stdio.h>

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
    for (unsigned i = 0; i < recipe->field_count; i++) {
        if (used + sizeof ", sum of f64, ... 32 in all) for 4096 receivers" > RECIPE_TEXT_SIZE) {
            used += snprintf(out + used, RECIPE_TEXT_SIZE - used, ", ... %u in all", recipe->field_count);
            break;
        }
        used +=
            snprintf(out + used, RECIPE_TEXT_SIZE - used, "%s%s", i ? ", " : "", names[recipe->fields[i]]);
    }
    snprintf(out + used, RECIPE_TEXT_SIZE - used, ") for %u receiver%s", recipe->receivers,
             recipe->receivers == 1 ? "" : "s");
    return out;
}
