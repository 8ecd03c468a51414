/* Groups and their collectives. Java has checked that each region is as large as its call needs. */
#include "glue.h"

#include <string.h>

/* The order is that of Collective.Kind. */
enum kind {
    BARRIER,
    ALLREDUCE,
    REDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTERV,
    BROADCAST,
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLTOALL,
    GATHERV,
    SCATTERV,
    ALLGATHERV,
    ALLTOALLV
};

/* An array is copied, because pinning it through a wait for other ranks would stop the garbage collector. */
struct region {
    void *data;
    jarray array; /* NULL unless `data` is a copy */
    size_t offset, size;
};

struct call {
    enum kind kind;
    struct region input, output;
    size_t count;
    trib_type type;
    trib_op op;
    int root;
    trib_block *input_blocks, *output_blocks;
    size_t *counts;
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

static struct call call_of(JNIEnv *env, jobject source, int ranks)
{
    struct call call = {
        .kind = int_field(env, source, "kind"),
        .input = region_of(env, source, "input"),
        .output = region_of(env, source, "output"),
        .count = long_field(env, source, "count"),
        .type = int_field(env, source, "type"),
        .op = int_field(env, source, "op"),
        .root = int_field(env, source, "root"),
        .input_blocks = blocks_of(env, source, "inputSizes", ranks),
        .output_blocks = blocks_of(env, source, "outputSizes", ranks),
    };

    if (call.kind == REDUCE_SCATTERV && call.input_blocks)
        call.counts = allocate(env, ranks * sizeof(*call.counts));
    for (int rank = 0; call.counts && rank < ranks; rank++)
        call.counts[rank] = call.input_blocks[rank].size;
    return call;
}

static void call_free(struct call *call)
{
    if (call->input.array)
        free(call->input.data);
    if (call->output.array)
        free(call->output.data);
    free(call->input_blocks);
    free(call->output_blocks);
    free(call->counts);
}

static trib_status call_run(trib_group *group, const struct call *call)
{
    void *input = call->input.data, *output = call->output.data;

    switch (call->kind) {
    case BARRIER:
        return trib_barrier(group);
    case ALLREDUCE:
        return trib_allreduce(group, input, output, call->count, call->type, call->op);
    case REDUCE:
        return trib_reduce(group, input, output, call->count, call->type, call->op, call->root);
    case REDUCE_SCATTER:
        return trib_reduce_scatter(group, input, output, call->count, call->type, call->op);
    case REDUCE_SCATTERV:
        return trib_reduce_scatterv(group, input, output, call->counts, call->type, call->op);
    case BROADCAST:
        return trib_broadcast(group, input ? input : output, call->count, call->root);
    case GATHER:
        return trib_gather(group, input, output, call->count, call->root);
    case SCATTER:
        return trib_scatter(group, input, output, call->count, call->root);
    case ALLGATHER:
        return trib_allgather(group, input, output, call->count);
    case ALLTOALL:
        return trib_alltoall(group, input, output, call->count);
    case GATHERV:
        return trib_gatherv(group, input, call->count, output, call->output_blocks, call->root);
    case SCATTERV:
        return trib_scatterv(group, input, call->input_blocks, output, call->count, call->root);
    case ALLGATHERV:
        return trib_allgatherv(group, input, output, call->output_blocks);
    case ALLTOALLV:
        return trib_alltoallv(group, input, call->input_blocks, output, call->output_blocks);
    }
    return TRIB_ERR_ARGUMENT;
}

static void collective(JNI_STATIC, jlong handle, jobject source)
{
    trib_group *group = pointer_of(handle);
    struct call call = call_of(env, source, trib_group_size(group));

    if (!failed(env))
        copy_region(env, &call.input, false);
    if (!failed(env) && succeeded(env, call_run(group, &call)))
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
