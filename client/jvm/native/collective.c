/* Groups and their collectives. Java has checked that each region is as large as its call needs. */
#include "client/common/arguments.h"
#include "client/jvm/native/glue.h"

#include <string.h>

/* An array is copied, because pinning it through a wait for other ranks would stop the garbage collector. */
struct region {
    void *data;
    jarray array; /* NULL unless `data` is a copy */
    size_t offset, size;
};

/* It owns the blocks and counts that `given` points to. */
struct java_call {
    struct region input, output;
    struct arguments given;
};

static void copy_region(JNIEnv *env, const struct region *region, bool to_java)
{
    if (!region->array || !region->data)
        return;

    char *elements = (*env)->GetPrimitiveArrayCritical(env, region->array, NULL);
    if (!elements) {
        throw_status(env, TRIB_ERR_SYSTEM, "the JVM has no memory to give access to an array");
        return;
    }
    if (to_java)
        memcpy(elements + region->offset, region->data, region->size);
    else
        memcpy(region->data, elements + region->offset, region->size);
    (*env)->ReleasePrimitiveArrayCritical(env, region->array, elements, to_java ? 0 : JNI_ABORT);
}

static struct region region_of(JNIEnv *env, jobject call, const char *name)
{
    jobject source = object_field(env, call, name, "Ltributary/Region;");
    jobject base = object_field(env, source, "base", "Ljava/lang/Object;");
    struct region region = {.offset = long_field(env, source, "offset"),
                            .size = long_field(env, source, "size")};

    if (base && bool_field(env, source, "direct")) {
        region.data = (*env)->GetDirectBufferAddress(env, base);
    } else if (base) {
        region.array = base;
        region.data = allocate(env, region.size);
    }
    return region;
}

/* Blocks of the given sizes, one after another; NULL if there are none. */
static trib_block *blocks_of(JNIEnv *env, jobject call, const char *name, int ranks)
{
    jintArray array = object_field(env, call, name, "[I");
    trib_block *blocks = array ? allocate(env, ranks * sizeof(*blocks)) : NULL;
    jint *sizes = blocks ? (*env)->GetIntArrayElements(env, array, NULL) : NULL;
    size_t offset = 0;

    if (!sizes) {
        free(blocks);
        return NULL;
    }
    for (int rank = 0; rank < ranks; offset += sizes[rank++])
        blocks[rank] = (trib_block){offset, sizes[rank]};
    (*env)->ReleaseIntArrayElements(env, array, sizes, JNI_ABORT);
    return blocks;
}

/* Java gives a reduce-scatter's counts as the sizes of its input. */
static size_t *counts_of(JNIEnv *env, const trib_block *blocks, int ranks)
{
    size_t *counts = blocks ? allocate(env, ranks * sizeof(*counts)) : NULL;

    for (int rank = 0; counts && rank < ranks; rank++)
        counts[rank] = blocks[rank].size;
    return counts;
}

static struct java_call call_of(JNIEnv *env, jobject source, int ranks)
{
    struct region input = region_of(env, source, "input"), output = region_of(env, source, "output");
    struct arguments given = {
        .collective = int_field(env, source, "kind"),
        .input = input.data,
        .output = output.data,
        .count = long_field(env, source, "count"),
        .type = int_field(env, source, "type"),
        .op = int_field(env, source, "op"),
        .root = int_field(env, source, "root"),
        .input_blocks = blocks_of(env, source, "inputSizes", ranks),
        .output_blocks = blocks_of(env, source, "outputSizes", ranks),
    };

    if (given.collective == COLLECTIVE_REDUCE_SCATTERV)
        given.counts = counts_of(env, given.input_blocks, ranks);
    if (given.collective == COLLECTIVE_BROADCAST && input.data)
        given.output = input.data;
    return (struct java_call){input, output, given};
}

static void call_free(struct java_call *call)
{
    if (call->input.array)
        free(call->input.data);
    if (call->output.array)
        free(call->output.data);
    free((void *)call->given.input_blocks);
    free((void *)call->given.output_blocks);
    free((void *)call->given.counts);
}

static void collective(JNI_STATIC, jlong handle, jobject source)
{
    trib_group *group = pointer_of(handle);
    struct java_call call = call_of(env, source, trib_group_size(group));

    if (!failed(env))
        copy_region(env, &call.input, false);
    if (!failed(env) && succeeded(env, arguments_run(group, &call.given)))
        copy_region(env, &call.output, true);
    call_free(&call);
}

static jlong group_join(JNI_STATIC, jlong client, jobject source)
{
    SCOPED_BYTES name = {0};
    SCOPED_BYTES job = {0};
    trib_group_options options = group_options_of(env, source, &name, &job);
    jintArray array = object_field(env, source, "operators", "[I");
    jsize count = array ? (*env)->GetArrayLength(env, array) : 0;
    trib_op *operators = allocate(env, count * sizeof(*operators));
    trib_group *group = NULL;

    _Static_assert(sizeof(trib_op) == sizeof(jint), "Java's numbers are copied as they are");
    if (operators && count)
        (*env)->GetIntArrayRegion(env, array, 0, count, (jint *)operators);
    options.operators = operators;
    options.operator_count = count;
    if (!failed(env))
        succeeded(env, trib_group_join(pointer_of(client), &options, &group));
    free(operators);
    return handle_of(group);
}

static void group_leave(JNI_STATIC, jlong group)
{
    succeeded(env, trib_group_leave(pointer_of(group)));
}

static jint group_rank(JNI_STATIC, jlong group)
{
    return trib_group_rank(pointer_of(group));
}

static jint group_size(JNI_STATIC, jlong group)
{
    return trib_group_size(pointer_of(group));
}

static jint element_size(JNI_STATIC, jint type, jint op)
{
    return (jint)trib_element_size(type, op);
}

static jintArray op_load(JNI_STATIC, jbyteArray text)
{
    SCOPED_BYTES source = bytes_of(env, text);
    trib_op op;

    if (failed(env) || !succeeded(env, trib_op_load(source.data, &op)))
        return NULL;

    /* In the order that ProgramOp reads. */
    const trib_op_info *info = trib_op_describe(op);
    const jint numbers[] = {op, info->input_type, info->output_type, (jint)info->input_size,
                            (jint)info->output_size};
    jsize count = sizeof(numbers) / sizeof(numbers[0]);
    jintArray array = (*env)->NewIntArray(env, count);
    if (array)
        (*env)->SetIntArrayRegion(env, array, 0, count, numbers);
    return array;
}

const JNINativeMethod collective_methods[] = {
    {"groupJoin", "(JLtributary/GroupOptions;)J", group_join},
    {"groupLeave", "(J)V", group_leave},
    {"groupRank", "(J)I", group_rank},
    {"groupSize", "(J)I", group_size},
    {"elementSize", "(II)I", element_size},
    {"opLoad", "([B)[I", op_load},
    {"collective", "(JLtributary/Collective;)V", collective},
    {NULL, NULL, NULL},
};
