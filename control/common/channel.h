/* What tribd and tribctl agree on: where control sockets lie and how to ask. A client sends one line,
 * {"noun": ..., "verb": ..., "arguments": {...}}, and reads {"result": [...]} or {"error": "..."} up to the
 * end of the stream. commands.h has what may be asked. Any thread. */
#ifndef CONTROL_COMMON_CHANNEL_H
#define CONTROL_COMMON_CHANNEL_H

#include "control/common/text.h"

#include <jansson.h>
#include <sys/types.h>

#define CHANNEL_DEFAULT_PATH "/run/tributary/tribd.sock"
#define CHANNEL_LOCAL_NAME "local"

enum {
    CHANNEL_PATH_MAX = 107, /* what a sockaddr_un holds */
    CHANNEL_REQUEST_MAX = 16384,
};

/* The folder of this user's `tribd --local` sockets. */
struct phrase channel_local_folder(void);

/* Whether it is a real folder that only this user can enter. */
bool channel_folder_is_private(const char *folder);

/* A connected socket on which no call waits longer than the timeout, or -1 with errno. */
int channel_connect(const char *path, int timeout_ms);

/* The reply, or NULL with errno: EAGAIN after the timeout, EPROTO for anything but a whole reply, EILSEQ or
 * EMSGSIZE for a request that cannot be sent. tribd gets a copy of `descriptor`, unless that is -1. */
json_t *channel_ask(int fd, const json_t *request, int descriptor);

/* Like send(), with a copy of `descriptor` unless that is -1. */
ssize_t channel_write(int fd, const void *bytes, size_t length, int descriptor);

/* Like recv(). A descriptor that came along replaces *descriptor, which is closed unless it is -1. */
ssize_t channel_read(int fd, void *buffer, size_t size, int *descriptor);

#endif
