/* trib keygen: makes the key of a tenant or of a fabric. */
#include "client/cli/message.h"
#include "client/cli/verbs.h"
#include "proto/secure/key.h"

#include <string.h>

int verb_keygen(const struct options *options)
{
    const char *path = options->operands[0];
    char fingerprint[KEY_FINGERPRINT_SIZE];
    struct shared_key key;
    struct failure why;

    if (!path || !*path || strcmp(path, "-") == 0)
        return message(EXIT_USAGE, "name the file to make, as in: trib keygen vision.key");
    if (!shared_key_create(&key, path, &why))
        return message(EXIT_FAILED, "%s", why.text);
    printf("made a key with the fingerprint %s\n", shared_key_fingerprint(&key, fingerprint));
    return EXIT_DONE;
}
