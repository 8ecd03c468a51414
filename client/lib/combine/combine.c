/* trib.h: opening and closing combines. */
#include "client/lib/combine/combine.h"

#include "client/common/process.h"
#include "client/lib/error.h"
#include "client/lib/operator.h"
#include "client/lib/sized.h"

#include <stdlib.h>

#define X(identifier, name) _Static_assert((int)FIELD_##identifier == (int)TRIB_FIELD_##identifier, name);
COMBINE_FIELDS(X)
#undef X
_Static_assert((int)FAULT_OVERFLOW == (int)TRIB_ERR_OVERFLOW, "faults are statuses");
_Static_assert(RECIPE_FIELDS_MAX == TRIB_COMBINE_FIELDS_MAX && ITEM_LONG_KEY_MAX == TRIB_COMBINE_KEY_MAX &&
                   COMBINER_BY_HASH == TRIB_BY_HASH,
               "trib.h states the protocol's limits");

trib_status combine_error(const trib_combine *combine, const struct failure *failure)
{
    return error_set((trib_status)failure->fault, "combine \"%s\": %s", combine->membership.key.name,
                     failure->text);
}

trib_status combine_status(trib_combine *combine)
{
    struct membership *membership = &combine->membership;

    if (membership->state != MEMBERSHIP_OVER && membership->member.trouble.fault) {
        membership_review(&combine->client->session, membership);
        progress_hand_over(combine->client);
    }
    return membership->failure.fault ? combine_error(combine, &membership->failure) : TRIB_OK;
}

/* `deed` follows "rank N" for the others, and "this rank" here. */
static void desert(trib_combine *combine, const char *deed)
{
    struct failure told = failure_of(FAULT_RANK_LEFT, "%s", deed),
                   own = failure_of(FAULT_CANCELLED, "this rank %s", deed);

    session_desert(&combine->client->session, &combine->membership, &told, &own);
    progress_hand_over(combine->client);
}

void combine_wait(trib_combine *combine, bool (*done)(const void *subject), const void *subject)
{
    if (progress_wait(combine->client, done, subject, NEVER) == WAIT_INTERRUPTED)
        desert(combine, "gave up, because " INTERRUPTED);
}

/* An operator's index is known only once all are in the set. */
static trib_status take_operators(const trib_combine_options *options, struct operator_set *set)
{
    trib_status status = TRIB_OK;

    for (size_t i = 0; i < options->field_count && status == TRIB_OK; i++) {
        int field = options->fields[i];

        if (loaded_op((trib_op)field))
            status = operator_enlist(set, (trib_op)field);
        else if (field <= FIELD_NONE || field >= FIELD_END)
            status = error_set(TRIB_ERR_ARGUMENT, "fields[%zu] is %d, which is no trib_field", i, field);
    }
    return status;
}

static trib_status take_fields(const trib_combine_options *options, struct recipe *recipe)
{
    for (size_t i = 0; i < options->field_count; i++) {
        const trib_op_info *op = trib_op_describe((trib_op)options->fields[i]);
        unsigned words = op ? recipe_words(op->partial_size) : 1;

        if (recipe->field_count + words > RECIPE_WORDS_MAX)
            return error_set(
                TRIB_ERR_ARGUMENT,
                "a record's partial results take %zu bytes at most, and its fields need more (%s takes "
                "%zu); use fewer fields",
                RECIPE_WORDS_MAX * sizeof(uint64_t), op ? op->name : "a built-in one",
                words * sizeof(uint64_t));
        memset(&recipe->fields[recipe->field_count],
               op ? FIELD_PROGRAM + (int)operator_set_find(&recipe->operators, op->name)
                  : (int)options->fields[i],
               words);
        recipe->field_count += words;
    }
    return TRIB_OK;
}

static trib_status take_recipe(const trib_combine_options *options, unsigned size, struct recipe *recipe)
{
    if (options->field_count > RECIPE_FIELDS_MAX)
        return error_set(TRIB_ERR_ARGUMENT, "a combine takes %d fields at most, not %zu", RECIPE_FIELDS_MAX,
                         options->field_count);
    if (options->field_count && !options->fields)
        return error_set(TRIB_ERR_ARGUMENT, "field_count is %zu, but fields is NULL", options->field_count);
    if (options->receivers < 0 || options->receivers > (int)size)
        return error_set(TRIB_ERR_ARGUMENT, "a combine of %u ranks cannot have %d receivers; give 1 to %u",
                         size, options->receivers, size);
    recipe->receivers = options->receivers ? (unsigned)options->receivers : size;
    trib_status status = take_operators(options, &recipe->operators);
    return status == TRIB_OK ? take_fields(options, recipe) : status;
}

static trib_status prepare_receiver(trib_combine *combine, const trib_combine_options *options)
{
    const char *folder = options->spill_directory ? options->spill_directory : process_variable("TMPDIR");
    struct merger *merger = &combine->merger;

    combine->partial = options->partial;
    if (combine->partial) {
        combine->values = malloc((COMBINE_BATCH_VALUES + ITEM_NUMBERS) * sizeof *combine->values);
        return combine->values ? TRIB_OK : error_set(TRIB_ERR_SYSTEM, "out of memory");
    }
    combine->combiner.arrived = combine_merge_arrivals;
    merger->recipe = &combine->combiner.recipe;
    merger->memory = options->memory ? options->memory : MERGER_MEMORY_DEFAULT;
    merger->folder = strdup(folder && *folder ? folder : "/tmp");
    return merger->folder ? client_random(&merger->seed) : error_set(TRIB_ERR_SYSTEM, "out of memory");
}

static trib_status prepare(trib_combine *combine, const trib_group_options *group,
                           const trib_combine_options *options)
{
    trib_group_options own_group = TRIB_GROUP_OPTIONS_INIT;
    trib_combine_options own = TRIB_COMBINE_OPTIONS_INIT;
    trib_status status = sized_take("trib_combine_options", options, &own, sizeof own);

    if (status == TRIB_OK)
        status = sized_take("trib_group_options", group, &own_group, sizeof own_group);
    if (status == TRIB_OK && own.memory && own.memory < MERGER_MEMORY_MIN)
        status = error_set(TRIB_ERR_ARGUMENT, "a receiver needs at least 1 MiB of memory, not %zu bytes",
                           own.memory);
    if (status == TRIB_OK)
        status = group_prepare(&combine->membership, &own_group);
    if (status == TRIB_OK)
        status = take_recipe(&own, combine->membership.size, &combine->combiner.recipe);
    if (status == TRIB_OK && !own_group.name)
        strcpy(combine->membership.key.name, "combine");
    combine->membership.combiner = &combine->combiner;
    return status == TRIB_OK && combine_receives(combine) ? prepare_receiver(combine, &own) : status;
}

static void destroy(trib_combine *combine)
{
    combiner_free(&combine->combiner);
    merger_free(&combine->merger);
    free(combine->values);
    free(combine);
}

static bool has_begun(const void *subject)
{
    const trib_combine *combine = subject;

    return combiner_begun(&combine->combiner) || combine_is_over(combine);
}

static trib_status join(trib_combine *combine)
{
    trib_client *client = combine->client;
    trib_status status = client_enter(client);

    if (status != TRIB_OK)
        return status;
    session_join(&client->session, &combine->membership, progress_now());
    combine_wait(combine, has_begun, combine);
    /* One that began and has failed since is reported by the next call. */
    if (!combiner_begun(&combine->combiner))
        status = combine_status(combine);
    if (status == TRIB_OK)
        list_push(&client->combines, &combine->node);
    client_exit(client);
    return status;
}

trib_status trib_combine_open(trib_client *client, const trib_group_options *group,
                              const trib_combine_options *options, trib_combine **result)
{
    if (result)
        *result = NULL;
    if (!client || !options || !result)
        return error_set(TRIB_ERR_ARGUMENT,
                         "trib_combine_open: the client, the options or the place for the combine is NULL");
    trib_combine *combine = calloc(1, sizeof *combine);
    if (!combine)
        return error_set(TRIB_ERR_SYSTEM, "out of memory");
    combine->client = client;
    trib_status status = prepare(combine, group, options);
    if (status == TRIB_OK)
        status = join(combine);
    if (status == TRIB_OK)
        *result = combine;
    else
        destroy(combine);
    return status;
}

static bool is_over(const void *combine)
{
    return combine_is_over(combine);
}

#define UNFINISHED "closed the combine before it had finished sending"
#define UNRECEIVED "closed the combine before it had received all its records"

/* Once the library has this rank's records, others no longer depend on what the application does with them.
 */
static void desert_if_needed(trib_combine *combine)
{
    if (combine_is_over(combine))
        return;
    if (!combine->combiner.finishing)
        desert(combine, UNFINISHED);
    else if (combine_receives(combine) && !combine->combiner.complete)
        desert(combine, UNRECEIVED);
}

/* A receiver that has all its records and sent none has nothing to lose by what happens to others. */
static trib_status conclude(trib_combine *combine)
{
    desert_if_needed(combine);
    combine_wait(combine, is_over, combine);
    trib_status status = combine_status(combine);
    list_remove(&combine->node);
    if (combine->merger.failure.fault)
        return combine_error(combine, &combine->merger.failure);
    if (combine->drained && !combine->combiner.records_sent)
        return TRIB_OK;
    if (status == TRIB_OK && combine_receives(combine) && !combine->drained)
        return combine_error(combine, &(struct failure){FAULT_CANCELLED, "this rank " UNRECEIVED});
    return status;
}

trib_status trib_combine_close(trib_combine *combine)
{
    trib_status status = combine ? client_enter(combine->client) : TRIB_OK;

    if (!combine || status != TRIB_OK)
        return status;
    status = conclude(combine);
    client_exit(combine->client);
    destroy(combine);
    return status;
}

/* All that must fail do so before any is waited for, so that ranks may hold them in different orders. */
trib_status combines_close(trib_client *client)
{
    trib_status status = TRIB_OK;

    list_each (trib_combine, combine, &client->combines, node)
        desert_if_needed(combine);
    while (!list_empty(&client->combines)) {
        trib_combine *combine = container_of(list_pop(&client->combines), trib_combine, node);
        trib_status closed = conclude(combine);

        status = closed == TRIB_OK ? status : closed;
        destroy(combine);
    }
    return status;
}

trib_status trib_combine_abort(trib_combine *combine)
{
    trib_status status =
        combine ? client_enter(combine->client) : error_set(TRIB_ERR_ARGUMENT, "the combine is NULL");

    if (!combine || status != TRIB_OK)
        return status;
    combine->aborted = true;
    desert(combine, "aborted the combine");
    client_exit(combine->client);
    return TRIB_OK;
}

int trib_combine_rank(const trib_combine *combine)
{
    return combine ? (int)combine->membership.rank : -1;
}

int trib_combine_size(const trib_combine *combine)
{
    return combine ? (int)combine->membership.size : -1;
}

int trib_combine_receiver_of(const trib_combine *combine, const void *key, size_t key_size)
{
    return combine && (key || !key_size) ? (int)combiner_receiver_of(&combine->combiner.recipe, key, key_size)
                                         : -1;
}

trib_status trib_combine_get_info(trib_combine *combine, trib_combine_info *info)
{
    if (!combine || !info)
        return error_set(TRIB_ERR_ARGUMENT, "trib_combine_get_info: an argument is NULL");
    trib_status status = client_enter(combine->client);
    if (status != TRIB_OK)
        return status;
    const struct combiner *combiner = &combine->combiner;
    trib_combine_info own = {.records_sent = combiner->records_sent,
                             .bytes_sent = combiner_bytes_sent(combiner),
                             .records_received = combiner->records_received,
                             .bytes_received = combiner->bytes_received,
                             .records_merged = combiner->records_merged,
                             .bytes_spilled = counter_get(&combine->merger.bytes_spilled),
                             .merged_key_max = ITEM_KEY_MAX};
    client_exit(combine->client);
    return sized_give(info, &own, sizeof own);
}
