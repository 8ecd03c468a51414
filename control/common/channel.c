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

union enclosure {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

ssize_t channel_write(int fd, const void *bytes, size_t length, int descriptor)
{
    union enclosure enclosure = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, length}, .msg_iovlen = 1};

    if (descriptor >= 0) {
        enclosure.header.cmsg_len = CMSG_LEN(sizeof descriptor);
        enclosure.header.cmsg_level = SOL_SOCKET;
        enclosure.header.cmsg_type = SCM_RIGHTS;
        memcpy(enclosure.bytes + CMSG_LEN(0), &descriptor, sizeof descriptor);
        message.msg_control = &enclosure;
        message.msg_controllen = sizeof enclosure;
    }
    return sendmsg(fd, &message, MSG_NOSIGNAL);
}

ssize_t channel_read(int fd, void *buffer, size_t size, int *descriptor)
{
    union enclosure enclosure;
    struct msghdr message = {
        .msg_iov = &(struct iovec){buffer, size},
        .msg_iovlen = 1,
        .msg_control = &enclosure,
        .msg_controllen = CMSG_LEN(sizeof *descriptor), /* the kernel closes any after the first */
    };
    ssize_t length = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);

    if (length >= 0 && message.msg_controllen == CMSG_LEN(sizeof *descriptor) &&
        enclosure.header.cmsg_type == SCM_RIGHTS) {
        if (*descriptor >= 0)
            close(*descriptor);
        memcpy(descriptor, enclosure.bytes + CMSG_LEN(0), sizeof *descriptor);
    }
    return length;
}

json_t *channel_ask(int fd, const json_t *request, int descriptor)
{
    char line[CHANNEL_REQUEST_MAX];
    size_t length = json_dumpb(request, line, sizeof line, JSON_COMPACT);
    struct reading reading = {.fd = fd, .error = EPROTO};

    if (!length || length >= sizeof line) {
        errno = length ? EMSGSIZE : EILSEQ;
        return NULL;
    }
    line[length++] = '\n';
    if (channel_write(fd, line, length, descriptor) < 0)
        return NULL;
    json_t *reply = json_load_callback(read_some, &reading, JSON_DISABLE_EOF_CHECK, NULL);
    if (json_object_get(reply, "result") || json_is_string(json_object_get(reply, "error")))
        return reply;
    json_decref(reply);
    errno = reading.error;
    return NULL;
}
