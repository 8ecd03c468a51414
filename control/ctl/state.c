/* `tribctl state backup` and `tribctl state restore`, which work on the files themselves. */
#include "control/ctl/ctl.h"
#include "control/store/backup.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>

static json_t *state_backup(const json_t *shown, const char *file)
{
    const char *directory = json_string_value(json_object_get(json_array_get(shown, 0), "directory"));
    struct store_summary summary;
    struct phrase why = {"the switch has no state_directory, so there is nothing to back up"};

    signal(SIGXFSZ, SIG_IGN);
    if (directory && backup_make(directory, file, &summary, &why))
        return json_pack("[{so? sI}]", "file", json_string(file), "records", (json_int_t)summary.records);
    complain("%s", why.text);
    return NULL;
}

static json_t *state_restore(const char *file, const char *directory, uint64_t skip)
{
    struct store_summary summary;
    struct phrase why;

    signal(SIGXFSZ, SIG_IGN);
    if (backup_restore(file, directory, &skip, &summary, &why))
        return json_pack("[{so? sI so}]", "directory", json_string(directory), "records",
                         (json_int_t)summary.records, "skipped", json_sprintf("%" PRIu64, skip));
    complain("%s", why.text);
    return NULL;
}

int ctl_backup(const struct invocation *invocation)
{
    json_t *shown = ctl_ask(invocation, &(struct question){.noun = "state", .verb = "show"}, NULL);
    json_t *rows = shown ? state_backup(shown, argument_text(invocation->arguments, "file")) : NULL;

    json_decref(shown);
    return ctl_print(invocation, rows);
}

int ctl_restore(const struct invocation *invocation)
{
    const json_t *arguments = invocation->arguments;
    const char *text = argument_text(arguments, "skip");
    char *end;

    errno = 0;
    uint64_t skip = text ? strtoull(text, &end, 10) : 0;
    if (text && (!isdigit((unsigned char)*text) || *end || errno)) {
        complain("--skip \"%s\": give a whole number below 2^64", text);
        return EXIT_USAGE;
    }
    return ctl_print(invocation, state_restore(argument_text(arguments, "file"),
                                               argument_text(arguments, "directory"), skip));
}
