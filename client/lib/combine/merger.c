#include "client/lib/combine/merger.h"

#include "client/lib/text.h"
#include "proto/number.h"

#include <errno.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    WORD = 8,
    FIRST_CAPACITY = 1 << 17, /* more than the largest entry */
    FIRST_SLOTS = 1024,
    KEY_SHOWN = 60,
};

/* The values are followed by a word for each sum, which counts its wraps, and then by the key. */
struct merged {
    uint32_t hash, key_size;
    uint64_t words[];
};

static unsigned word_count(const struct recipe *recipe)
{
    unsigned count = recipe->field_count;

    for (unsigned i = 0; i < recipe->field_count; i++)
        count += field_can_overflow(recipe->fields[i]);
    return count;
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

/* The old slots go first and are rebuilt from the entries, so both never count against the memory. */
static bool set_slots(struct merger *merger, size_t count, unsigned words)
{
    free(merger->slots);
    merger->slots = calloc(count, sizeof *merger->slots);
    merger->slot_count = merger->slots ? count : 0;
    for (size_t byte = 0; byte < merger->used && merger->slots;) {
        const struct merged *entry = entry_at(merger, byte);
        size_t at = entry->hash;

        while (merger->slots[at & (count - 1)])
            at++;
        merger->slots[at & (count - 1)] = slot_for(entry->hash, byte);
        byte += size_for(words, entry->key_size);
    }
    return merger->slots;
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
    size_t most = min_u64(merger->memory / 3 * 2, (uint64_t)(UINT32_MAX - 1) * WORD);

    if (!crowded && merger->used + size <= merger->capacity)
        return true;
    if (merger->used + size > most ||
        (crowded && 2 * merger->slot_count * sizeof *merger->slots > merger->memory / 3)) {
        if (!spill_all(merger, words))
            return false;
        crowded = false;
    }
    bool granted = !crowded || set_slots(merger, max_u64(2 * merger->slot_count, FIRST_SLOTS), words);
    if (granted && merger->used + size > merger->capacity) {
        size_t capacity = min_u64(max_u64(2 * merger->capacity, FIRST_CAPACITY), most);
        uint8_t *entries = realloc(merger->entries, capacity);

        granted = entries;
        merger->entries = granted ? entries : merger->entries;
        merger->capacity = granted ? capacity : merger->capacity;
    }
    if (!granted)
        merger->failure =
            failure_of(FAULT_SYSTEM, "ran out of memory; give the combine less, so that it spills");
    return granted;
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
}

/* Keeps the entry that lies behind the others, or merges it into an earlier one. Each depth hashes anew. */
static void absorb(struct merger *merger, unsigned words)
{
    struct merged *entry = entry_at(merger, merger->used);
    const uint8_t *key = (const uint8_t *)&entry->words[words];

    entry->hash = (uint32_t)XXH3_64bits_withSeed(key, entry->key_size, merger->seed + merger->depth);
    uint64_t *slot = find(merger, entry->hash, key, entry->key_size, words);
    if (*slot) {
        merge(merger->recipe, entry_at(merger, ((size_t)(uint32_t)*slot - 1) * WORD)->words, entry->words);
        return;
    }
    *slot = slot_for(entry->hash, merger->used);
    merger->used += size_for(words, entry->key_size);
    merger->count++;
}

bool merger_add(struct merger *merger, const struct item *record)
{
    unsigned words = word_count(merger->recipe);
    size_t size = size_for(words, record->key_size);

    if (!make_room(merger, size, words))
        return false;
    struct merged *entry = entry_at(merger, merger->used);
    memset((uint8_t *)entry + size - WORD, 0, WORD); /* the padding may reach a file */
    entry->key_size = record->key_size;
    for (unsigned i = 0; i < words; i++)
        entry->words[i] = i < merger->recipe->field_count ? record->values[i] : 0;
    key_copy((uint8_t *)&entry->words[words], record->key, record->key_size);
    absorb(merger, words);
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
        entry_at(merger, merger->used)->key_size = min_u64(head.key_size, ITEM_LONG_KEY_MAX);
        if (!spill_read(file, entry_at(merger, merger->used)->words, size - sizeof head))
            return fail(merger, "read");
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
        const struct merged *entry = entry_at(merger, merger->given);

        well = !overflows(merger, entry, words);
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
    free(merger->entries);
    free(merger->slots);
    free(merger->folder);
}
