/* Combines. Records cross in a RecordBatch, whose three arrays are copied whole. */
#include "client/jvm/native/glue.h"

#include <string.h>

/* C's copy of a batch. */
struct batch {
    jintArray offset_array;
    jlongArray value_array;
    jint capacity, fields;
    trib_record *records;
    jlong *values;
    jint *offsets;
    char *keys;
};

static struct batch batch_of(JNIEnv *env, jobject source)
{
    struct batch batch = {
        .offset_array = object_field(env, source, "offsets", "[I"),
        .value_array = object_field(env, source, "values", "[J"),
        .fields = int_field(env, source, "fields"),
    };

    if (!failed(env))
        batch.capacity = (*env)->GetArrayLength(env, batch.offset_array) - 1;
    batch.records = allocate(env, batch.capacity * sizeof(*batch.records));
    batch.values = allocate(env, sizeof(*batch.values) * batch.capacity * batch.fields);
    batch.offsets = allocate(env, (batch.capacity + 1) * sizeof(*batch.offsets));
    return batch;
}

static bool batch_is_ready(const struct batch *batch)
{
    return batch->records && batch->values && batch->offsets;
}

static void batch_free(struct batch *batch)
{
    free(batch->records);
    free(batch->values);
    free(batch->offsets);
    free(batch->keys);
}

/* Checks the copy, since a batch that two threads share by mistake may hold anything. */
static bool batch_read(JNIEnv *env, struct batch *batch, jobject source, jint count)
{
    struct bytes keys = bytes_field(env, source, "keys");
    bool sound = count >= 0 && count <= batch->capacity;

    batch->keys = keys.data;
    if (!keys.data)
        return false;
    if (sound) {
        (*env)->GetIntArrayRegion(env, batch->offset_array, 0, count + 1, batch->offsets);
        (*env)->GetLongArrayRegion(env, batch->value_array, 0, count * batch->fields, batch->values);
    }
    for (jint i = 0; sound && i < count; i++) {
        jint start = batch->offsets[i], end = batch->offsets[i + 1];

        sound = start >= 0 && start <= end && (size_t)end <= keys.size;
        if (sound)
            batch->records[i] = (trib_record){batch->keys + start, end - start,
                                              (const trib_value *)&batch->values[i * batch->fields]};
    }
    if (!sound)
        throw_status(env, TRIB_ERR_ARGUMENT, "another thread changed the batch; give each thread its own");
    return sound;
}

static void batch_write(JNIEnv *env, struct batch *batch, jobject target, jint count)
{
    batch->offsets[0] = 0;
    for (jint i = 0; i < count; i++)
        batch->offsets[i + 1] = batch->offsets[i] + (jint)batch->records[i].key_size;
    batch->keys = allocate(env, batch->offsets[count]);
    if (!batch->keys)
        return;
    for (jint i = 0; i < count; i++) {
        const trib_record *record = &batch->records[i];

        if (record->key_size)
            memcpy(batch->keys + batch->offsets[i], record->key, record->key_size);
        if (batch->fields)
            memcpy(&batch->values[i * batch->fields], record->values, batch->fields * sizeof(jlong));
    }

    jbyteArray keys = new_bytes(env, batch->keys, batch->offsets[count]);
    jfieldID keys_field = field_id(env, target, "keys", "[B");
    jfieldID size_field = field_id(env, target, "size", "I");
    if (failed(env))
        return;
    (*env)->SetObjectField(env, target, keys_field, keys);
    (*env)->SetIntArrayRegion(env, batch->offset_array, 0, count + 1, batch->offsets);
    (*env)->SetLongArrayRegion(env, batch->value_array, 0, count * batch->fields, batch->values);
    (*env)->SetIntField(env, target, size_field, count);
}

static void combine_send(JNI_STATIC, jlong combine, jobject source, jint receiver)
{
    jint count = int_field(env, source, "size");
    struct batch batch = batch_of(env, source);

    if (batch_is_ready(&batch) && batch_read(env, &batch, source, count))
        succeeded(env, trib_combine_send(pointer_of(combine), batch.records, count, receiver));
    batch_free(&batch);
}

static void combine_receive(JNI_STATIC, jlong combine, jobject target)
{
    struct batch batch = batch_of(env, target);
    size_t count = 0;

    if (batch_is_ready(&batch) &&
        succeeded(env, trib_combine_receive(pointer_of(combine), batch.records, batch.capacity, &count)))
        batch_write(env, &batch, target, (jint)count);
    batch_free(&batch);
}

/* CombineOptions holds at most TRIB_COMBINE_FIELDS_MAX. */
static size_t read_fields(JNIEnv *env, jobject source, trib_field *fields)
{
    jintArray array = object_field(env, source, "fields", "[I");
    jsize count = array ? (*env)->GetArrayLength(env, array) : 0;
    jint codes[TRIB_COMBINE_FIELDS_MAX];

    if (count)
        (*env)->GetIntArrayRegion(env, array, 0, count, codes);
    for (jsize i = 0; i < count; i++)
        fields[i] = codes[i];
    return count;
}

static jlong combine_open(JNI_STATIC, jlong client, jobject group_source, jobject source)
{
    SCOPED_BYTES name = {0};
    SCOPED_BYTES job = {0};
    SCOPED_BYTES folder = bytes_field(env, source, "spillDirectory");
    trib_group_options group = group_options_of(env, group_source, &name, &job);
    trib_combine_options options = TRIB_COMBINE_OPTIONS_INIT;
    trib_field fields[TRIB_COMBINE_FIELDS_MAX];
    trib_combine *combine = NULL;

    options.fields = fields;
    options.field_count = read_fields(env, source, fields);
    options.receivers = int_field(env, source, "receivers");
    options.partial = bool_field(env, source, "partial");
    options.memory = long_field(env, source, "memory");
    options.spill_directory = folder.data;
    if (!failed(env))
        succeeded(env, trib_combine_open(pointer_of(client), &group, &options, &combine));
    return handle_of(combine);
}

static void combine_finish(JNI_STATIC, jlong combine)
{
    succeeded(env, trib_combine_finish(pointer_of(combine)));
}

static void combine_abort(JNI_STATIC, jlong combine)
{
    succeeded(env, trib_combine_abort(pointer_of(combine)));
}

static void combine_close(JNI_STATIC, jlong combine)
{
    succeeded(env, trib_combine_close(pointer_of(combine)));
}

static jint combine_rank(JNI_STATIC, jlong combine)
{
    return trib_combine_rank(pointer_of(combine));
}

static jint combine_size(JNI_STATIC, jlong combine)
{
    return trib_combine_size(pointer_of(combine));
}

static jint combine_receiver_of(JNI_STATIC, jlong combine, jbyteArray array)
{
    SCOPED_BYTES key = bytes_of(env, array);

    return key.data ? trib_combine_receiver_of(pointer_of(combine), key.data, key.size) : 0;
}

static jlongArray combine_info(JNI_STATIC, jlong combine)
{
    trib_combine_info info = TRIB_COMBINE_INFO_INIT;

    if (!succeeded(env, trib_combine_get_info(pointer_of(combine), &info)))
        return NULL;

    /* In the order of Combine.Info. */
    const jlong numbers[] = {info.records_sent,   info.bytes_sent,     info.records_received,
                             info.bytes_received, info.records_merged, info.bytes_spilled,
                             info.merged_key_max};
    jsize count = sizeof(numbers) / sizeof(numbers[0]);
    jlongArray array = (*env)->NewLongArray(env, count);
    if (array)
        (*env)->SetLongArrayRegion(env, array, 0, count, numbers);
    return array;
}

const JNINativeMethod combine_methods[] = {
    {"combineOpen", "(JLtributary/GroupOptions;Ltributary/CombineOptions;)J", combine_open},
    {"combineSend", "(JLtributary/RecordBatch;I)V", combine_send},
    {"combineFinish", "(J)V", combine_finish},
    {"combineReceive", "(JLtributary/RecordBatch;)V", combine_receive},
    {"combineAbort", "(J)V", combine_abort},
    {"combineClose", "(J)V", combine_close},
    {"combineRank", "(J)I", combine_rank},
    {"combineSize", "(J)I", combine_size},
    {"combineReceiverOf", "(J[B)I", combine_receiver_of},
    {"combineInfo", "(J)[J", combine_info},
    {NULL, NULL, NULL},
};
