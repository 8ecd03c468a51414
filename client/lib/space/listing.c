/* trib.h: listing keys. Each shard gives its own in no useful order, some of them twice. */
#include "client/lib/error.h"
#include "client/lib/space/question.h"

#include <stdlib.h>

struct listing {
    uint8_t *names; /* each after its size */
    size_t size, room, count;
    uint64_t cursor[2];
    bool failed;
};

static void take_names(void *output, enum request_code code, const struct record *answer)
{
    struct listing *listing = output;

    (void)code;
    if (listing->size + RECORD_DATA_MAX > listing->room) {
        uint8_t *grown = realloc(listing->names, 2 * listing->room + RECORD_DATA_MAX);

        listing->failed = !grown;
        if (!grown)
            return;
        listing->names = grown;
        listing->room = 2 * listing->room + RECORD_DATA_MAX;
    }
    for (size_t at = 0, size;
         at < answer->data_size && at + (size = 1 + answer->data[at]) <= answer->data_size; at += size) {
        memcpy(listing->names + listing->size, answer->data + at, size);
        listing->size += size;
        listing->count++;
    }
    memcpy(listing->cursor, answer->words, sizeof listing->cursor);
}

static trib_status list_shard(trib_space *space, struct question *question, unsigned shard)
{
    struct listing *listing = question->output;
    trib_status status;

    memset(listing->cursor, 0, sizeof listing->cursor);
    question->record.words[2] = shard;
    do {
        memcpy(question->record.words, listing->cursor, sizeof listing->cursor);
        status = space_ask(space, question, TRIB_OK);
    } while (status == TRIB_OK && !listing->failed && (listing->cursor[0] || listing->cursor[1]));
    return listing->failed ? error_set(TRIB_ERR_SYSTEM, "out of memory") : status;
}

/* A cursor means nothing to a home that has restarted, so then it begins again. */
static trib_status gather(trib_space *space, struct question *question)
{
    struct listing *listing = question->output;
    trib_space_info before = TRIB_SPACE_INFO_INIT, after = TRIB_SPACE_INFO_INIT;
    trib_status status = trib_space_get_info(space, &after);

    while (status == TRIB_OK && before.generation != after.generation) {
        before = after;
        listing->size = listing->count = 0;
        for (unsigned shard = 0; status == TRIB_OK && shard < before.shards; shard++)
            status = list_shard(space, question, shard);
        if (status == TRIB_OK)
            status = trib_space_get_info(space, &after);
    }
    return status;
}

static int by_bytes(const void *left, const void *right)
{
    const trib_key *a = left, *b = right;
    int order = memcmp(a->data, b->data, min_u64(a->size, b->size));

    return order ? order : (int)a->size - (int)b->size;
}

/* The keys and their bytes are one allocation. */
static trib_key *arrange(const struct listing *listing, size_t *count)
{
    trib_key *keys = malloc(listing->count * sizeof *keys + listing->size + 1);

    if (!keys)
        return NULL;
    char *bytes = (char *)(keys + listing->count);
    for (size_t i = 0, at = 0; i < listing->count; at += 1 + keys[i++].size) {
        keys[i] = (trib_key){bytes + at, listing->names[at]};
        *(char *)mempcpy(bytes + at, listing->names + at + 1, keys[i].size) = '\0';
    }
    qsort(keys, listing->count, sizeof *keys, by_bytes);
    for (size_t i = 0; i < listing->count; i++) {
        if (*count == 0 || by_bytes(&keys[*count - 1], &keys[i]) != 0)
            keys[(*count)++] = keys[i];
    }
    return keys;
}

trib_status trib_list(trib_space *space, const void *prefix, size_t prefix_size, trib_key **keys,
                      size_t *count)
{
    struct listing listing = {0};
    struct question question = {
        .record = {.code = REQUEST_LIST, .name = prefix, .name_size = (uint8_t)prefix_size},
        .take = take_names,
        .output = &listing};

    if (!keys || !count)
        return error_set(TRIB_ERR_ARGUMENT, "trib_list: the place for the keys or their count is NULL");
    *keys = NULL;
    *count = 0;
    trib_status status = space_check_bytes("prefix", prefix, prefix_size, TRIB_NAME_MAX);
    if (status == TRIB_OK)
        status = gather(space, &question);
    if (status == TRIB_OK && !(*keys = arrange(&listing, count)))
        status = error_set(TRIB_ERR_SYSTEM, "out of memory");
    free(listing.names);
    return status;
}
