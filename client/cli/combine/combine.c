/* trib combine: sends lines as it reads them, and then prints this rank's partition. */
#include "client/cli/combine/format.h"
#include "client/cli/group.h"
#include "client/cli/message.h"
#include "client/cli/status.h"
#include "client/cli/verbs.h"

#include <signal.h>

enum {
    BATCH = 1024
};

static int send_lines(trib_combine *combine, struct format *format, struct lines *lines)
{
    trib_value values[FORMAT_VALUES_MAX];
    trib_record record;
    char *line;
    int status;

    while ((status = lines_next(lines, &line)) == EXIT_DONE && line) {
        status = format_read(format, lines, line, &record, values);
        if (status == EXIT_DONE)
            status = exit_status_for(trib_combine_send(combine, &record, 1, TRIB_BY_HASH));
        if (status != EXIT_DONE)
            return status;
    }
    return status == EXIT_DONE ? exit_status_for(trib_combine_finish(combine)) : status;
}

static int print_partition(trib_combine *combine, const struct format *format)
{
    trib_record records[BATCH];
    size_t count;

    do {
        int status = exit_status_for(trib_combine_receive(combine, records, BATCH, &count));

        if (status != EXIT_DONE)
            return status;
        for (size_t i = 0; i < count; i++)
            format_print(format, &records[i]);
    } while (count && !ferror(stdout));
    return count ? EXIT_FAILED : EXIT_DONE;
}

static int run(const struct options *options, struct format *format, struct lines *lines)
{
    trib_combine_options wanted = TRIB_COMBINE_OPTIONS_INIT;
    trib_client *client;
    trib_combine *combine = NULL;

    wanted.fields = format->fields;
    wanted.field_count = format->count;
    wanted.receivers = options->receivers;
    wanted.memory = options->memory;
    wanted.spill_directory = options->spill_directory;
    trib_status opened = trib_connect(&options->client, &client);
    if (opened == TRIB_OK)
        opened = trib_combine_open(client, &options->group, &wanted, &combine);

    int status = lines->reader.file ? exit_status_for(opened) : EXIT_FAILED;
    if (status == EXIT_DONE)
        status = send_lines(combine, format, lines);
    if (status == EXIT_DONE)
        status = print_partition(combine, format);
    if (opened == TRIB_OK) {
        trib_status closed = trib_combine_close(combine);

        status = status == EXIT_DONE ? exit_status_for(closed) : status;
    }
    trib_disconnect(client);
    return status;
}

/* A reader that has had enough, such as head, ends this rank only once the others no longer need it. */
static int run_sheltered(const struct options *options, struct format *format, struct lines *lines)
{
    sigset_t broken_pipe, before;

    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    int status = run(options, format, lines);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

/* A rank without its file still joins, briefly, so that the others fail now and not at their join timeout. */
int verb_combine(const struct options *options)
{
    static struct lines lines;
    struct options own = *options;
    struct format format;
    int status = format_choose(&format, options->fields, options->field_type);

    if (status != EXIT_DONE)
        return status;
    if (reader_open(&lines.reader, options->operands[0]) != EXIT_DONE)
        own = options_for_excuse(options);
    status = run_sheltered(&own, &format, &lines);
    reader_close(&lines.reader);
    return status;
}
