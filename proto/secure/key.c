#include "proto/secure/key.h"

#include "proto/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What an editor or a web page may have put around the digits: blanks, a byte-order mark, a no-break space.
 */
#define PADDING " \t\r\n\xef\xbb\xbf\xc2\xa0"

enum {
    DIGITS = 2 * KEY_SIZE,
    FILE_BYTES = 1024,
};

static bool is_digits(const char *text)
{
    size_t count = 0;

    while (isxdigit((unsigned char)text[count]))
        count++;
    return count == DIGITS && text[count + strspn(text + count, PADDING)] == '\0';
}

static bool fail(struct failure *why, const char *path, const char *cause, const char *advice)
{
    const char *slash = strrchr(path, '/');

    if (is_digits(slash ? slash + 1 : path))
        *why =
            failure_of(FAULT_REFUSED, "this looks like a key itself; give the path of a file that holds it");
    else
        *why = failure_of(FAULT_REFUSED, "key file %.300s: %s; %s", path, cause, advice);
    return false;
}

static bool parse(struct shared_key *key, char *bytes, size_t length)
{
    char text[TEXT_ROOM(FILE_BYTES)];
    bool good = length <= FILE_BYTES && text_from_file(text, bytes, length);
    const char *digits = good ? text + strspn(text, PADDING) : "";

    key->present =
        is_digits(digits) && sodium_hex2bin(key->bytes, KEY_SIZE, digits, DIGITS, NULL, NULL, NULL) == 0;
    sodium_memzero(text, sizeof text);
    return key->present;
}

static bool read_open(struct shared_key *key, int fd, const char *path, struct failure *why)
{
    char bytes[FILE_BYTES + 1];
    struct stat file;

    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode))
        return fail(why, path, "not a regular file", "name one that `trib keygen` made");
    if (file.st_mode & (S_IROTH | S_IWOTH))
        return fail(why, path, "it is open to every user", "close it with chmod o-rw");

    ssize_t length = read(fd, bytes, sizeof bytes);
    if (length < 0)
        return fail(why, path, strerror(errno), "check the disk that holds it");
    bool good = parse(key, bytes, (size_t)length);
    sodium_memzero(bytes, sizeof bytes);
    return good || fail(why, path, "it does not hold just 64 hexadecimal digits",
                        "copy it again, or make a new one with `trib keygen`");
}

bool shared_key_read(struct shared_key *key, const char *path, struct failure *why)
{
    if (sodium_init() < 0)
        return fail(why, path, "libsodium cannot start", "check its installation");

    /* A pipe without a writer must not stop the caller. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return fail(why, path, strerror(errno),
                    errno == EACCES ? "let this user or its group read it"
                                    : "correct the path, or make a key with `trib keygen`");
    bool good = read_open(key, fd, path, why);
    close(fd);
    return good;
}

static bool write_digits(int fd, const struct shared_key *key)
{
    char line[DIGITS + 1];

    sodium_bin2hex(line, sizeof line, key->bytes, KEY_SIZE);
    line[DIGITS] = '\n';
    errno = ENOSPC; /* the cause of a short write */
    bool good = write(fd, line, sizeof line) == sizeof line && fsync(fd) == 0;
    sodium_memzero(line, sizeof line);
    return good;
}

bool shared_key_create(struct shared_key *key, const char *path, struct failure *why)
{
    if (sodium_init() < 0)
        return fail(why, path, "libsodium cannot start", "check its installation");

    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return fail(why, path, strerror(errno),
                    errno == EEXIST ? "a key is never replaced, so choose another name or remove it"
                                    : "choose a folder that exists and that you may write");
    randombytes_buf(key->bytes, KEY_SIZE);
    key->present = write_digits(fd, key) || fail(why, path, strerror(errno), "no key was made");
    if (!key->present)
        unlink(path);
    close(fd);
    return key->present;
}

bool shared_key_equal(const struct shared_key *a, const struct shared_key *b)
{
    return a->present == b->present && (!a->present || sodium_memcmp(a->bytes, b->bytes, KEY_SIZE) == 0);
}

const char *shared_key_fingerprint(const struct shared_key *key, char out[KEY_FINGERPRINT_SIZE])
{
    uint8_t digest[crypto_kdf_BYTES_MIN];

    crypto_kdf_derive_from_key(digest, sizeof digest, 0, "tribshow", key->bytes);
    return sodium_bin2hex(out, KEY_FINGERPRINT_SIZE, digest, KEY_FINGERPRINT_SIZE / 2);
}
