/* The benchmark's requests to Redis, through hiredis. The lock is the one that Redis documents: SET NX with
 * an expiry and an owner, tried until it succeeds, and a script that deletes it only for that owner. */
#include "test/bench/load/load.h"

#include <err.h>
#include <hiredis.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define RELEASE "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0"

enum {
    REDIS_PORT = 6379,
};

static redisContext *redis;
static char release_digest[64], owner[32];

static redisReply *checked(redisReply *reply)
{
    if (!reply || reply->type == REDIS_REPLY_ERROR)
        errx(1, "Redis: %s", reply ? reply->str : redis->errstr);
    return reply;
}

void server_connect(const struct load *load)
{
    redis = redisConnect(load->server, REDIS_PORT);
    if (!redis || redis->err)
        errx(1, "%s: %s", load->server, redis ? redis->errstr : "out of memory");

    redisReply *reply = checked(redisCommand(redis, "SCRIPT LOAD %s", RELEASE));
    snprintf(release_digest, sizeof(release_digest), "%s", reply->str);
    freeReplyObject(reply);
}

void server_add(const struct load *load, unsigned count, uint64_t *old)
{
    /* Formatted here, as redis-benchmark does it, since hiredis's formatting would be the bottleneck. */
    static const char head[] = "*2\r\n$4\r\nINCR\r\n$12\r\n";
    static char commands[LOAD_MAX_DEPTH * (sizeof(head) + LOAD_NAME_BYTES + 2)];
    char *end = commands;

    _Static_assert(LOAD_NAME_BYTES == 12, "the command states the name's length");
    for (unsigned i = 0; i < count; i++)
        end =
            mempcpy(mempcpy(mempcpy(end, head, sizeof(head) - 1), load->name[i], LOAD_NAME_BYTES), "\r\n", 2);
    redisAppendFormattedCommand(redis, commands, (size_t)(end - commands));
    for (unsigned i = 0; i < count; i++) {
        void *reply = NULL;

        redisGetReply(redis, &reply);
        old[i] = (uint64_t)checked(reply)->integer - 1;
        freeReplyObject(reply);
    }
}

void server_lock(const struct load *load)
{
    static unsigned grants;

    snprintf(owner, sizeof(owner), "%u.%u", load->client, grants++);
    for (;;) {
        redisReply *reply = checked(redisCommand(redis, "SET contended %s NX PX 10000", owner));
        bool granted = reply->type == REDIS_REPLY_STATUS;

        freeReplyObject(reply);
        if (granted)
            return;
        if (load->pause_us)
            usleep(load->pause_us);
    }
}

void server_unlock(void)
{
    redisReply *reply = checked(redisCommand(redis, "EVALSHA %s 1 contended %s", release_digest, owner));

    if (reply->integer != 1)
        errx(1, "the lock was lost");
    freeReplyObject(reply);
}
