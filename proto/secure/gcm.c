#include "proto/secure/gcm.h"

#include <dlfcn.h>
#include <intel-ipsec-mb.h>
#include <pthread.h>
#include <sodium.h>

#if IMB_VERSION_NUM >= IMB_VERSION(2, 0, 0)
#define SERIES "2"
#else
#define SERIES "1"
#endif

enum {
    ALIGNMENT = 64
};

_Static_assert(sizeof(struct gcm_key_data) + ALIGNMENT <= sizeof(struct gcm_key), "room for a key");

/* Only its table of functions for this CPU is used, so threads can share it. */
static IMB_MGR *library;

static void load(void)
{
    void *file = dlopen("libIPSec_MB.so." SERIES, RTLD_NOW | RTLD_LOCAL);

    if (!file)
        return;
    __typeof__(alloc_mb_mgr) *allocate = dlsym(file, "alloc_mb_mgr");
    __typeof__(init_mb_mgr_auto) *initialise = dlsym(file, "init_mb_mgr_auto");
    IMB_MGR *manager = allocate && initialise ? allocate(0) : NULL;
    IMB_ARCH kind = IMB_ARCH_NONE;

    if (manager)
        initialise(manager, &kind);
    if (kind != IMB_ARCH_NONE)
        library = manager;
}

const char *gcm_obstacle(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    return library ? NULL
                   : "libIPSec_MB.so." SERIES
                     " is missing or does not run on this CPU; install libipsec-mb" SERIES;
}

static struct gcm_key_data *data_of(const struct gcm_key *key)
{
    return (struct gcm_key_data *)(key->room + -(uintptr_t)key->room % ALIGNMENT);
}

void gcm_expand(struct gcm_key *key, const uint8_t bytes[GCM_KEY_SIZE])
{
    IMB_AES128_GCM_PRE(library, bytes, data_of(key));
}

void gcm_encrypt(const struct gcm_key *key, const struct gcm_text *text, uint8_t *out)
{
    _Alignas(ALIGNMENT) struct gcm_context_data context;

    IMB_AES128_GCM_ENC(library, data_of(key), &context, out, text->input, text->length, text->nonce,
                       text->header, text->header_length, out + text->length, GCM_TAG_SIZE);
}

bool gcm_decrypt(const struct gcm_key *key, const struct gcm_text *text, uint8_t *out)
{
    _Alignas(ALIGNMENT) struct gcm_context_data context;
    uint8_t tag[GCM_TAG_SIZE];

    IMB_AES128_GCM_DEC(library, data_of(key), &context, out, text->input, text->length, text->nonce,
                       text->header, text->header_length, tag, GCM_TAG_SIZE);
    return crypto_verify_16(tag, text->input + text->length) == 0;
}
