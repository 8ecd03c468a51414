/* Reads a file or stdin character by character, whether it was saved as UTF-8 or as UTF-16. Main thread only.
 */
#ifndef CLIENT_CLI_READER_H
#define CLIENT_CLI_READER_H

#include <stdbool.h>
#include <stdio.h>

enum {
    READER_BROKEN = -2, /* as a character: UTF-16 that is not valid */
    READER_CHARACTER_BYTES = 4,
};

struct reader {
    FILE *file;
    const char *name; /* for messages */
    bool guesses;     /* the caller may set it: UTF-16 needs no mark, since the text starts with ASCII */
    bool begun, wide, big_endian;
    int ahead[2]; /* the bytes that told the encoding, the next one last */
    int ahead_count;
};

/* `path` may be NULL or "-" for stdin. It reads nothing yet. Returns an exit status, and has said why if it
 * is not 0. */
int reader_open(struct reader *reader, const char *path);
void reader_close(struct reader *reader);

/* After EOF: whether that was the file's end. Returns an exit status, likewise. */
int reader_check(const struct reader *reader);

/* The slow part of reader_next(). */
int reader_decode(struct reader *reader);

/* A byte of UTF-8, a code point of UTF-16, READER_BROKEN or EOF. */
static inline int reader_next(struct reader *reader)
{
    return reader->begun && !reader->wide && !reader->ahead_count ? getc_unlocked(reader->file)
                                                                  : reader_decode(reader);
}

/* Stores a byte or a code point from reader_next() as UTF-8. Returns its length. */
static inline size_t reader_store(const struct reader *reader, char *out, int character)
{
    unsigned more = reader->wide ? (character >= 0x80) + (character >= 0x800) + (character >= 0x10000) : 0;

    out[0] = (char)(more ? 0xff80 >> more | character >> 6 * more : character);
    for (unsigned i = 1; i <= more; i++)
        out[i] = (char)(0x80 | (character >> 6 * (more - i) & 0x3f));
    return more + 1;
}

#endif
