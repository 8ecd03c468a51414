/* Starts and stops a program, and gives it the services of <trib/program.h>. */
#include "control/manager/program/loaded.h"

#include <stdlib.h>

/* One trib_allocate(). The pool's books count it for no tenant. */
struct block {
    struct block *next;
    void *memory;
};

enum {
    BLOCK_ALIGNMENT = 64
};

static struct program_seat *seat_of(struct trib_context *context)
{
    return container_of(context, struct program_seat, context);
}

static struct loaded *loaded_of(struct trib_context *context)
{
    return container_of(seat_of(context)->program, struct loaded, program);
}

static const struct trib_setting_value *setting(struct trib_context *context, unsigned index)
{
    static const struct trib_setting_value none = {.text = ""};
    const struct loaded *loaded = loaded_of(context);

    return index < loaded->program.image->setting_count ? &loaded->values[index] : &none;
}

/* Groups may hold more than they have reserved. They give it back once the pool has been balanced. */
static void *draw(struct loaded *loaded, size_t bytes)
{
    struct pool *pool = loaded->pool;
    struct block *block = malloc(sizeof *block);
    void *memory = block ? pool->env->allocate(pool->env->context, bytes) : NULL;

    if (!memory) {
        free(block);
        return NULL;
    }
    *block = (struct block){loaded->blocks, memory};
    loaded->blocks = block;
    loaded->used_bytes += bytes;
    pool->reserved += bytes;
    pool->used += bytes;
    pool->unbalanced = true;
    return memset(memory, 0, bytes);
}

static void *allocate(struct trib_context *context, size_t bytes)
{
    struct loaded *loaded = loaded_of(context);

    if (!loaded->starting)
        return NULL;
    if (bytes > context->memory || !context->memory) {
        loaded->why =
            failure_of(FAULT_REFUSED, "it asked for %zu bytes with %zu of its quota left; raise `quota`",
                       bytes, context->memory);
        return NULL;
    }
    bytes = (max_u64(bytes, 1) + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;

    void *memory = draw(loaded, bytes);
    if (memory)
        context->memory -= bytes;
    else
        loaded->why = failure_of(FAULT_REFUSED,
                                 "the pool has no %zu bytes in one piece now; lower `quota`, end a job or "
                                 "raise `pool`",
                                 bytes);
    return memory;
}

static bool match(struct trib_context *context, struct trib_address server)
{
    struct loaded *loaded = loaded_of(context);
    struct program *program = &loaded->program;

    if (!loaded->starting || !program->image->declared.datagram)
        return false;
    if (seat_of(context) != &program->seats[program->worker])
        return true;
    if (program->match_count == TRIB_PROGRAM_MATCHES_MAX) {
        loaded->why =
            failure_of(FAULT_REFUSED, "it asked for more than %d matches", TRIB_PROGRAM_MATCHES_MAX);
        return false;
    }
    program->matches[program->match_count++] = server;
    return true;
}

static bool emit(struct trib_context *context, unsigned match_index, const void *data, size_t length)
{
    struct program_wire *wire = seat_of(context)->wire;

    return wire && wire->emit(wire, match_index, data, length);
}

static bool reply(struct trib_context *context, const void *data, size_t length)
{
    struct program_wire *wire = seat_of(context)->wire;

    return wire && wire->reply(wire, data, length);
}

static const struct trib_services services = {setting, allocate, match, emit, reply};

struct loaded *loaded_open(struct pool *pool, const struct program_config *config, struct failure *why)
{
    struct loaded *loaded = aligned_alloc(_Alignof(struct loaded), sizeof *loaded);

    if (!loaded) {
        *why = failure_of(FAULT_SYSTEM, "out of memory");
        return NULL;
    }
    memset(loaded, 0, sizeof *loaded);
    loaded->config = *config;
    loaded->pool = pool;
    list_init(&loaded->holds);
    loaded->program.image =
        config->linked ? program_image_of(config->linked, why) : program_image_open(config->file, true, why);
    if (!loaded->program.image || !loaded_read_settings(loaded, why)) {
        loaded_free(loaded);
        return NULL;
    }

    size_t asked = config->quota_bytes ? config->quota_bytes : loaded->program.image->declared.memory;
    loaded->program.quota_bytes = asked ? asked : PROGRAM_QUOTA_DEFAULT;
    return loaded;
}

static bool start_seat(struct loaded *loaded, unsigned worker, const struct trib_context *model,
                       struct failure *why)
{
    struct program_seat *seat = &loaded->program.seats[worker];
    const struct trib_program *declared = &loaded->program.image->declared;

    seat->program = &loaded->program;
    seat->context = *model;
    seat->context.counters = seat->counters;
    loaded->starting = true;
    const char *refusal = declared->start ? declared->start(&seat->context) : NULL;
    loaded->starting = false;
    if (refusal) {
        *why = failure_of(FAULT_REFUSED, "%s%s%s", refusal, loaded->why.fault ? ": " : "", loaded->why.text);
        return false;
    }
    loaded->started |= 1U << worker;
    return true;
}

bool loaded_start(struct loaded *loaded, unsigned workers, uint64_t now, uint64_t epoch, struct failure *why)
{
    const struct program *program = &loaded->program;
    const struct pool *pool = loaded->pool;
    bool everywhere = program->image->declared.answer;
    struct trib_context context = {
        .struct_size = sizeof context,
        .now_ns = now,
        .unix_offset_ns = epoch,
        .memory = program->quota_bytes / (everywhere ? workers : 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT,
        .services = &services,
    };

    if (program->quota_bytes > pool->capacity - pool->reserved) {
        *why =
            failure_of(FAULT_REFUSED,
                       "its quota is %zu bytes, and only %zu of the pool's %zu are not reserved; lower its "
                       "`quota` or raise `pool`",
                       program->quota_bytes, pool->capacity - pool->reserved, pool->capacity);
        return false;
    }
    for (unsigned worker = 0; worker < workers; worker++) {
        if ((everywhere || worker == program->worker) && !start_seat(loaded, worker, &context, why))
            return false;
    }
    return true;
}

void loaded_free(struct loaded *loaded)
{
    struct program *program = &loaded->program;
    struct pool *pool = loaded->pool;

    for (unsigned worker = 0; program->image && worker < LIMIT_SHARDS; worker++) {
        if (loaded->started >> worker & 1 && program->image->declared.stop)
            program->image->declared.stop(&program->seats[worker].context);
    }
    for (struct block *block = loaded->blocks, *next; block; block = next) {
        next = block->next;
        pool->env->release(pool->env->context, block->memory);
        free(block);
    }
    pool->reserved -= loaded->used_bytes;
    pool->used -= loaded->used_bytes;
    pool->unbalanced = true;
    list_each (struct program_hold, hold, &loaded->holds, node)
        free(hold);
    program_image_close(program->image);
    free(loaded);
}
