/* Memory that a communicator's ranks on one host share, and a barrier among them. It has no name, so it goes
 * with the last process that has it, however that ends. One thread for each segment. */
#ifndef CLIENT_MPI_SEGMENT_H
#define CLIENT_MPI_SEGMENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CACHE_LINE = 64
};

/* How other processes find it. */
struct segment_address {
    int32_t pid, fd;
    uint64_t device, inode;
};

/* All zero until it is created or opened. */
struct segment {
    struct segment_header *header;
    int fd;
    unsigned members;
    uint64_t call; /* what this member is meeting for: not 0, and the same for all */
    size_t mapped, data_offset;
};

/* These return false with errno set. `peers` is the size of the communicator. */
bool segment_create(struct segment *segment, int members, int peers, struct segment_address *address);
bool segment_open(struct segment *segment, int members, int peers, const struct segment_address *address);

void segment_close(struct segment *segment);

/* Room for two numbers for each member and peer. */
size_t *segment_table(const struct segment *segment);

/* The data area, grown to `bytes`; NULL, with errno set, if it cannot be. All members ask for the same sizes
 * in the same order. Earlier pointers into the segment become invalid. */
char *segment_data(struct segment *segment, size_t bytes);

/* Gives the pages of the data area beyond `kept` bytes back to the kernel. */
void segment_trim(struct segment *segment, size_t kept);

/* Waits for all members. False if one has broken the segment instead of coming, or came for another call. */
bool segment_meet(struct segment *segment);
void segment_break(struct segment *segment, const char *why);
const char *segment_why(const struct segment *segment);

#endif
