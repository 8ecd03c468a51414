#include "control/daemon/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    ANSWER_TIMEOUT_MS = 2000,
    LOCK_TRIES = 3000, /* a millisecond apart */
};

static struct phrase folder_of(const char *path)
{
    struct phrase copy = {""};
    struct phrase folder = {""};

    phrase_add(&copy, "%s", path);
    phrase_add(&folder, "%s", dirname(copy.text));
    return folder;
}

static bool refuse(struct conf *conf, const char *cause, const char *advice)
{
    return conf_fail(conf, conf_setting(conf, "control_socket"), "control socket %s: %s; %s",
                     conf->control_socket, cause, advice);
}

static bool refuse_errno(struct conf *conf)
{
    return refuse(conf, strerror(errno), "set control_socket to a path in a folder that this user can write");
}

bool claim_is_live(const char *path)
{
    int fd = channel_connect(path, ANSWER_TIMEOUT_MS);

    if (fd < 0)
        return errno != ECONNREFUSED && errno != ENOENT;
    /* A killed tribd accepts connections until the kernel has freed its memory, and then resets them. */
    json_t *request = json_pack("{ss ss}", "noun", "switch", "verb", "show");
    json_t *reply = channel_ask(fd, request, -1);
    bool reset = !reply && (errno == ECONNRESET || errno == EPIPE);
    json_decref(request);
    json_decref(reply);
    close(fd);
    if (!reset)
        return true;
    fd = channel_connect(path, ANSWER_TIMEOUT_MS);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

bool claim_check(struct conf *conf)
{
    struct phrase folder = folder_of(conf->control_socket);
    struct stat file;

    if (lstat(conf->control_socket, &file) == 0) {
        if (!S_ISSOCK(file.st_mode))
            return refuse(conf, "it exists and is not a socket", "remove it or choose another path");
        if (access(conf->control_socket, W_OK) != 0)
            return refuse(conf, "it belongs to another user", "set control_socket to another path");
    } else if (errno != ENOENT) {
        return refuse_errno(conf);
    }
    if (access(folder.text, F_OK) != 0)
        folder = folder_of(folder.text);
    return access(folder.text, W_OK | X_OK) == 0 || refuse_errno(conf);
}

/* Keeps two switches that start together from both replacing the socket. Anyone who can read the folder
 * can hold its lock, so the wait is bounded. */
static int lock_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    for (int i = 0; fd >= 0 && i < LOCK_TRIES && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         i++)
        usleep(1000);
    return fd;
}

static bool listen_at(struct conf *conf, struct claim *claim)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (claim_is_live(conf->control_socket))
        return refuse(conf, "a running switch is using it",
                      conf->path ? "stop that one, or set another control_socket" : "choose another --port");
    unlink(conf->control_socket);
    memcpy(address.sun_path, conf->control_socket, sizeof address.sun_path);
    claim->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (claim->fd < 0)
        return refuse_errno(conf);
    mode_t mask = umask(0177);
    bool bound = bind(claim->fd, (struct sockaddr *)&address, sizeof address) == 0;
    umask(mask);
    if (bound && listen(claim->fd, SOMAXCONN) == 0 && lstat(conf->control_socket, &claim->file) == 0)
        return true;
    refuse_errno(conf);
    close(claim->fd);
    return false;
}

bool claim_take(struct conf *conf, struct claim *claim)
{
    struct phrase folder = folder_of(conf->control_socket);

    if (!claim_check(conf))
        return false;
    mkdir(folder.text, conf->path ? 0755 : 0700);
    int lock = lock_folder(folder.text);
    bool taken = listen_at(conf, claim);
    if (lock >= 0)
        close(lock);
    return taken;
}

void claim_release(const struct conf *conf, const struct claim *claim)
{
    struct stat file;

    /* If someone removed it, the path may be another switch's by now. */
    if (lstat(conf->control_socket, &file) == 0 && file.st_ino == claim->file.st_ino &&
        file.st_dev == claim->file.st_dev)
        unlink(conf->control_socket);
    close(claim->fd);
}
