/* What the JNI functions share: exceptions, and copies between Java's objects and C. Any thread may call.
 * Once an exception is pending these helpers do nothing and return 0, so a caller checks once, with
 * failed(), before it uses what they returned. */
#ifndef CLIENT_JVM_NATIVE_GLUE_H
#define CLIENT_JVM_NATIVE_GLUE_H

#include "trib.h"

#include <jni.h>
#include <stdbool.h>
#include <stdlib.h>

#define UNUSED __attribute__((unused))
/* The first two parameters of a static native method. */
#define JNI_STATIC JNIEnv *env UNUSED, jclass owner UNUSED

/* Each table ends with a row of NULLs. */
extern const JNINativeMethod collective_methods[], combine_methods[], space_methods[];

static inline void *pointer_of(jlong handle)
{
    return (void *)(intptr_t)handle;
}

static inline jlong handle_of(const void *pointer)
{
    return (jlong)(intptr_t)pointer;
}

static inline bool failed(JNIEnv *env)
{
    return (*env)->ExceptionCheck(env);
}

void throw_status(JNIEnv *env, trib_status status, const char *message);

/* Throws libtrib's last error unless `status` is TRIB_OK. True if no exception is pending. */
bool succeeded(JNIEnv *env, trib_status status);

/* Zeroed, so that padding shows Java nothing stale. Not NULL for a size of 0. Release it with free(). */
void *allocate(JNIEnv *env, size_t size);

/* A copy of a byte[] with a NUL after it. `data` is NULL for a null array. */
struct bytes {
    char *data;
    size_t size;
};

static inline void bytes_free(struct bytes *bytes)
{
    free(bytes->data);
}

/* Declares bytes that are freed at the end of their block. */
#define SCOPED_BYTES __attribute__((cleanup(bytes_free))) struct bytes

struct bytes bytes_of(JNIEnv *env, jbyteArray array);
jbyteArray new_bytes(JNIEnv *env, const void *data, size_t size);
jobject new_object(JNIEnv *env, const char *class_name, const char *signature, ...);

jfieldID field_id(JNIEnv *env, jobject object, const char *name, const char *signature);
bool bool_field(JNIEnv *env, jobject object, const char *name);
jint int_field(JNIEnv *env, jobject object, const char *name);
jlong long_field(JNIEnv *env, jobject object, const char *name);
jobject object_field(JNIEnv *env, jobject object, const char *name, const char *signature);
struct bytes bytes_field(JNIEnv *env, jobject object, const char *name);

/* Reads a GroupOptions. The result points into *name and *job. */
trib_group_options group_options_of(JNIEnv *env, jobject options, struct bytes *name, struct bytes *job);

#endif
