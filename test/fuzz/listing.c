/* It stands in for the rest of libtrib, and gives the input to trib_list() as a home's replies. */
#include "test/fuzz/listing.h"

#include "client/lib/space/question.h"

#include <stdlib.h>

static const uint8_t *next, *end;

trib_status space_check_bytes(const char *noun, const void *bytes, size_t size, size_t most)
{
    (void)noun;
    (void)bytes;
    return size <= most ? TRIB_OK : TRIB_ERR_ARGUMENT;
}

trib_status trib_space_get_info(trib_space *space, trib_space_info *info)
{
    (void)space;
    info->generation = 1;
    info->shards = 2;
    return TRIB_OK;
}

/* A reply's first byte is an eighth of its size, and its lowest bit says that more will come. */
trib_status space_ask(trib_space *space, const struct question *question, trib_status posed)
{
    unsigned head = next < end ? *next++ : 0;
    size_t size = min_u64(8 * (size_t)head, end - next);
    uint8_t *data = fuzz_copy(next, size, size);

    (void)space;
    next += size;
    question->take(question->output, REQUEST_LIST,
                   &(struct record){.data = data, .data_size = (uint16_t)size, .words = {head & 1}});
    free(data);
    return posed;
}

void fuzz_listing(const uint8_t *data, size_t size)
{
    trib_key *keys;
    size_t count;

    next = data;
    end = data + size;
    fuzz_require(trib_list(NULL, NULL, 0, &keys, &count) == TRIB_OK, "any replies make a listing");
    for (size_t i = 0; i < count; i++) {
        fuzz_require(memmem(data, size, keys[i].data, keys[i].size), "a key is one that came");
        fuzz_require(((const char *)keys[i].data)[keys[i].size] == '\0', "a key ends as a string does");
    }
    free(keys);
}
