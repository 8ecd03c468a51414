#include "control/ctl/state.h"

#include "control/store/backup.h"

#include <inttypes.h>
#include <signal.h>

json_t *state_backup(const json_t *shown, const char *file)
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

json_t *state_restore(const char *file, const char *directory, uint64_t skip)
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
