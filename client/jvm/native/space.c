/* Spaces: sequences, topics, locks, keys and calls to programs. */
#include "client/jvm/native/glue.h"

#include <string.h>

static jlong space_open(JNI_STATIC, jlong client, jbyteArray array, jint lease_ms, jlong generation)
{
    SCOPED_BYTES name = bytes_of(env, array);
    trib_space_options options = TRIB_SPACE_OPTIONS_INIT;
    trib_space *space = NULL;

    options.name = name.data;
    options.lease_ms = lease_ms;
    options.generation = generation;
    if (!failed(env))
        succeeded(env, trib_space_open(pointer_of(client), &options, &space));
    return handle_of(space);
}

static void space_close(JNI_STATIC, jlong space)
{
    succeeded(env, trib_space_close(pointer_of(space)));
}

static void accept_loss(JNI_STATIC, jlong space)
{
    succeeded(env, trib_space_accept_loss(pointer_of(space)));
}

static jobject space_info(JNI_STATIC, jlong space)
{
    trib_space_info info = TRIB_SPACE_INFO_INIT;

    if (!succeeded(env, trib_space_get_info(pointer_of(space), &info)))
        return NULL;
    return new_object(env, "tributary/Space$Info", "([BZZJJ)V",
                      new_bytes(env, info.home_name, strlen(info.home_name)), info.durable != 0,
                      info.emptied != 0, (jlong)info.generation, (jlong)info.lease_ms);
}

static jlong next(JNI_STATIC, jlong space, jbyteArray array, jlong count)
{
    SCOPED_BYTES name = bytes_of(env, array);
    uint64_t first = 0;

    if (!failed(env))
        succeeded(env, trib_seq_next(pointer_of(space), name.data, count, &first));
    return (jlong)first;
}

static jlong advance(JNI_STATIC, jlong space, jbyteArray array, jlong used)
{
    SCOPED_BYTES name = bytes_of(env, array);
    uint64_t last = 0;

    if (!failed(env))
        succeeded(env, trib_seq_advance(pointer_of(space), name.data, used, &last));
    return (jlong)last;
}

static jlong publish(JNI_STATIC, jlong space, jbyteArray topic_array, jbyteArray message_array)
{
    SCOPED_BYTES topic = bytes_of(env, topic_array);
    SCOPED_BYTES message = bytes_of(env, message_array);
    uint64_t stamp = 0;

    if (!failed(env))
        succeeded(env, trib_publish(pointer_of(space), topic.data, message.data, message.size, &stamp));
    return (jlong)stamp;
}

static jlong subscribe(JNI_STATIC, jlong space, jbyteArray array, jlong from)
{
    SCOPED_BYTES topic = bytes_of(env, array);
    trib_subscription *subscription = NULL;

    if (!failed(env))
        succeeded(env, trib_subscribe(pointer_of(space), topic.data, from, &subscription));
    return handle_of(subscription);
}

static void unsubscribe(JNI_STATIC, jlong subscription)
{
    succeeded(env, trib_unsubscribe(pointer_of(subscription)));
}

static jobject receive(JNI_STATIC, jlong subscription, jint timeout_ms)
{
    trib_message message;

    if (!succeeded(env, trib_receive(pointer_of(subscription), &message, timeout_ms)))
        return NULL;
    return new_object(env, "tributary/Subscription$Message", "(JJZ[B)V", (jlong)message.stamp,
                      (jlong)message.missed, message.restarted != 0,
                      new_bytes(env, message.data, message.size));
}

static jlong lock_acquire(JNI_STATIC, jlong space, jbyteArray array, jint mode, jint timeout_ms)
{
    SCOPED_BYTES name = bytes_of(env, array);
    trib_lock *lock = NULL;

    if (!failed(env))
        succeeded(env, trib_lock_acquire(pointer_of(space), name.data, mode, timeout_ms, &lock));
    return handle_of(lock);
}

static void lock_release(JNI_STATIC, jlong lock)
{
    succeeded(env, trib_lock_release(pointer_of(lock)));
}

static jlong lock_token(JNI_STATIC, jlong lock)
{
    return (jlong)trib_lock_token(pointer_of(lock));
}

static jlong lock_check(JNI_STATIC, jlong lock)
{
    uint32_t remaining_ms = 0;

    succeeded(env, trib_lock_check(pointer_of(lock), &remaining_ms));
    return remaining_ms;
}

static jboolean lock_watch(JNI_STATIC, jlong lock, jint timeout_ms)
{
    trib_request *watch;
    trib_status status = trib_ilock_watch(pointer_of(lock), &watch);

    if (status == TRIB_OK)
        status = trib_wait_for(watch, timeout_ms);
    if (status == TRIB_PENDING)
        trib_cancel(watch);
    while (status == TRIB_PENDING)
        status = trib_wait(watch);
    if (status != TRIB_ERR_LOST && status != TRIB_ERR_CANCELLED)
        succeeded(env, status);
    return status == TRIB_ERR_LOST;
}

static jobject atomic(JNI_STATIC, jlong space, jobject request)
{
    SCOPED_BYTES key = bytes_field(env, request, "key");
    SCOPED_BYTES value = bytes_field(env, request, "value");
    SCOPED_BYTES expected = bytes_field(env, request, "expected");
    trib_atomic_args args = {
        .struct_size = sizeof(args),
        .op = int_field(env, request, "op"),
        .compare = int_field(env, request, "compare"),
        .key = key.data,
        .key_size = key.size,
        .value = value.data,
        .value_size = value.size,
        .expected = expected.data,
        .expected_size = expected.size,
        .operand = long_field(env, request, "operand"),
        .bound = long_field(env, request, "bound"),
        .ttl_ms = long_field(env, request, "ttlMs"),
    };
    trib_atomic_result result = {0};

    if (failed(env) || !succeeded(env, trib_atomic(pointer_of(space), &args, &result)))
        return NULL;
    return new_object(env, "tributary/Atomic$Result", "(ZZJ[BJ)V", result.found != 0, result.applied != 0,
                      (jlong)result.old, new_bytes(env, result.value, result.size), (jlong)result.ttl_ms);
}

static jobjectArray list(JNI_STATIC, jlong space, jbyteArray array)
{
    SCOPED_BYTES prefix = bytes_of(env, array);
    trib_key *keys;
    size_t count;

    if (failed(env) || !succeeded(env, trib_list(pointer_of(space), prefix.data, prefix.size, &keys, &count)))
        return NULL;

    jclass class = (*env)->FindClass(env, "[B");
    jobjectArray result = class ? (*env)->NewObjectArray(env, (jsize)count, class, NULL) : NULL;
    for (size_t i = 0; result && i < count; i++) {
        jbyteArray key = new_bytes(env, keys[i].data, keys[i].size);

        if (failed(env))
            break;
        (*env)->SetObjectArrayElement(env, result, (jsize)i, key);
        (*env)->DeleteLocalRef(env, key);
    }
    free(keys);
    return result;
}

static jobject call(JNI_STATIC, jlong space, jbyteArray program_array, jbyteArray key_array,
                    jbyteArray request_array)
{
    SCOPED_BYTES program = bytes_of(env, program_array);
    SCOPED_BYTES key = bytes_of(env, key_array);
    SCOPED_BYTES request = bytes_of(env, request_array);
    trib_call_args args = {sizeof(args), program.data, key.data, key.size, request.data, request.size};
    trib_call_result result = {0};

    if (failed(env) || !succeeded(env, trib_call(pointer_of(space), &args, &result)))
        return NULL;
    return new_object(env, "tributary/Space$CallResult", "(ZZ[B)V", result.yes != 0, result.found != 0,
                      new_bytes(env, result.reply, result.size));
}

const JNINativeMethod space_methods[] = {
    {"spaceOpen", "(J[BIJ)J", space_open},
    {"spaceClose", "(J)V", space_close},
    {"acceptLoss", "(J)V", accept_loss},
    {"spaceInfo", "(J)Ltributary/Space$Info;", space_info},
    {"next", "(J[BJ)J", next},
    {"advance", "(J[BJ)J", advance},
    {"publish", "(J[B[B)J", publish},
    {"subscribe", "(J[BJ)J", subscribe},
    {"unsubscribe", "(J)V", unsubscribe},
    {"receive", "(JI)Ltributary/Subscription$Message;", receive},
    {"lockAcquire", "(J[BII)J", lock_acquire},
    {"lockRelease", "(J)V", lock_release},
    {"lockToken", "(J)J", lock_token},
    {"lockCheck", "(J)J", lock_check},
    {"lockWatch", "(JI)Z", lock_watch},
    {"atomic", "(JLtributary/Atomic;)Ltributary/Atomic$Result;", atomic},
    {"list", "(J[B)[[B", list},
    {"call", "(J[B[B[B)Ltributary/Space$CallResult;", call},
    {NULL, NULL, NULL},
};
