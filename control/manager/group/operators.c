#include "control/manager/group/operators.h"

#include "control/manager/program/programs.h"
#include "proto/text.h"

bool operators_admit(const struct manager *manager, const struct seal *seal, struct failure *refusal)
{
    const struct operator_set *wanted = &seal->recipe.operators;

    for (const struct operator_id *id = wanted->ids; id < wanted->ids + wanted->count; id++) {
        const struct trib_operator *code = programs_operator(manager, id->name);
        char ours[OPERATOR_TEXT_SIZE], theirs[OPERATOR_TEXT_SIZE];

        if (!code) {
            *refusal =
                failure_of(FAULT_REFUSED,
                           "has no operator \"%s\"; have its administrator load the program there with "
                           "`tribctl program load`",
                           id->name);
            return false;
        }
        struct operator_id own = operator_id_of(code);
        if (!operator_id_equal(&own, id)) {
            *refusal =
                failure_of(FAULT_REFUSED,
                           "has the operator \"%s\" in %s, but the ranks have it in %s; give hosts and "
                           "switches the same program",
                           id->name, operator_id_text(ours, &own), operator_id_text(theirs, id));
            return false;
        }
    }
    return true;
}

struct recipe operators_bind(const struct manager *manager, const struct seal *seal)
{
    struct recipe recipe = seal->recipe;

    for (unsigned i = 0; i < recipe.operators.count; i++)
        recipe.operators.code[i] = programs_operator(manager, recipe.operators.ids[i].name);
    return recipe;
}

bool operators_hold(struct manager *manager, const struct group_key *key, const struct operator_set *wanted,
                    struct operator_holds *holds)
{
    char user[FAILURE_TEXT_SIZE];

    for (unsigned i = 0; i < wanted->count; i++) {
        text_format(user, sizeof user, "group \"%s\" of job \"%s\"", key->name, key->job);
        if (!(holds->each[i] = programs_hold_operator(manager, wanted->ids[i].name, user)))
            return false;
    }
    return true;
}

void operators_release(struct operator_holds *holds)
{
    for (unsigned i = 0; i < OPERATORS_MAX; i++)
        programs_release(holds->each[i]);
}
