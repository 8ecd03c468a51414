/* `tribctl state backup` and `tribctl state restore`, which work on the files themselves. */
#ifndef CONTROL_CTL_STATE_H
#define CONTROL_CTL_STATE_H

#include <jansson.h>
#include <stdint.h>

/* Both return one row that says what was done, or NULL after complaining. `shown` is `state show`'s result.
 */
json_t *state_backup(const json_t *shown, const char *file);
json_t *state_restore(const char *file, const char *directory, uint64_t skip);

#endif
