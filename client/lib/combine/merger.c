#include "client/lib/combine/merger.h"

#include "proto/number.h"
#include "proto/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    WORD = 8,
    HUGE_PAGE = 2 << 20,
    FIRST_SLOTS = 1024,
    AHEAD = 16, /* entries whose slots are being loaded */
    KEY_SHOWN = 60,
};

/* The values are followed by a word for each sum, which counts its wraps, by zeros if the finished
 * values need more room, and then by the key. */
struct merged {
    uint32_t hash, key_size;
    uint64_t words[];
};

static unsigned word_count(const struct recipe *recipe)
{
    unsigned count = recipe->field_count;

    for (unsigned i = 0; i < recipe->field_count; i++)
        count += field_can_overflow(recipe->fields[i]);
    return recipe->operators.count ? max_u64(count, recipe_output_words(recipe)) : count;
}

static size_t size_for(unsigned words, size_t key_size)
{
    return sizeof(struct merged) + (words + (key_size + WORD - 1) / WORD) * WORD;
}

static struct merged *entry_at(const struct merger *merger, size_t byte)
{
    return (struct merged *)(merger->entries + byte);
}

static bool fail(struct merger *merger, const char *what)
{
    char folder[FAILURE_TEXT_SIZE / 2];
    const char *cause = strerror(errno);

    text_escape(folder, sizeof folder, merger->folder);
    merger->failure = failure_of(
        FAULT_SYSTEM, "cannot %s a spill file in \"%s\": %s; choose another folder, or more memory", what,
        folder, cause);
    return false;
}

/* The slot of this key, or the free one where it belongs. */
static uint64_t *find(const struct merger *merger, uint32_t hash, const uint8_t *key, size_t key_size,
                      unsigned words)
{
    for (size_t at = hash;; at++) {
        uint64_t *slot = &merger->slots[at & (merger->slot_count - 1)];

        if (!*slot)
            return slot;
        const struct merged *entry = entry_at(merger, ((size_t)(uint32_t)*slot - 1) * WORD);
        if (*slot >> 32 == hash && entry->key_size == key_size &&
            key_equal((const uint8_t *)&entry->words[words], key, key_size))
            return slot;
    }
}

static uint64_t slot_for(uint32_t hash, size_t byte)
{
    return (uint64_t)hash << 32 | (byte / WORD + 1);
}

/* Zeroed, or NULL. A large table is bound by misses of the TLB, while a small one should stay small. */
static void *map(size_t bytes)
{
    uint8_t *memory =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (memory == MAP_FAILED)
        return NULL;
    if (bytes > HUGE_PAGE)
        madvise(memory + HUGE_PAGE, bytes - HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

static void unmap(void *memory, size_t bytes)
{
    if (memory)
        munmap(memory, bytes);
}

static void prefetch_slot(const struct merger *merger, uint32_t hash)
{
    if (merger->slots)
        __builtin_prefetch(&merger->slots[hash & (merger->slot_count - 1)], 1);
}

/* The old slots go first and are rebuilt from the entries, so both never count against the memory. */
static bool set_slots(struct merger *merger, size_t count, unsigned words)
{
    unmap(merger->slots, merger->slot_count * sizeof *merger->slots);
    merger->slots = map(count * sizeof *merger->slots);
    merger->slot_count = merger->slots ? count : 0;
    if (!merger->slots)
        return false;
    /* A page that is read before it is written would fault twice. */
    memset(merger->slots, 0, count * sizeof *merger->slots);
    for (size_t i = 0, byte = 0, ahead = 0; i < merger->count + AHEAD; i++) {
        if (i < merger->count) {
            prefetch_slot(merger, entry_at(merger, ahead)->hash);
            ahead += size_for(words, entry_at(merger, ahead)->key_size);
        }
        if (i < AHEAD)
            continue;
        const struct merged *entry = entry_at(merger, byte);
        size_t at = entry->hash;
        while (merger->slots[at & (count - 1)])
            at++;
        merger->slots[at & (count - 1)] = slot_for(entry->hash, byte);
        byte += size_for(words, entry->key_size);
    }
    return true;
}

static void empty(struct merger *merger)
{
    if (merger->slots)
        memset(merger->slots, 0, merger->slot_count * sizeof *merger->slots);
    merger->used = merger->count = merger->given = 0;
}

static bool spill_all(struct merger *merger, unsigned words)
{
    for (size_t byte = 0, size; byte < merger->used; byte += size) {
        const struct merged *entry = entry_at(merger, byte);
        struct spill **file = &merger->files[(uint64_t)entry->hash * MERGER_FILES >> 32];

        size = size_for(words, entry->key_size);
        if (!*file && !(*file = spill_create(merger->folder)))
            return fail(merger, "create");
        if (!spill_write(*file, entry, size))
            return fail(merger, "write");
    }
    counter_add(&merger->bytes_spilled, merger->used);
    empty(merger);
    return true;
}

/* For one more entry, which may then be put together behind the others. Slots get a third of the memory at
 * most, and are never more than three quarters full. */
static bool make_room(struct merger *merger, size_t size, unsigned words)
{
    bool crowded = merger->count >= merger->slot_count / 4 * 3;

    if (!crowded && merger->used + size <= merger->capacity)
        return true;
    if (!merger->entries) {
        merger->capacity = min_u64(merger->memory / 3 * 2, (uint64_t)(UINT32_MAX - 1) * WORD);
        merger->entries = map(merger->capacity);
    }
    if (merger->used + size > merger->capacity ||
        2 * merger->slot_count * sizeof *merger->slots > merger->memory / 3)
        return spill_all(merger, words);
    if (merger->entries && set_slots(merger, max_u64(2 * merger->slot_count, FIRST_SLOTS), words))
        return true;
    merger->failure = failure_of(FAULT_SYSTEM, "ran out of memory; give the combine less, so that it spills");
    return false;
}

static void merge(const struct recipe *recipe, uint64_t *words, const uint64_t *other)
{
    for (unsigned i = 0, wraps = recipe->field_count; i < recipe->field_count; i++) {
        if (!field_merge(recipe->fields[i], words[i], other[i], &words[i]))
            words[wraps] += (int64_t)other[i] < 0 ? UINT64_MAX : 1;
        if (field_can_overflow(recipe->fields[i])) {
            words[wraps] += other[wraps];
            wraps++;
        }
    }
    if (recipe->operators.count) {
        union reduce_environment saved;

        reduce_enter(&saved);
        recipe_merge_programs(recipe, words, other);
        reduce_leave(&saved);
    }
}

/* Each depth hashes anew. */
static uint32_t hash_of(const struct merger *merger, const void *key, size_t key_size)
{
    return (uint32_t)XXH3_64bits_withSeed(key, key_size, merger->seed + merger->depth);
}

/* Keeps the entry that lies behind the others, or merges it into an earlier one. */
static void absorb(struct merger *merger, unsigned words)
{
    const struct merged *entry = entry_at(merger, merger->used);
    uint64_t *slot = find(merger, entry->hash, (const uint8_t *)&entry->words[words], entry->key_size, words);

    if (*slot) {
        merge(merger->recipe, entry_at(merger, ((size_t)(uint32_t)*slot - 1) * WORD)->words, entry->words);
        return;
    }
    *slot = slot_for(entry->hash, merger->used);
    merger->used += size_for(words, entry->key_size);
    merger->count++;
}

static bool add(struct merger *merger, const struct item *record, uint32_t hash, unsigned words)
{
    size_t size = size_for(words, record->key_size);

    if (!make_room(merger, size, words))
        return false;
    struct merged *entry = entry_at(merger, merger->used);
    memset((uint8_t *)entry + size - WORD, 0, WORD); /* the padding may reach a file */
    *entry = (struct merged){hash, record->key_size};
    for (unsigned i = 0; i < words; i++)
        entry->words[i] = i < merger->recipe->field_count ? record->values[i] : 0;
    short_copy((uint8_t *)&entry->words[words], record->key, record->key_size);
    absorb(merger, words);
    return true;
}

bool merger_add(struct merger *merger, const struct item *records, unsigned count)
{
    unsigned words = word_count(merger->recipe);
    uint32_t hashes[MERGER_BATCH];

    for (unsigned i = 0; i < count; i++) {
        hashes[i] = hash_of(merger, records[i].key, records[i].key_size);
        prefetch_slot(merger, hashes[i]);
    }
    for (unsigned i = 0; i < count; i++) {
        if (!add(merger, &records[i], hashes[i], words))
            return false;
    }
    return true;
}

/* Once anything has been spilled at this depth, the rest must follow it. */
static bool close_depth(struct merger *merger, unsigned words)
{
    bool spilled = false;

    for (unsigned i = 0; i < MERGER_FILES; i++)
        spilled |= merger->files[i] != NULL;
    if (spilled && !spill_all(merger, words))
        return false;
    for (struct spill **file = merger->files; file < merger->files + MERGER_FILES; file++) {
        if (!*file)
            continue;
        if (!spill_rewind(*file))
            return fail(merger, "write");
        (*file)->depth = merger->depth + 1;
        (*file)->next = merger->waiting;
        merger->waiting = *file;
        *file = NULL;
    }
    return true;
}

static bool load(struct merger *merger, struct spill *file, unsigned words)
{
    empty(merger);
    merger->depth = file->depth;
    while (file->read < file->size) {
        struct merged head;

        if (!spill_read(file, &head, sizeof head))
            return fail(merger, "read");
        size_t size = size_for(words, min_u64(head.key_size, ITEM_LONG_KEY_MAX));
        if (!make_room(merger, size, words))
            return false;
        struct merged *entry = entry_at(merger, merger->used);
        if (!spill_read(file, entry->words, size - sizeof head))
            return fail(merger, "read");
        entry->key_size = min_u64(head.key_size, ITEM_LONG_KEY_MAX);
        entry->hash = hash_of(merger, &entry->words[words], entry->key_size);
        absorb(merger, words);
    }
    return close_depth(merger, words);
}

static bool overflows(struct merger *merger, const struct merged *entry, unsigned words)
{
    char key[KEY_SHOWN + 1] = {0}, shown[4 * KEY_SHOWN + 1];
    uint64_t wraps = 0;

    for (unsigned i = merger->recipe->field_count; i < words; i++)
        wraps |= entry->words[i];
    if (!wraps)
        return false;
    memcpy(key, &entry->words[words], min_u64(entry->key_size, KEY_SHOWN));
    text_escape(shown, sizeof shown, key);
    merger->failure =
        failure_of(FAULT_OVERFLOW, "a sum for the key \"%s%s\" does not fit 64 bits; sum doubles instead",
                   shown, strlen(key) < entry->key_size ? "..." : "");
    return true;
}

bool merger_give(struct merger *merger, trib_record *records, size_t capacity, size_t *count)
{
    unsigned words = word_count(merger->recipe);
    bool well = !merger->failure.fault && close_depth(merger, words);

    while (well && merger->given == merger->used && merger->waiting) {
        struct spill *file = merger->waiting;

        merger->waiting = file->next;
        well = load(merger, file, words);
        spill_free(file);
    }
    for (*count = 0; well && *count < capacity && merger->given < merger->used; ++*count) {
        struct merged *entry = entry_at(merger, merger->given);

        well = !overflows(merger, entry, words);
        if (merger->recipe->operators.count)
            recipe_finish(merger->recipe, entry->words);
        records[*count] =
            (trib_record){&entry->words[words], entry->key_size, (const trib_value *)entry->words};
        merger->given += size_for(words, entry->key_size);
    }
    *count = well ? *count : 0;
    return well;
}

void merger_free(struct merger *merger)
{
    for (unsigned i = 0; i < MERGER_FILES; i++)
        spill_free(merger->files[i]);
    for (struct spill *file = merger->waiting, *next; file; file = next) {
        next = file->next;
        spill_free(file);
    }
    unmap(merger->entries, merger->capacity);
    unmap(merger->slots, merger->slot_count * sizeof *merger->slots);
    free(merger->folder);
}
