#include "control/common/channel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

bool channel_folder_is_private(const char *folder)
{
    struct stat status;

    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IRWXG | S_IRWXO));
}

struct phrase channel_local_folder(void)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    struct phrase folder = {""};

    /* After `su` the variable often still names the other user's folder. */
    if (runtime && channel_folder_is_private(runtime) &&
        strlen(runtime) + strlen("/tributary/" CHANNEL_LOCAL_NAME "-65535.sock") <= CHANNEL_PATH_MAX)
        phrase_add(&folder, "%s/tributary", runtime);
    else
        phrase_add(&folder, "/tmp/tributary-%u", (unsigned)geteuid());
    return folder;
}

int channel_connect(const char *path, int timeout_ms)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct timeval timeout = {.tv_sec = timeout_ms / 1000, .tv_usec = timeout_ms % 1000 * 1000L};

    if (!*path || strlen(path) > CHANNEL_PATH_MAX) {
        errno = *path ? ENAMETOOLONG : ENOENT;
        return -1;
    }
    memcpy(address.sun_path, path, strlen(path) + 1);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

struct reading {
    int fd;
    int error;
};

static size_t read_some(void *buffer, size_t size, void *context)
{
    struct reading *reading = context;
    ssize_t length;

    do
        length = recv(reading->fd, buffer, size, 0);
    while (length < 0 && errno == EINTR);
    if (length < 0)
        reading->error = errno;
    return (size_t)length;
}

json_t *channel_ask(int fd, const char *noun, const char *verb)
{
    char line[CHANNEL_REQUEST_MAX];
    json_t *request = json_pack("{ssss}", "noun", noun, "verb", verb);
    size_t length = json_dumpb(request, line, sizeof line, JSON_COMPACT);
    struct reading reading = {.fd = fd, .error = EPROTO};

    json_decref(request);
    if (!length || length >= sizeof line) {
        errno = EINVAL;
        return NULL;
    }
    line[length++] = '\n';
    if (send(fd, line, length, MSG_NOSIGNAL) < 0)
        return NULL;
    json_t *reply = json_load_callback(read_some, &reading, JSON_DISABLE_EOF_CHECK, NULL);
    if (json_is_array(json_object_get(reply, "result")) || json_is_string(json_object_get(reply, "error")))
        return reply;
    json_decref(reply);
    errno = reading.error;
    return NULL;
}
