/* trib seq, publish and subscribe: the verbs of the sequencer. */
#include "client/cli/message.h"
#include "client/cli/space/space.h"
#include "client/cli/status.h"
#include "client/cli/values.h"
#include "client/cli/verbs.h"

#include <inttypes.h>
#include <string.h>

static int take_numbers(const struct space_task *task)
{
    uint64_t count = *(uint64_t *)task->context, first;
    int status = exit_status_for(trib_seq_next(task->space, task->options->operands[1], count, &first));

    if (status == EXIT_DONE && task->options->operands[2])
        printf("%" PRIu64 " %" PRIu64 "\n", first, first + count - 1);
    else if (status == EXIT_DONE)
        printf("%" PRIu64 "\n", first);
    return status;
}

static int advance(const struct space_task *task)
{
    uint64_t last;
    int status = exit_status_for(
        trib_seq_advance(task->space, task->options->operands[1], *(uint64_t *)task->context, &last));

    if (status == EXIT_DONE)
        printf("%" PRIu64 "\n", last);
    return status;
}

int verb_seq(const struct options *options)
{
    const char *action = options->operands[0], *name = options->operands[1], *text = options->operands[2];
    bool next = name && strcmp(action, "next") == 0;
    uint64_t number = next;

    if (!next && (!name || strcmp(action, text ? "advance" : "last") != 0))
        return wrong_operands("seq next NAME [COUNT] | advance NAME USED | last NAME");
    if (next && text && (!values_number(text, &number) || number == 0 || number > TRIB_RANGE_MAX))
        return message(EXIT_USAGE, "COUNT \"%s\" must be a whole number from 1 to %" PRIu64, text,
                       TRIB_RANGE_MAX);
    if (text && !values_number(text, &number))
        return message(EXIT_USAGE, "USED \"%s\" must be a whole number from 0 to %" PRIu64, text, UINT64_MAX);

    int status = check_name("NAME", name);
    return status == EXIT_DONE ? in_space(options, next ? take_numbers : advance, &number) : status;
}

static int publish(trib_space *space, const char *topic, const char *data, size_t size)
{
    uint64_t stamp;
    int status = exit_status_for(trib_publish(space, topic, data, size, &stamp));

    if (status == EXIT_DONE)
        printf("%" PRIu64 "\n", stamp);
    return status == EXIT_DONE && fflush(stdout) != 0 ? EXIT_FAILED : status;
}

static int publish_lines(trib_space *space, const char *topic)
{
    int status = EXIT_DONE;

    for (size_t line = 1; status == EXIT_DONE; line++) {
        char data[TRIB_MESSAGE_MAX];
        size_t size = 0;
        int byte;

        while ((byte = getchar()) != EOF && byte != '\n') {
            if (size == sizeof(data))
                return message(EXIT_FAILED,
                               "line %zu has more than %d bytes; the lines before it were published", line,
                               TRIB_MESSAGE_MAX);
            data[size++] = (char)byte;
        }
        if (ferror(stdin))
            return message(EXIT_FAILED, "cannot read standard input: %m");
        if (byte == EOF && size == 0)
            break;
        status = publish(space, topic, data, size);
    }
    return status;
}

static int publish_all(const struct space_task *task)
{
    const char *topic = task->options->operands[0], *text = task->options->operands[1];

    return text ? publish(task->space, topic, text, strlen(text)) : publish_lines(task->space, topic);
}

int verb_publish(const struct options *options)
{
    if (!options->operands[0])
        return wrong_operands("publish TOPIC [MESSAGE]");

    int status = check_name("TOPIC", options->operands[0]);
    return status == EXIT_DONE ? in_space(options, publish_all, NULL) : status;
}

static int follow(const struct space_task *task)
{
    trib_subscription *subscription;
    int status = exit_status_for(
        trib_subscribe(task->space, task->options->operands[0], task->options->from, &subscription));
    bool missed = false;

    for (uint64_t printed = 0;
         status == EXIT_DONE && (!task->options->count || printed < task->options->count);) {
        trib_message next;

        status = exit_status_for(trib_receive(subscription, &next, TRIB_FOREVER));
        if (status != EXIT_DONE)
            break;
        if (next.missed) {
            missed = true;
            message(EXIT_LOST, "missed stamps %" PRIu64 " to %" PRIu64 ": %s", next.stamp,
                    next.stamp + next.missed - 1,
                    next.restarted ? "the switch has restarted, and may not have used them all"
                                   : "the switch no longer has them");
            continue;
        }
        printf("%" PRIu64 "\t", next.stamp);
        print_escaped(next.data, next.size);
        putchar('\n');
        status = fflush(stdout) == 0 ? EXIT_DONE : EXIT_FAILED;
        printed++;
    }
    return status == EXIT_DONE && missed ? EXIT_LOST : status;
}

int verb_subscribe(const struct options *options)
{
    if (!options->operands[0])
        return wrong_operands("subscribe [--from STAMP] [--count N] TOPIC");

    int status = check_name("TOPIC", options->operands[0]);
    return status == EXIT_DONE ? in_space(options, follow, NULL) : status;
}
