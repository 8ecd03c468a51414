/* settings.h: which group to join, and as which rank. */
#include "client/common/process.h"
#include "client/common/scan.h"
#include "client/lib/error.h"
#include "client/lib/settings/check.h"
#include "client/lib/settings/launcher.h"
#include "client/lib/settings/settings.h"
#include "client/lib/sized.h"

/* Which variables say who this process is. */
struct identity {
    const char *rank, *size;
    const struct launcher *launcher; /* NULL if there is none */
    bool ranked_by_launcher;
};

/* TRIB_RANK and TRIB_SIZE win, unless the launcher only passed them on to all of its ranks alike. */
static struct identity find_identity(void)
{
    struct identity identity = {"TRIB_RANK", "TRIB_SIZE", launcher_find(), false};
    const struct launcher *launcher = identity.launcher;

    if (!launcher)
        return identity;
    identity.ranked_by_launcher =
        !process_variable(identity.rank) || launcher_inherited(launcher, identity.rank);
    if (identity.ranked_by_launcher)
        identity.rank = launcher->rank;
    if (!process_variable(identity.size) ||
        (identity.ranked_by_launcher && launcher_inherited(launcher, identity.size)))
        identity.size = launcher->size;
    return identity;
}

static trib_status take_number(const char *what, int option, const char *variable, uint32_t *value)
{
    const char *text = process_variable(variable);

    if (option < -1)
        return error_set(TRIB_ERR_ARGUMENT, "the %s is %d; it must not be negative", what, option);
    if (option >= 0) {
        *value = (uint32_t)option;
        return TRIB_OK;
    }
    if (!text)
        return error_set(TRIB_ERR_ARGUMENT,
                         "the %s is not known: set TRIB_RANK and TRIB_SIZE (0 and 1 for a "
                         "lone process), or start under torchrun, mpirun or srun",
                         what);
    if (!scan_unsigned(text, value) || *value > INT32_MAX)
        return error_set(TRIB_ERR_ARGUMENT, "%s: \"%.80s\" is not a whole number from 0 to %d", variable,
                         text, LIMIT_RANKS);
    return TRIB_OK;
}

static trib_status take_rank_and_size(const trib_group_options *options, const struct identity *identity,
                                      struct group_settings *settings)
{
    trib_status status = take_number("group's size", options->size, identity->size, &settings->size);

    if (status != TRIB_OK)
        return status;
    if (settings->size < 1 || settings->size > LIMIT_RANKS)
        return error_set(TRIB_ERR_ARGUMENT, "%s is %u; a group has 1 to %d ranks",
                         options->size < 0 ? identity->size : "the group's size", settings->size,
                         LIMIT_RANKS);
    if (settings->size == 1 && options->rank == -1 && !process_variable(identity->rank))
        return TRIB_OK;
    status = take_number("rank", options->rank, identity->rank, &settings->rank);
    if (status == TRIB_OK && settings->rank >= settings->size)
        return error_set(TRIB_ERR_ARGUMENT, "%s is %u; the ranks of a group of %u are 0 to %u",
                         options->rank < 0 ? identity->rank : "the rank", settings->rank, settings->size,
                         settings->size - 1);
    return status;
}

/* A launcher that numbers the ranks also starts a job of its own, below TRIB_JOB if that is set. */
static trib_status take_job(const char *option, const struct identity *identity, char job[LIMIT_NAME + 1])
{
    const char *outer = process_variable("TRIB_JOB");

    if (option)
        return *option ? setting_name("the job's name", option, job) : TRIB_OK;

    trib_status status = outer ? setting_name("TRIB_JOB", outer, job) : TRIB_OK;
    if (status != TRIB_OK || !identity->launcher || (outer && !identity->ranked_by_launcher))
        return status;
    if (launcher_job(identity->launcher, outer, job) || outer)
        return TRIB_OK;
    return error_set(TRIB_ERR_ARGUMENT,
                     "cannot tell this run of %s from others: set TRIB_JOB to a name that only "
                     "its ranks share",
                     identity->launcher->name);
}

static trib_status take_group_name(const char *option, struct group_settings *settings)
{
    if (!option && !*settings->job)
        return error_set(TRIB_ERR_ARGUMENT,
                         "the group has neither a name nor a job: name it (trib --group NAME), "
                         "set TRIB_JOB, or start under torchrun, mpirun or srun");
    return setting_name("the group's name", option ? option : "world", settings->name);
}

trib_status settings_for_group(const trib_group_options *options, struct group_settings *settings)
{
    trib_group_options own = TRIB_GROUP_OPTIONS_INIT;
    struct identity identity = find_identity();
    struct setting found[SETTING_COUNT];

    *settings = (struct group_settings){.join_timeout_ms = DEFAULT_JOIN_TIMEOUT_MS};
    trib_status status = sized_take("trib_group_options", options, &own, sizeof(own));

    if (status == TRIB_OK)
        status = settings_read(found);
    if (status == TRIB_OK)
        status = setting_timeout("the join timeout", own.join_timeout_ms, &found[SETTING_JOIN_TIMEOUT],
                                 &settings->join_timeout_ms);
    if (status == TRIB_OK)
        status = take_rank_and_size(&own, &identity, settings);
    if (status == TRIB_OK)
        status = take_job(own.job, &identity, settings->job);
    if (status == TRIB_OK)
        status = take_group_name(own.name, settings);
    return status;
}
