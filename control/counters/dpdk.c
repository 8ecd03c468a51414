/* DPDK calls these on a thread of its own for each client, even after tribd has begun to stop. So they touch
 * nothing of the switch: they ask the control thread through the control socket, as tribctl does. */
#include "control/counters/dpdk.h"

#include "control/common/channel.h"
#include "control/counters/table.h"

#include <ctype.h>
#include <errno.h>
#include <rte_telemetry.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "/tributary/"

enum {
    TIMEOUT_MS = 5000,
    PAGE_ROWS = 64,
    PAGE_BYTES = 15000, /* DPDK's replies hold 16 KiB, and it silently leaves out what does not fit */
};

static char socket_path[CHANNEL_PATH_MAX + 1];

/* DPDK's JSON writer is safe only for plain ASCII, so other bytes become %XX, as in a URL. */
static void encode(char out[RTE_TEL_MAX_STRING_LEN], const char *text)
{
    size_t used = 0;

    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        bool plain = *c >= ' ' && *c <= '~' && !strchr("\"\\%", *c);

        if (used + (plain ? 1 : 3) >= RTE_TEL_MAX_STRING_LEN)
            break;
        used += (size_t)snprintf(out + used, RTE_TEL_MAX_STRING_LEN - used, plain ? "%c" : "%%%02X", *c);
    }
    out[used] = 0;
}

/* Returns at least the bytes that it takes in the reply. */
static size_t add_member(struct rte_tel_data *dictionary, const char *key, const json_t *value)
{
    char text[RTE_TEL_MAX_STRING_LEN];
    size_t bytes = 0;

    /* DPDK nests no deeper, so a histogram's buckets become members. */
    for (size_t i = 0; i < json_array_size(value); i++) {
        struct phrase name = phrase_of("%s_%zu", key, i);

        rte_tel_data_add_dict_u64(dictionary, name.text,
                                  (uint64_t)json_integer_value(json_array_get(value, i)));
        bytes += strlen(name.text) + sizeof "\"\":18446744073709551615,";
    }
    if (json_is_array(value))
        return bytes;
    if (json_is_integer(value)) {
        rte_tel_data_add_dict_u64(dictionary, key, (uint64_t)json_integer_value(value));
        return strlen(key) + sizeof "\"\":18446744073709551615,";
    }
    encode(text, json_is_string(value) ? json_string_value(value) : "");
    rte_tel_data_add_dict_string(dictionary, key, text);
    return strlen(key) + strlen(text) + sizeof "\"\":\"\",";
}

/* The dictionary's keys are the rows' numbers. */
static void add_rows(struct rte_tel_data *reply, const json_t *rows, unsigned long first)
{
    size_t bytes = 0;

    rte_tel_data_start_dict(reply);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        struct rte_tel_data *dictionary = rte_tel_data_alloc();
        const char *key;
        json_t *value;

        if (!dictionary)
            return;
        rte_tel_data_start_dict(dictionary);
        json_object_foreach (json_array_get(rows, i), key, value)
            bytes += add_member(dictionary, key, value);
        bytes += sizeof "\"4294967295\":{},";
        if (bytes > PAGE_BYTES ||
            rte_tel_data_add_dict_container(reply, phrase_of("%lu", first + i).text, dictionary, 0) != 0) {
            rte_tel_data_free(dictionary);
            return;
        }
    }
}

static int answer(const char *command, const char *parameters, struct rte_tel_data *reply)
{
    char *end = NULL;
    unsigned long first = parameters ? strtoul(parameters, &end, 10) : 0;

    if (parameters && (!isdigit((unsigned char)*parameters) || *end || first > INT32_MAX))
        return -EINVAL;
    int fd = channel_connect(socket_path, TIMEOUT_MS);
    if (fd < 0)
        return -errno;

    json_t *request = json_pack("{ss ss s{ss si si}}", "noun", "counter", "verb", "show", "arguments",
                                "subject", command + strlen(PREFIX), "first", (int)first, "count", PAGE_ROWS);
    json_t *outcome = channel_ask(fd, request, -1), *rows = json_object_get(outcome, "result");
    int status = rows ? 0 : -EIO;
    if (rows)
        add_rows(reply, rows, first);
    json_decref(outcome);
    json_decref(request);
    close(fd);
    return status;
}

bool dpdk_telemetry_register(const char *control_socket)
{
    snprintf(socket_path, sizeof socket_path, "%s", control_socket);
    for (const struct subject *subject = subjects; subject->name; subject++)
        if (rte_telemetry_register_cmd(
                phrase_of(PREFIX "%s", subject->name).text, answer,
                "Returns numbered rows of counters. Parameters: int first (optional)") != 0)
            return false;
    return true;
}
