#include "client/jvm/native/glue.h"

#include <stdarg.h>
#include <string.h>

void throw_status(JNIEnv *env, trib_status status, const char *message)
{
    jbyteArray text = new_bytes(env, message, strlen(message));
    jclass class = text ? (*env)->FindClass(env, "tributary/TribException") : NULL;
    jmethodID of = class ? (*env)->GetStaticMethodID(env, class, "of", "(I[B)Ljava/lang/Exception;") : NULL;
    jobject exception = of ? (*env)->CallStaticObjectMethod(env, class, of, (jint)status, text) : NULL;

    if (!failed(env))
        (*env)->Throw(env, exception);
}

bool succeeded(JNIEnv *env, trib_status status)
{
    if (status != TRIB_OK)
        throw_status(env, status, trib_last_error());
    return status == TRIB_OK && !failed(env);
}

void *allocate(JNIEnv *env, size_t size)
{
    if (failed(env))
        return NULL;

    void *memory = calloc(size ? size : 1, 1);
    if (!memory)
        throw_status(env, TRIB_ERR_SYSTEM, "no memory outside the Java heap for a copy of the arguments");
    return memory;
}

struct bytes bytes_of(JNIEnv *env, jbyteArray array)
{
    if (!array || failed(env))
        return (struct bytes){NULL, 0};

    jsize size = (*env)->GetArrayLength(env, array);
    char *data = allocate(env, (size_t)size + 1);
    if (!data)
        return (struct bytes){NULL, 0};
    (*env)->GetByteArrayRegion(env, array, 0, size, (jbyte *)data);
    data[size] = '\0';
    return (struct bytes){data, size};
}

jbyteArray new_bytes(JNIEnv *env, const void *data, size_t size)
{
    jbyteArray array = failed(env) ? NULL : (*env)->NewByteArray(env, (jsize)size);

    if (array)
        (*env)->SetByteArrayRegion(env, array, 0, (jsize)size, data);
    return array;
}

jobject new_object(JNIEnv *env, const char *class_name, const char *signature, ...)
{
    jclass class = failed(env) ? NULL : (*env)->FindClass(env, class_name);
    jmethodID constructor = class ? (*env)->GetMethodID(env, class, "<init>", signature) : NULL;
    va_list arguments;

    va_start(arguments, signature);
    jobject object = constructor ? (*env)->NewObjectV(env, class, constructor, arguments) : NULL;
    va_end(arguments);
    return object;
}

jfieldID field_id(JNIEnv *env, jobject object, const char *name, const char *signature)
{
    if (failed(env))
        return NULL;

    jclass class = (*env)->GetObjectClass(env, object);
    jfieldID field = (*env)->GetFieldID(env, class, name, signature);
    (*env)->DeleteLocalRef(env, class);
    return field;
}

bool bool_field(JNIEnv *env, jobject object, const char *name)
{
    jfieldID field = field_id(env, object, name, "Z");

    return field && (*env)->GetBooleanField(env, object, field);
}

jint int_field(JNIEnv *env, jobject object, const char *name)
{
    jfieldID field = field_id(env, object, name, "I");

    return field ? (*env)->GetIntField(env, object, field) : 0;
}

jlong long_field(JNIEnv *env, jobject object, const char *name)
{
    jfieldID field = field_id(env, object, name, "J");

    return field ? (*env)->GetLongField(env, object, field) : 0;
}

jobject object_field(JNIEnv *env, jobject object, const char *name, const char *signature)
{
    jfieldID field = field_id(env, object, name, signature);

    return field ? (*env)->GetObjectField(env, object, field) : NULL;
}

struct bytes bytes_field(JNIEnv *env, jobject object, const char *name)
{
    return bytes_of(env, object_field(env, object, name, "[B"));
}

trib_group_options group_options_of(JNIEnv *env, jobject options, struct bytes *name, struct bytes *job)
{
    trib_group_options group = TRIB_GROUP_OPTIONS_INIT;

    *name = bytes_field(env, options, "name");
    *job = bytes_field(env, options, "job");
    group.name = name->data;
    group.job = job->data;
    group.rank = int_field(env, options, "rank");
    group.size = int_field(env, options, "size");
    group.join_timeout_ms = int_field(env, options, "joinTimeoutMs");
    return group;
}
