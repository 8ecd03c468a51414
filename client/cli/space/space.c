#include "client/cli/space/space.h"

#include "client/cli/message.h"
#include "client/cli/status.h"
#include "proto/text.h"

#include <string.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 256, /* few enough for message_escape() */
};

int in_space(const struct options *options, space_work *work, void *context)
{
    trib_client *client;
    trib_space *space;
    int status = exit_status_for(trib_connect(&options->client, &client));

    if (status != EXIT_DONE)
        return status;
    status = exit_status_for(trib_space_open(client, &options->space, &space));
    if (status == EXIT_DONE)
        status = work(&(struct space_task){client, space, options, context});
    /* The outcome is known by now, so a lost goodbye fails nothing, and need not delay it. */
    fflush(stdout);
    trib_disconnect(client);
    return status;
}

int check_name(const char *what, const char *name)
{
    size_t size = strlen(name);

    if (size == 0 || size > TRIB_NAME_MAX)
        return message(EXIT_USAGE, "%s has %zu bytes; it must have 1 to %d", what, size, TRIB_NAME_MAX);
    return EXIT_DONE;
}

int wrong_operands(const char *form)
{
    return message(EXIT_USAGE, "usage: trib %s", form);
}

int read_stdin(char *bytes, size_t room, size_t *size)
{
    *size = fread(bytes, 1, room, stdin);
    return ferror(stdin) ? message(EXIT_FAILED, "cannot read standard input: %m") : EXIT_DONE;
}

void print_escaped(const char *bytes, size_t size)
{
    for (const char *end = bytes + size; bytes < end;) {
        size_t plain = strcspn(bytes, "\\");
        size_t length = text_valid_prefix(bytes, plain < PIECE_BYTES ? plain : PIECE_BYTES);
        char piece[PIECE_BYTES + 1];

        if (length == 0) {
            printf("\\x%02x", (unsigned char)*bytes++);
            continue;
        }
        *(char *)mempcpy(piece, bytes, length) = '\0';
        message_escape(stdout, piece);
        bytes += length;
    }
}

void print_value(const char *bytes, size_t size)
{
    if (isatty(STDOUT_FILENO))
        print_escaped(bytes, size);
    else
        fwrite(bytes, 1, size, stdout);
    putchar('\n');
}
