/* Loading, connections, and the wait hook through which Java cancels a call. */
#include "client/jvm/native/glue.h"

#define HOOK_INTERVAL_US 20000

/* Each class loader has a copy of this library, and so of these. The weak reference lets the loader go. */
static JavaVM *java;
static jweak handle_class;
static jmethodID should_stop;

static int wait_hook(void *context UNUSED)
{
    JNIEnv *env;

    if ((*java)->GetEnv(java, (void **)&env, JNI_VERSION_1_8) != JNI_OK)
        return 0;
    if (failed(env))
        return 1;

    bool stop = (*env)->CallStaticBooleanMethod(env, handle_class, should_stop);
    return failed(env) || stop;
}

static jlong client_connect(JNI_STATIC, jobject source)
{
    SCOPED_BYTES address = bytes_field(env, source, "address");
    SCOPED_BYTES tenant = bytes_field(env, source, "tenant");
    SCOPED_BYTES interface = bytes_field(env, source, "networkInterface");
    SCOPED_BYTES key_file = bytes_field(env, source, "keyFile");
    trib_client_options options = TRIB_CLIENT_OPTIONS_INIT;
    trib_client *client;

    options.switch_address = address.data;
    options.tenant = tenant.data;
    options.timeout_ms = int_field(env, source, "timeoutMs");
    options.interface = interface.data;
    options.key_file = key_file.data;
    options.require_encryption = bool_field(env, source, "requireEncryption");
    if (failed(env) || !succeeded(env, trib_connect(&options, &client)))
        return 0;
    if (succeeded(env, trib_client_set_wait_hook(client, wait_hook, NULL, HOOK_INTERVAL_US)))
        return handle_of(client);
    trib_disconnect(client);
    return 0;
}

static void client_disconnect(JNI_STATIC, jlong client)
{
    succeeded(env, trib_disconnect(pointer_of(client)));
}

static const JNINativeMethod client_methods[] = {
    {"connect", "(Ltributary/ClientOptions;)J", client_connect},
    {"disconnect", "(J)V", client_disconnect},
    {NULL, NULL, NULL},
};

static bool register_methods(JNIEnv *env)
{
    const JNINativeMethod *tables[] = {client_methods, collective_methods, combine_methods, space_methods};
    jclass class = (*env)->FindClass(env, "tributary/Native");

    for (size_t i = 0; class && i < sizeof(tables) / sizeof(tables[0]); i++)
        for (const JNINativeMethod *method = tables[i]; method->name; method++)
            if ((*env)->RegisterNatives(env, class, method, 1) != JNI_OK)
                return false;
    return class != NULL;
}

JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved UNUSED)
{
    JNIEnv *env;

    java = vm;
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8) != JNI_OK || !register_methods(env))
        return JNI_ERR;

    jclass class = (*env)->FindClass(env, "tributary/Handle");
    should_stop = class ? (*env)->GetStaticMethodID(env, class, "shouldStop", "()Z") : NULL;
    handle_class = should_stop ? (*env)->NewWeakGlobalRef(env, class) : NULL;
    return handle_class ? JNI_VERSION_1_8 : JNI_ERR;
}
