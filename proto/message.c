#include "proto/message.h"

#include "proto/codec.h"
#include "proto/number.h"
#include "proto/wire.h"

static bool is_chunk_size(unsigned size)
{
    return size >= wire_chunk_size(LIMIT_MTU_MIN - WIRE_TRAILER_SIZE) &&
           size <= wire_chunk_size(LIMIT_MTU_MAX) && size % WIRE_CHUNK_ALIGN == 0;
}

static void key_fields(struct codec *codec, struct group_key *key)
{
    codec_text(codec, key->tenant, sizeof key->tenant);
    codec_text(codec, key->job, sizeof key->job);
    codec_text(codec, key->name, sizeof key->name);
}

static void id_fields(struct codec *codec, struct offer_id *id)
{
    codec_u32(codec, &id->leaf);
    codec_u32(codec, &id->ticket);
}

static void offset_fields(struct codec *codec, unsigned lanes, uint64_t *offsets)
{
    for (unsigned lane = 0; lane < lanes; lane++) {
        codec_u64(codec, &offsets[lane]);
        codec_require(codec, offsets[lane] < UINT64_C(1) << 62);
    }
}

static void layout_fields(struct codec *codec, struct layout *layout, uint64_t *offsets)
{
    codec_u64(codec, &layout->shape);
    codec_u16(codec, &layout->chunk_size);
    codec_count(codec, &layout->lanes, LIMIT_SHARDS);
    offset_fields(codec, layout->lanes, offsets);
    codec_require(codec, layout->lanes == 0 || is_chunk_size(layout->chunk_size));
}

static void capacity_fields(struct codec *codec, struct capacity *capacity)
{
    codec_u16(codec, &capacity->chunk_size);
    codec_count(codec, &capacity->shards, LIMIT_SHARDS);
    codec_count(codec, &capacity->workers, LIMIT_SHARDS);
    codec_require(codec, is_chunk_size(capacity->chunk_size) && capacity->shards > 0);
}

static void switch_fields(struct codec *codec, struct switch_ids *switches)
{
    codec_count(codec, &switches->count, LIMIT_PARENTS);
    for (unsigned i = 0; i < switches->count; i++)
        codec_u32(codec, &switches->ids[i]);
}

static void rank_fields(struct codec *codec, uint16_t *size, struct ranks *ranks)
{
    codec_count(codec, size, LIMIT_RANKS);
    for (unsigned word = 0; word * 64 < *size; word++)
        codec_u64(codec, &ranks->bits[word]);
    codec_require(codec, ranks_lowest(ranks) < *size &&
                             (*size % 64 == 0 || ranks->bits[*size / 64] >> *size % 64 == 0));
}

static void operator_fields(struct codec *codec, struct operator_set *set)
{
    codec_count(codec, &set->count, OPERATORS_MAX);
    for (struct operator_id *id = set->ids; id < set->ids + set->count; id++) {
        codec_text(codec, id->name, sizeof id->name);
        codec_u32(codec, &id->version);
        codec_u16(codec, &id->input_size);
        codec_u16(codec, &id->partial_size);
        codec_u16(codec, &id->output_size);
        codec_require(codec, operator_id_valid(id) && (id == set->ids || strcmp(id[-1].name, id->name) < 0));
    }
}

static void recipe_fields(struct codec *codec, struct recipe *recipe, unsigned size)
{
    codec_count(codec, &recipe->receivers, size);
    codec_count(codec, &recipe->field_count, recipe->receivers ? RECIPE_WORDS_MAX : 0);
    for (unsigned i = 0; i < recipe->field_count; i++)
        codec_u8(codec, &recipe->fields[i]);
    operator_fields(codec, &recipe->operators);
    codec_require(codec, !codec->broken && recipe_valid(recipe));
}

static void offer_fields(struct codec *codec, struct offer *offer)
{
    id_fields(codec, &offer->id);
    codec_text(codec, offer->leaf_name, sizeof offer->leaf_name);
    codec_u32(codec, &offer->version);
    key_fields(codec, &offer->key);
    codec_u64(codec, &offer->roster);
    codec_u64(codec, &offer->nonces);
    rank_fields(codec, &offer->size, &offer->ranks);
    codec_u32(codec, &offer->epoch);
    codec_u32(codec, &offer->patience_ms);
    capacity_fields(codec, &offer->capacity);
    layout_fields(codec, &offer->layout, offer->have);
    offset_fields(codec, offer->layout.lanes, offer->stable);
    switch_fields(codec, &offer->view.parents);
    for (unsigned i = 0; i < offer->view.parents.count; i++)
        switch_fields(codec, &offer->view.grandparents[i]);
    codec_u32(codec, &offer->view.pod);
    if (offer->view.parents.count)
        capacity_fields(codec, &offer->view.capacity);
    recipe_fields(codec, &offer->recipe, offer->size);
}

static void seal_fields(struct codec *codec, struct seal *seal)
{
    codec_u32(codec, &seal->stream);
    key_fields(codec, &seal->key);
    codec_text(codec, seal->root, sizeof seal->root);
    codec_text(codec, seal->outline, sizeof seal->outline);
    codec_u64(codec, &seal->roster);
    codec_u32(codec, &seal->epoch);
    codec_count(codec, &seal->size, LIMIT_RANKS);
    layout_fields(codec, &seal->layout, seal->start);
    recipe_fields(codec, &seal->recipe, seal->size);
    codec_u8(codec, &seal->encrypted);
    codec_u16(codec, &seal->first_shard);
    codec_count(codec, &seal->widest, seal->size);
    codec_count(codec, &seal->branch_count, SEAL_BRANCHES_MAX);
    for (unsigned i = 0; i < seal->branch_count; i++) {
        struct branch *branch = &seal->branches[i];

        id_fields(codec, &branch->id);
        codec_u32(codec, &branch->version);
        codec_u32(codec, &branch->via);
        codec_count(codec, &branch->lowest_rank, LIMIT_RANKS - 1);
        codec_count(codec, &branch->rank_count, LIMIT_RANKS);
    }
    for (unsigned rank = 0; rank < seal->size && seal->branches[0].id.leaf; rank++)
        codec_count(codec, &seal->branch_of[rank], rank);
    codec_require(codec, seal->layout.lanes > 0 && seal->branch_count > 0);
}

static void opened_fields(struct codec *codec, struct opened *opened)
{
    codec_u32(codec, &opened->ticket);
    codec_failure(codec, &opened->failure);
    codec_u32(codec, &opened->home_ip);
    codec_u16(codec, &opened->home_udp_port);
    codec_u32(codec, &opened->stream);
    codec_u32(codec, &opened->lease_ms);
    codec_count(codec, &opened->shards, LIMIT_SHARDS);
    codec_u8(codec, &opened->durable);
    codec_u8(codec, &opened->emptied);
    codec_u64(codec, &opened->generation);
    codec_require(codec, opened->failure.fault || opened->home_ip || (opened->shards && opened->lease_ms));
}

static void rollcall_fields(struct codec *codec, struct rollcall_note *rollcall, bool report)
{
    codec_u64(codec, &rollcall->call);
    codec_u8(codec, &rollcall->hops);
    if (report) {
        codec_count(codec, &rollcall->length, REPORT_SIZE_MAX);
        codec_bytes(codec, rollcall->report, rollcall->length);
    }
    codec_require(codec, rollcall->call != 0);
}

static void lag_fields(struct codec *codec, struct lag *lag)
{
    codec_u32(codec, &lag->stream);
    codec_count(codec, &lag->rank, LIMIT_RANKS - 1);
    codec_count(codec, &lag->rank_count, LIMIT_RANKS);
    codec_u32(codec, &lag->ip);
    codec_text(codec, lag->switch_name, sizeof lag->switch_name);
    codec_u32(codec, &lag->late_us);
    codec_u8(codec, &lag->percent);
    codec_u8(codec, &lag->link);
    codec_require(codec, lag->percent <= 100 && lag->link <= LINK_THROTTLED);
}

static void fields(struct codec *codec, struct message *message)
{
    codec_u8(codec, &message->kind);
    switch (message->kind) {
    case MESSAGE_OFFER:
        offer_fields(codec, &message->offer);
        break;
    case MESSAGE_WITHDRAW:
    case MESSAGE_REJECT:
        id_fields(codec, &message->verdict.id);
        key_fields(codec, &message->verdict.key);
        codec_u64(codec, &message->verdict.roster);
        codec_failure(codec, &message->verdict.failure);
        break;
    case MESSAGE_SEAL:
        seal_fields(codec, &message->seal);
        break;
    case MESSAGE_END:
        codec_u32(codec, &message->end.stream);
        codec_u32(codec, &message->end.silence_ms);
        codec_failure(codec, &message->end.failure);
        codec_u8(codec, &message->end.complete);
        break;
    case MESSAGE_ROUTES:
        switch_fields(codec, &message->routes.parents);
        capacity_fields(codec, &message->routes.capacity);
        codec_u32(codec, &message->routes.reach);
        break;
    case MESSAGE_BELOW:
        codec_u32(codec, &message->below);
        break;
    case MESSAGE_OPEN:
    case MESSAGE_CLOSE:
        codec_u32(codec, &message->opening.ticket);
        codec_text(codec, message->opening.space, sizeof message->opening.space);
        codec_u32(codec, &message->opening.lease_ms);
        break;
    case MESSAGE_OPENED:
        opened_fields(codec, &message->opened);
        break;
    case MESSAGE_ROLLCALL:
    case MESSAGE_REPORT:
        rollcall_fields(codec, &message->rollcall, message->kind == MESSAGE_REPORT);
        break;
    case MESSAGE_LAG:
        lag_fields(codec, &message->lag);
        break;
    default:
        codec_require(codec, message->kind >= MESSAGE_OPTIONAL);
    }
}

size_t message_write(struct message *message, uint8_t out[MESSAGE_SIZE_MAX])
{
    struct codec codec = {.output = out, .size = MESSAGE_SIZE_MAX};

    fields(&codec, message);
    return codec.used;
}

bool message_read(struct message *message, const uint8_t *data, size_t length)
{
    struct codec codec = {.input = data, .size = length};

    memset(message, 0, sizeof *message);
    fields(&codec, message);
    return !codec.broken;
}
